"""Text that describes a neuron's training, for the terminal and the figures."""

from collections.abc import Iterable
from decimal import Decimal

from mark1._utils.errors import format_list
from mark1.textbook.decimals import format_decimal
from mark1.textbook.neuron import Neuron, Step

_BOUNDARY_NAMES = {1: "threshold", 2: "line", 3: "plane"}  # by the number of inputs


def format_number(value: Decimal) -> str:
    return format_decimal(value).replace("-", "−")


def format_vector(values: Iterable[Decimal]) -> str:
    return f"({', '.join(map(format_number, values))})"


def format_classes(neuron: Neuron) -> str:
    """State which classes were encoded as 1 and which as 0."""
    text = f"In {neuron.examples.output!r}, {neuron.positive!r} became 1"
    if negative_classes := list_negative_classes(neuron):
        text += f"; {format_list(map(repr, negative_classes))} became 0"
    return f"{text}."


def list_negative_classes(neuron: Neuron) -> list[str]:
    return [label for label in neuron.examples.classes if label != neuron.positive]


def format_step(neuron: Neuron, step: Step) -> list[str]:
    """Return a line with the step's weighted sum, and one with its weight update if it has one."""
    point = [Decimal(1), *neuron.examples.points[step.row]]
    terms = [
        f"{_format_factor(weight)}×{_format_factor(value)}" for weight, value in zip(step.before, point, strict=True)
    ]
    decision = f"{'>' if step.output else '≤'} 0: output {step.output}, target {step.target}"
    lines = [f"{' + '.join(terms)} = {format_number(step.sum)} {decision}"]
    if step.output != step.target:
        update = f"{format_number(neuron.rate)} × ({step.target} − {step.output}) × {format_vector(point)}"
        lines.append(f"  w ← {format_vector(step.before)} + {update} = {format_vector(step.after)}")
    return lines


def format_stop_reason(neuron: Neuron) -> str:
    if neuron.stop_reason == "converged":
        return f"Epoch {neuron.epochs:,} changed nothing: converged."
    error_count = neuron.errors[-1]
    if neuron.stop_reason == "tolerance":
        reason = f"The summed error of epoch {neuron.epochs:,}, {error_count:,}, is under the tolerance."
    else:
        preposition = "at the limit of" if neuron.stop_reason == "epoch_limit" else "after"
        noun = "epochs" if neuron.epochs > 1 else "epoch"
        reason = f"Stopped {preposition} {neuron.epochs:,} {noun}, with a summed error of {error_count:,}."
    return f"{reason} {_format_separability(neuron)}"


def _format_separability(neuron: Neuron) -> str:
    boundary = _BOUNDARY_NAMES.get(len(neuron.examples.inputs), "hyperplane")
    if neuron.separable is None:
        return f"Linear programming could not tell whether a {boundary} separates the classes."
    if neuron.separable:
        return f"A separating {boundary} exists, so more epochs would find one."
    return f"The classes are not linearly separable: linear programming proves that no {boundary} separates them."


def _format_factor(value: Decimal) -> str:
    return f"({format_number(value)})" if value < 0 else format_number(value)
