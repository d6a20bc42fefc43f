"""The error and the warning for bad input, and helpers for their messages."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """Raised for a bad argument, setting or file. It is a `ValueError`.

    The message names the parameter or file, the rule that it breaks, and usually how to correct it.

    Examples
    --------
    >>> import mark1
    >>> try:
    ...     mark1.Machine(mark1.random_board(), puls="50ms")
    ... except mark1.InputError as error:
    ...     print(error)
    unknown key 'puls'; did you mean 'pulse'?
    """

    # Add no required argument: SimPy rebuilds an exception from its `args`.


class InputWarning(UserWarning):
    """Part of an input was skipped, such as an index column or an empty file. The message names it."""


def suggest_name(name: object, choices: Iterable[str]) -> str:
    """Return a hint with the closest match to `name` among `choices`, or else with all of them."""
    choices_by_lowercase = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(str(name).lower(), choices_by_lowercase, n=1)
    if matches:
        return f"did you mean {choices_by_lowercase[matches[0]]!r}?"
    return f"choose from {', '.join(choices_by_lowercase.values())}"


def check_type(value: object, expected_type: type[T], hint: str) -> T:
    """Return `value` if it is an instance of `expected_type`, and otherwise raise `InputError`."""
    if not isinstance(value, expected_type):
        raise InputError(f"expected {expected_type.__name__}, not {type(value).__name__}; {hint}")
    return value


def format_list(items: Iterable[object], max_items: int = 6) -> str:
    """Join the first `max_items` items with commas, and count the rest."""
    texts = [str(item) for item in items]
    suffix = f" and {len(texts) - max_items:,} more" if len(texts) > max_items else ""
    return ", ".join(texts[:max_items]) + suffix


@contextmanager
def prefix_errors(prefix: object) -> Iterator[None]:
    """Re-raise an `InputError` or `OSError` of the block as an `InputError` that starts with a file or field name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}: {error}") from None
    except OSError as error:
        raise InputError(f"{prefix}: {error.strerror or error}") from None
