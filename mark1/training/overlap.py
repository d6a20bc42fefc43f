"""The overlap of a test set with the training set, and the text that reports it with a score."""

from dataclasses import dataclass

from mark1._utils.typing import Array
from mark1.machine.slide_record import SlideRecord
from mark1.stimuli.slides import Slides
from mark1.training.fitted import estimate_fitted_share, parse_fitted_slides

_SIGNIFICANT_FRACTION = 0.01  # among thousands of real pictures, a few always coincide on the retina


@dataclass(frozen=True, eq=False)
class Overlap:
    learned: Array  # (n,) true where a test slide is known to be a training slide
    count: int  # of those; an estimate, and larger, if a board records only a sample of its slides
    copy_count: int = 0  # other test slides that are distorted copies of training slides
    complete: bool = True  # whether all training slides are known
    noun: str = "slides"

    @property
    def significant(self) -> bool:
        return self.count > _SIGNIFICANT_FRACTION * len(self.learned)

    @property
    def qualifier(self) -> str:
        """A phrase to follow the number of test slides, or an empty string."""
        total = len(self.learned)
        phrases = []
        if self.count and (self.significant or not self.copy_count):
            quantity = "all" if self.count == total else f"{self.count:,} of them"
            phrases.append(f"{quantity} seen in training")
        if self.copy_count:
            phrase = f"distorted copies of training {self.noun}"
            are_all_copies = not phrases and self.count + self.copy_count == total
            phrases.append(phrase if are_all_copies else f"{self.copy_count:,} of them {phrase}")
        if not self.complete and self.count < total:
            phrases.append("overlap with training not fully known")
        return ", ".join(phrases)

    def list_notes(self, correct: Array | None = None) -> list[str]:
        """Return notes for a result. With the (n,) mask `correct`, they give the accuracy on the unseen slides."""
        total = len(self.learned)
        notes = []
        if self.significant:
            notes.append(f"{self.count:,} of the {total:,} test {self.noun} are also training {self.noun}.")
            if correct is not None and self.learned.sum() == self.count < total:
                notes[0] += f" Accuracy on the other {total - self.count:,} is {correct[~self.learned].mean():.1%}."
        if not self.complete and self.count < total:
            notes.append("The machine's file does not list all its training slides, so this test may include some.")
        return notes


def measure_overlap(slides: Slides, record: SlideRecord, fitted_on: str = "") -> Overlap:
    """Compare test `slides` with a machine's `record` and the `fitted_on` attribute of its board."""
    fitted = parse_fitted_slides(fitted_on)
    learned = record.contains_hashes(slides.hashes) | fitted.contains_hashes(slides.hashes)
    has_learned_source = record.contains_hashes(slides.source_hashes) | fitted.contains_hashes(slides.source_hashes)
    count = max(int(learned.sum()), round(estimate_fitted_share(fitted, slides) * len(slides)))
    return Overlap(learned, count, int((has_learned_source & ~learned).sum()), record.complete)
