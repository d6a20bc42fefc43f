"""Notebook display of the package's objects. `mark1._utils.display` calls these functions by name."""

from typing import Any

import networkx as nx
import numpy as np
from PIL import Image

from mark1._utils.durations import format_duration
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.experiments.result import Result
from mark1.facade.machine import Machine
from mark1.plotting import style
from mark1.plotting.formatting import format_count, format_machine, format_reading, format_subset, format_training
from mark1.plotting.panel import front_panel
from mark1.plotting.patchboard import patchboard
from mark1.plotting.scores import confusion, learning_curve
from mark1.plotting.sweeps import format_sweep_size, sweep_figure
from mark1.plotting.themes import DARK_THEME
from mark1.reports.report import embed_figure, encode_png, load_template
from mark1.reports.sweep_table import MAX_TABLE_ROWS, format_columns, list_errors, list_footnotes, list_notes
from mark1.stimuli.slides import Slides
from mark1.sweeps.result import SweepResult
from mark1.training.scoring import Score

_DPI = 80
_MAX_STILL_SLIDES = 52
_MAX_MOVING_SLIDES = 12
_MAX_FRAMES = 8
_THUMBNAIL_SIDE = 64  # pixels, unless the retina has more cells
_FRAME_GAP = 2  # pixels
_MAX_CONFUSIONS = 5
_MAX_MATRIX_CLASSES = 64


def render_machine_png(machine: Machine) -> bytes:
    return style.render_png(front_panel(machine), _DPI)


def render_board_png(graph: nx.DiGraph) -> bytes | None:
    """Return None if `graph` is not a valid board, so that the notebook falls back to plain text."""
    try:
        return style.render_png(patchboard(graph), _DPI)
    except InputError:
        return None


def render_result_html(result: Result) -> str:
    training = f"{format_training(result.training)}, at {format_duration(result.training.seconds)}"
    return _render_html(
        "notebook.html",
        result.name,
        [format_machine(result.machine), training, *result.notes],
        scores=result.scores_by_title,
        figure=embed_figure(learning_curve(result), "The learning curve"),
    )


def render_score_html(score: Score) -> str:
    notes = score.notes
    if confusions := _list_confusions(score):
        notes.append(f"Most frequent errors: {'; '.join(confusions)}.")
    has_figure = len(score.reading.code.classes) <= _MAX_MATRIX_CLASSES
    figure = embed_figure(confusion(score), "The confusion matrix") if has_figure else None
    return _render_html("notebook.html", "Score", notes, scores={"": score}, figure=figure)


def _list_confusions(score: Score) -> list[str]:
    """Describe the most frequent pairs of expected and chosen class, without a matrix of all pairs."""
    classes = [*score.reading.code.classes, None]  # a choice of −1 is undecided
    is_wrong = score.reading.choices != score.targets
    cells = score.targets[is_wrong].astype(np.int64) * len(classes) + score.reading.choices[is_wrong] % len(classes)
    cells, counts = np.unique(cells, return_counts=True)
    descriptions = []
    for index in np.argsort(-counts, kind="stable")[:_MAX_CONFUSIONS]:
        target, choice = divmod(cells[index], len(classes))
        descriptions.append(f"{format_reading(classes[target], classes[choice])} ({counts[index]:,})")
    return descriptions


def render_slides_html(slides: Slides) -> str:
    """Show every slide of a small set, or the first slides of each class of a large one."""
    indices = np.arange(len(slides))
    frame_indices = np.linspace(0, slides.frames - 1, min(slides.frames, _MAX_FRAMES)).round().astype(int)
    max_count = _MAX_STILL_SLIDES if slides.frames == 1 else _MAX_MOVING_SLIDES
    notes = []
    if len(slides) > max_count:
        indices = np.argsort(slides.compute_class_ranks(), kind="stable")[:max_count]
        indices = indices[np.argsort(slides.targets[indices], kind="stable")]
        class_count = len(slides.classes)
        classes = "each class" if class_count <= max_count else f"{max_count} classes"
        notes.append(f"{max_count} of {len(slides):,} slides are shown: the first of {classes}.")
    if slides.frames > 1:
        notes.append(f"From left to right: {format_subset(len(frame_indices), slides.frames, 'frame', prefix='')}.")
    thumbnails = [
        {"index": index, "label": str(slides.classes[slides.targets[index]])}
        | _embed_frames(slides[index].pictures.reshape(-1, slides.rows, slides.columns)[frame_indices])
        for index in indices
    ]
    frames = f"{slides.frames:,} frames of " if slides.frames > 1 else ""
    classes = "1 class" if len(slides.classes) == 1 else f"{len(slides.classes):,} classes"
    title = f"{format_count(len(slides), 'slide')} of {frames}{slides.rows}×{slides.columns} cells in {classes}"
    return _render_html("notebook_slides.html", title, notes, thumbnails=thumbnails)


def _embed_frames(frames: Array) -> dict[str, Any]:
    """Return the base64 `png` and the `width` of (frames, rows, columns) cells side by side, in whole pixels."""
    scale = max(1, _THUMBNAIL_SIDE // max(frames.shape[1:]))
    pixels = frames.astype(np.uint8).repeat(scale, axis=1).repeat(scale, axis=2)
    padded = np.pad(pixels, ((0, 0), (0, 0), (0, _FRAME_GAP)), constant_values=2)
    image = Image.fromarray(np.concatenate(padded, axis=1)[:, :-_FRAME_GAP])
    colors = DARK_THEME.surface, DARK_THEME.positive, DARK_THEME.background
    image.putpalette(b"".join(bytes.fromhex(color[1:]) for color in colors))
    return {"png": encode_png(image), "width": image.width}


def render_sweep_html(result: SweepResult) -> str:
    plan = result.plan
    columns = format_columns(result)
    rows = zip(plan.settings[:MAX_TABLE_ROWS], *columns.values(), strict=False)
    has_figure = len(result.failed) < len(plan)
    return _render_html(
        "notebook_table.html",
        f"{plan.name}: {format_sweep_size(result)}",
        [*list_footnotes(result), *list_errors(result), *list_notes(result)],
        figure=embed_figure(sweep_figure(result), "The mean at each setting") if has_figure else None,
        headings=[*(axis.name for axis in plan.axes), *columns],
        rows=[[*setting.labels.values(), *cells] for setting, *cells in rows],
    )


def _render_html(template_name: str, title: str, notes: list[str], **variables: Any) -> str:
    variables = {"scores": {}, "figure": None, **variables}
    return load_template(template_name).render(
        title=title, notes=notes, theme=DARK_THEME, format_count=format_count, **variables
    )
