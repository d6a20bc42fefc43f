"""Bayesian decisions: symptoms are taken in order, and each posterior is the next prior."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import AnyPath
from mark1._utils.typing import Array
from mark1.textbook import bayes_rule
from mark1.textbook.bayes_file import Symptom, read_knowledge_base
from mark1.textbook.decimals import parse_decimal

_VERDICT_NAMES = {1: "accepted", 0: "undecided", -1: "rejected"}
_ANSWER_SIGNS = {"yes": 1, "y": 1, "true": 1, "no": -1, "n": -1, "false": -1, "unknown": 0, "?": 0}
_UNINFORMATIVE_LIKELIHOODS = (0.5, 0.5)


class Consultation:
    """Independent hypotheses whose probabilities are updated by Bayes' rule, one answer at a time.

    Parameters
    ----------
    source : str, path or mapping
        A TOML file of symptoms and hypotheses, the bundled "misconceptions", or a mapping shaped like such a file.
    scale : float, optional
        The answer that means a definite yes. By default the file's value, or 5.
    accept : float, optional
        Accept a hypothesis above this fraction of its highest reachable probability. By default the file's, or 0.8.
    reject : float, optional
        Reject it below this fraction. By default the file's, or 0.2.

    Attributes
    ----------
    answers : list of float
        The answers so far, from −scale to scale.
    probabilities : dict of str to float
        The current probability of each hypothesis.
    verdicts : dict of str to str
        "accepted", "rejected" or "undecided" for each hypothesis.
    settled : bool
        Whether no further answer can change a verdict.
    next_symptom : Symptom or None
        The symptom to ask about, with its `name` and `question`; None once the verdicts are settled.

    Raises
    ------
    InputError
        If `source` cannot be read or is invalid, or a setting is out of range.

    Examples
    --------
    >>> from mark1.textbook import Consultation
    >>> consultation = Consultation("misconceptions")
    >>> while symptom := consultation.next_symptom:
    ...     consultation.answer("yes" if "XOR" in symptom.question else "no")
    >>> consultation.verdicts["linear separability"]
    'accepted'
    """

    def __init__(
        self,
        source: AnyPath | Mapping[str, object],
        *,
        scale: float | None = None,
        accept: float | None = None,
        reject: float | None = None,
    ) -> None:
        settings = {"scale": scale, "accept": accept, "reject": reject}
        overrides = {key: value for key, value in settings.items() if value is not None}
        knowledge_base = read_knowledge_base(source, overrides)
        self.title = knowledge_base.title
        self.settings = knowledge_base.settings
        self.symptoms = knowledge_base.symptoms
        self.hypotheses = knowledge_base.hypotheses
        self.answers: list[float] = []
        likelihoods = np.array(
            [
                [hypothesis.symptoms.get(symptom.name, _UNINFORMATIVE_LIKELIHOODS) for hypothesis in self.hypotheses]
                for symptom in self.symptoms
            ]
        )
        self._yes_evidence, self._no_evidence = bayes_rule.compute_evidence(likelihoods[..., 0], likelihoods[..., 1])
        self._evidence_bounds = bayes_rule.compute_evidence_bounds(self._yes_evidence, self._no_evidence)
        self._log_odds_history = [bayes_rule.to_log_odds([hypothesis.prior for hypothesis in self.hypotheses])]
        self._min_log_odds, self._max_log_odds = self._compute_reachable_range()

    @property
    def settled(self) -> bool:
        minimum, maximum = self._compute_reachable_range()
        return self._compute_verdicts(minimum) == self._compute_verdicts(maximum)

    @property
    def next_symptom(self) -> Symptom | None:
        return None if self.settled else self.symptoms[len(self.answers)]

    @property
    def probabilities(self) -> dict[str, float]:
        return dict(zip(self._hypothesis_names, bayes_rule.to_probability(self._log_odds).tolist(), strict=True))

    @property
    def verdicts(self) -> dict[str, str]:
        return dict(zip(self._hypothesis_names, self._compute_verdicts(self._log_odds), strict=True))

    def answer(self, answer: float | str) -> None:
        """Apply the answer for the next symptom.

        Parameters
        ----------
        answer : float or str
            A number from −scale (no) to scale (yes), or "yes", "no" or "unknown".

        Raises
        ------
        InputError
            If `answer` is invalid or impossible, or every symptom is answered. The consultation is then unchanged.

        Examples
        --------
        >>> from mark1.textbook import Consultation
        >>> consultation = Consultation("misconceptions")
        >>> consultation.answer("yes")
        >>> round(consultation.probabilities["the bias"], 2)
        0.78
        """
        index = len(self.answers)
        if index == len(self.symptoms):
            raise InputError(f"there are more answers than the {index:,} symptoms; give at most one for each, in order")
        with prefix_errors(f"answer {index + 1} ({self.symptoms[index].name})"):
            value = self._parse_answer(answer)
            evidence = self._yes_evidence[index] if value > 0 else self._no_evidence[index]
            log_odds = bayes_rule.apply_evidence(self._log_odds, evidence, abs(value) / self.settings.scale)
            is_impossible = np.isnan(log_odds)
            if is_impossible.any():
                raise InputError(self._describe_impossible_answer(int(is_impossible.argmax()), evidence))
        self.answers.append(value)
        self._log_odds_history.append(log_odds)

    def summary(self) -> list[dict[str, Any]]:
        """Return a row for each hypothesis, as `mark1 bayes --json` prints it."""
        lowest = bayes_rule.to_probability(self._min_log_odds).tolist()
        highest = bayes_rule.to_probability(self._max_log_odds).tolist()
        histories = bayes_rule.to_probability(np.array(self._log_odds_history)).T.tolist()
        verdicts = self._compute_verdicts(self._log_odds)
        return [
            {
                "hypothesis": hypothesis.name,
                "probability": histories[index][-1],
                "verdict": verdicts[index],
                "prior": hypothesis.prior,
                "trajectory": histories[index][1:],
                "lowest": lowest[index],
                "highest": highest[index],
                "accept_above": self.settings.accept * highest[index],
                "reject_below": self.settings.reject * highest[index],
            }
            for index, hypothesis in enumerate(self.hypotheses)
        ]

    def __repr__(self) -> str:
        return f"<Consultation after {len(self.answers)} of {len(self.symptoms)} answers: {self.verdicts}>"

    @property
    def _hypothesis_names(self) -> list[str]:
        return [hypothesis.name for hypothesis in self.hypotheses]

    @property
    def _log_odds(self) -> Array:
        return self._log_odds_history[-1]

    def _compute_reachable_range(self) -> list[Array]:
        """Return the minimum and the maximum log-odds that the remaining answers can give."""
        index = len(self.answers)
        return [bayes_rule.add_evidence_bound(self._log_odds, bounds[index]) for bounds in self._evidence_bounds]

    def _compute_verdicts(self, log_odds: Array) -> list[str]:
        signs = bayes_rule.compute_verdicts(log_odds, self._max_log_odds, self.settings.accept, self.settings.reject)
        return [_VERDICT_NAMES[sign] for sign in signs.tolist()]

    def _parse_answer(self, answer: float | str) -> float:
        scale = self.settings.scale
        text = str(answer).strip().lower()
        if text in _ANSWER_SIGNS:
            return _ANSWER_SIGNS[text] * scale
        with suppress(InputError):
            value = float(parse_decimal(text))
            if abs(value) <= scale:
                return value
        raise InputError(f"must be yes, no, unknown, or a number from -{scale:g} to {scale:g}, got {answer!r:.40}")

    def _describe_impossible_answer(self, hypothesis_index: int, evidence: Array) -> str:
        name = self.hypotheses[hypothesis_index].name
        if np.isnan(evidence[hypothesis_index]):
            return f"impossible: its probability is 0 whether {name!r} holds or not; change it, or the file's 0s and 1s"
        history = np.array(self._log_odds_history)[:, hypothesis_index]
        answer_number = int(np.isinf(history).argmax())
        cause = f"answer {answer_number} ({self.symptoms[answer_number - 1].name})" if answer_number else "the prior"
        if history[-1] > 0:
            contradiction = f"{cause} proves {name!r}, and this rules it out"
        else:
            contradiction = f"{cause} rules out {name!r}, and this proves it"
        return f"impossible: {contradiction}; change one, or the file's 0s and 1s"


def diagnose(
    source: AnyPath | Mapping[str, object],
    answers: Iterable[float | str],
    *,
    scale: float | None = None,
    accept: float | None = None,
    reject: float | None = None,
) -> Consultation:
    """Create a `Consultation` and apply every answer, even after the verdicts are settled.

    Parameters
    ----------
    source : str, path or mapping
        A TOML file of symptoms and hypotheses, the bundled "misconceptions", or a mapping shaped like such a file.
    answers : iterable of float or str
        At most one for each symptom, in order: a number from −scale to scale, or "yes", "no" or "unknown".
    scale, accept, reject : float, optional
        As for `Consultation`.

    Returns
    -------
    Consultation

    Raises
    ------
    InputError
        If `source` or a setting is invalid, or an answer is invalid or impossible.

    Examples
    --------
    >>> from mark1.textbook import diagnose
    >>> diagnose("misconceptions", ["no", "no", "yes", -5, -5, 5]).verdicts
    {'the bias': 'rejected', 'the learning rule': 'rejected', 'linear separability': 'accepted'}
    """
    consultation = Consultation(source, scale=scale, accept=accept, reject=reject)
    for answer in answers:
        consultation.answer(answer)
    return consultation
