"""The figure of why a machine reads one slide as it does."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mark1._utils.errors import InputError, format_list
from mark1._utils.typing import Array
from mark1.experiments.sources import SlideLike, Source, get_machine
from mark1.explanation import slide as slide_explanation
from mark1.explanation.slide import Explanation
from mark1.facade.machine import Machine
from mark1.plotting.canvas import Canvas
from mark1.plotting.evidence import (
    COMPACT_BOXES,
    HEIGHT,
    MAX_NAME_LENGTH,
    SIGNS,
    add_dots,
    add_omitted_map,
    add_panel_heading,
    add_picture,
    add_title,
    draw_compact_maps,
    draw_evidence,
    draw_unit_rows,
    format_volts,
)
from mark1.plotting.formatting import format_count
from mark1.plotting.style import shorten_label
from mark1.plotting.themes import ThemeName
from mark1.stimuli.slides import Label, Slides

_MAX_LAMPS = 26
_MAX_NAMED_LAMPS = 9
_LAMPS_LEFT, _LAMPS_WIDTH = 113, 33
_METER_ZERO, _METER_HEIGHT = 25.5, 6.3


def explain_slide(
    source: Source,
    slide: SlideLike = None,
    slides: Slides | None = None,
    *,
    evidence: bool = True,
    ax: Axes | None = None,
    theme: ThemeName | None = None,
) -> Figure:
    """Draw why a trained machine reads one slide as it does, from the numbers of `mark1.explain_slide`.

    The answer is weighed against the expected class if that is another, and otherwise against the runner-up.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine.
    slide : int, str, Slides, array_like, PIL.Image.Image or pathlib.Path, optional
        A test slide's number, as `misread` shows it, or a label or a picture; by default, the first misread slide.
    slides : Slides, optional
        The test slides; by default, those of a result.
    evidence : bool
        Whether to draw the evidence map. If it exceeds a limit of the simulation, the figure omits it and says so.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default, those of a new figure.
    theme : {"dark", "light"}, optional
        By default, dark, or the one that suits the figure of `ax`.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If the machine is untrained, or the slide is missing, does not fit the retina or has an unknown class.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.run("bars", {"training.epochs": 2})
    >>> figure = mark1.figures.explain_slide(result, 3, theme="light")
    """
    explanation = compute_explanation(source, slide, slides, evidence=evidence)
    return draw_explanation(get_machine(source), explanation, evidence=evidence, ax=ax, theme=theme)


def compute_explanation(
    source: Source, slide: SlideLike = None, slides: Slides | None = None, *, evidence: bool
) -> Explanation:
    """Explain a slide, without the evidence map if it exceeds a limit of the simulation."""
    try:
        return slide_explanation.explain_slide(source, slide, slides, evidence=evidence)
    except InputError:  # from the flips, or else it is raised again
        return slide_explanation.explain_slide(source, slide, slides, evidence=False)


def draw_explanation(
    machine: Machine, explanation: Explanation, *, evidence: bool, ax: Axes | None, theme: ThemeName | None
) -> Figure:
    """Draw what `compute_explanation` returned for this value of `evidence`."""
    faults = machine.state.association.faults
    canvas = Canvas(ax, HEIGHT, theme, has_small_labels=True)
    names = [_format_name(label) for label in explanation.pair]
    if canvas.is_compact:
        _draw_compact(canvas, explanation, names)
        return canvas.figure
    add_title(canvas, _format_title(explanation), "  ·  ".join(_list_findings(explanation)))
    _draw_slide(canvas, explanation)
    if explanation.evidence is None:
        add_omitted_map(canvas, "too many flips to simulate on this board" if evidence else "it was not computed")
    else:
        _draw_evidence_maps(canvas, explanation, explanation.evidence, names)
    _draw_words(canvas, explanation, names)
    draw_unit_rows(
        canvas,
        explanation.board,
        [f"Closed relays for {name}" for name in names],
        [np.maximum(sign * explanation.contributions, 0) for sign in SIGNS],
        [explanation.relays] * 2,
        [explanation.cells] * 2,
        lambda unit: "stuck closed" if faults and faults.closed_relays[unit] else "",
    )
    if explanation.residual:
        note = f"noise or feedback adds {format_volts(abs(explanation.residual))} for {names[explanation.residual < 0]}"
        canvas.add_note(156, 87, note, "right", max_width=56)
    return canvas.figure


def _draw_compact(canvas: Canvas, explanation: Explanation, names: list[str]) -> None:
    """Draw the slide and the evidence maps, without the meters and the A-units."""
    index, evidence = explanation.index, explanation.evidence
    canvas.add_compact_title("Undecided" if explanation.answer is None else "Read as {}, not {}", *explanation.pair)
    add_panel_heading(canvas, 2, 14.5, "The slide" if index is None else f"Slide {index}", 50)
    add_picture(canvas, COMPACT_BOXES[0], explanation.picture, canvas.theme.text)
    draw_compact_maps(canvas, COMPACT_BOXES[1:], names, [explanation.picture] * 2, evidence)
    legend = "" if evidence is None else _format_scale(evidence, "● lead lost by a flip")
    canvas.add_footnotes(82, *_list_findings(explanation), legend)


def _format_scale(evidence: Array, legend: str) -> str:
    if not evidence.any():
        return "No single flip changes the margin."
    return f"{legend}, up to {format_volts(abs(evidence).max())}"


def _format_name(label: Label) -> str:
    return shorten_label(label, MAX_NAME_LENGTH)


def _format_title(explanation: Explanation) -> str:
    subject = "this slide" if explanation.index is None else f"slide {explanation.index}"
    if explanation.answer is None:
        return f"Why {subject} is undecided"
    return "Why {} is read as {}, not {}".format(subject, *map(_format_name, explanation.pair))


def _list_findings(explanation: Explanation) -> list[str]:
    first, second = map(_format_name, explanation.pair)
    phrases = [f"{first} leads {second} by {format_volts(explanation.margin)}"]
    if not explanation.margin:
        tied_count = list(explanation.agreements.values()).count(explanation.agreements[explanation.pair[0]])
        others = f" and {tied_count - 2:,} more" if tied_count > 2 else ""
        phrases = [f"{first} ties with {second}{others}"]
    if explanation.expected is not None:
        verdict = "Right" if explanation.answer == explanation.expected else "Wrong"
        phrases.insert(0, f"{verdict}: the expected class is {_format_name(explanation.expected)}")
    if explanation.qualifier:
        phrases.append(explanation.qualifier)
    return phrases


def _draw_slide(canvas: Canvas, explanation: Explanation) -> None:
    picture = explanation.picture
    add_panel_heading(canvas, 4, 15, "The slide", 30)
    centers, pitch = add_picture(canvas, (4, 17.5, 30, 30), picture, canvas.theme.text)
    is_faulty = (picture != explanation.cells).reshape(-1, len(centers))[-1]
    add_dots(canvas, centers[is_faulty], 0.8 * pitch, canvas.theme.warning, is_filled=False)
    notes = [f"{len(picture)} frames, as a trail"] if picture.ndim == 3 else []
    if is_faulty.any():
        notes.append(f"○ {format_count(int(is_faulty.sum()), 'cell')} sensed wrongly")
    for row, note in enumerate(notes):
        canvas.add_note(4, 50 + 3 * row, note, max_width=31)


def _draw_evidence_maps(canvas: Canvas, explanation: Explanation, evidence: Array, names: list[str]) -> None:
    changes_answer = np.asarray(explanation.flipped_answers != explanation.answer)
    is_circled = changes_answer & (explanation.answer is not None)  # nearly any flip breaks a tie
    for left, name, sign in zip((36, 68), names, SIGNS, strict=True):
        add_panel_heading(canvas, left, 15, f"Cells for {name}", 30, sign)
        draw_evidence(
            canvas, (left, 17.5, 30, 30), explanation.picture, evidence, sign, is_circled if sign > 0 else None
        )
    canvas.add_note(36, 50, _format_scale(evidence, "● the lead lost if that cell flips"), max_width=64)
    if is_circled.any():
        canvas.add_note(36, 53, f"○ that flip changes the answer: {format_count(int(is_circled.sum()), 'cell')}")


def _draw_words(canvas: Canvas, explanation: Explanation, names: list[str]) -> None:
    """Draw the meters as bars, above the words of the leading class, the runner-up and the expected class."""
    words = explanation.words
    first, second = explanation.pair
    signs = words[first].astype(int) - words[second]  # of a positive meter's evidence
    lamps = np.sort(np.lexsort((-abs(explanation.meters), signs == 0))[:_MAX_LAMPS])
    pitch = min(_LAMPS_WIDTH / len(lamps), 8)
    xs = _LAMPS_LEFT + _LAMPS_WIDTH / 2 + (np.arange(len(lamps)) - (len(lamps) - 1) / 2) * pitch
    add_panel_heading(canvas, 101, 15, "Meters and code words", 54)
    canvas.add_box((101, 17.5, 55, 30))
    _draw_meters(canvas, explanation.meters[lamps], signs[lamps], xs, pitch)
    for x, lamp in zip(xs, lamps, strict=True):
        if len(lamps) <= _MAX_NAMED_LAMPS:
            canvas.add_text(x, 33.6, f"R{lamp}", 9, pitch, color=canvas.theme.faint)
    canvas.add_text(155, 33.6, "total", 9, ha="right", color=canvas.theme.faint)
    labels = list(dict.fromkeys([first, explanation.runner_up, second]))
    totals = [explanation.agreements[label] for label in labels]
    digits = _count_distinguishing_digits(totals)
    for y, label in zip(np.linspace(36.8, 44.8, 3) if len(labels) == 3 else (38, 43), labels, strict=True):
        color = {first: canvas.theme.positive, second: canvas.theme.negative}.get(label, canvas.theme.text)
        role = _format_role(explanation, label)
        canvas.add_text(102, y - 0.8, _format_name(label), 11, 11, ha="left", bold=True, color=color)
        canvas.add_text(102, y + 1.15, role, 8, 11, ha="left", color=canvas.theme.faint)
        centers, is_lit = np.column_stack([xs, np.full(len(xs), y)]), words[label][lamps]
        add_dots(canvas, centers[is_lit], min(2.6, 0.8 * pitch), color)
        add_dots(canvas, centers[~is_lit], min(2.4, 0.7 * pitch), canvas.theme.rule, is_filled=False)
        canvas.add_text(155, y, format_volts(explanation.agreements[label], digits), 11, 9, ha="right")
    canvas.add_note(101, 50, "total: meters at ● minus meters at ○", max_width=56)
    shown = f"; {len(lamps)} of {len(signs)} shown" if len(lamps) < len(signs) else ""
    differing = format_list((f"R{lamp}" for lamp in np.flatnonzero(signs)), 4)
    canvas.add_note(101, 53, f"shaded: {names[0]} and {names[1]} differ at {differing}{shown}", max_width=56)


def _count_distinguishing_digits(volts: list[float]) -> int:
    """Return the significant digits that resolve the smallest difference among `volts`, from 4 to 8."""
    gaps = np.diff(np.unique(volts))
    return int(np.clip(np.log10(max(map(abs, volts)) / gaps.min()) + 2, 4, 8)) if len(gaps) else 4


def _draw_meters(canvas: Canvas, meters: Array, signs: Array, xs: Array, pitch: float) -> None:
    """Draw a bar for each meter, in the color of the class that it favors."""
    theme, full_scale = canvas.theme, abs(meters).max()
    canvas.ax.bar(xs[signs != 0], 29, 0.92 * pitch, 18, color=theme.unlit, alpha=0.55, linewidth=0, zorder=1)
    colors = np.select([signs * meters > 0, signs * meters < 0], [theme.positive, theme.negative], theme.muted)
    heights = -_METER_HEIGHT * meters / (full_scale or 1)
    canvas.ax.bar(xs, heights, 0.6 * pitch, _METER_ZERO, color=colors.tolist(), linewidth=0, zorder=2)
    canvas.add_lines([[(_LAMPS_LEFT, _METER_ZERO), (_LAMPS_LEFT + _LAMPS_WIDTH, _METER_ZERO)]], theme.faint, 0.8)
    if len(meters) <= _MAX_NAMED_LAMPS:
        for x, volts, color in zip(xs[signs != 0], meters[signs != 0], colors[signs != 0], strict=True):
            text = format_volts(volts).removesuffix(" V")
            y = _METER_ZERO + (1.3 if volts > 0 else -1.3)
            canvas.add_text(x, y, text, 9, pitch, bold=True, color=color)
    for sign in (1, 0, -1) if full_scale else (0,):
        y = _METER_ZERO - sign * (_METER_HEIGHT - 0.4)
        canvas.add_text(_LAMPS_LEFT - 1, y, format_volts(sign * full_scale), 9, 10, ha="right", color=theme.faint)


def _format_role(explanation: Explanation, label: Label) -> str:
    if label == explanation.answer:
        return "answer"
    if label == explanation.expected:
        return "expected, 2nd" if label == explanation.runner_up and explanation.answer is not None else "expected"
    return "tied" if explanation.answer is None else "runner-up"
