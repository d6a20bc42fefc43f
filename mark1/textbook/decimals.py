"""Exact decimal numbers: parsing, formatting and conversion to fixed point."""

from collections.abc import Iterable
from decimal import Decimal, InvalidOperation

from mark1._utils.errors import InputError
from mark1.io.tables.cells import is_number

DecimalLike = float | str | Decimal

MAX_DIGITS = 60  # on each side of the point


def parse_decimal(value: object) -> Decimal:
    """Return the number that `str(value)` shows: the float 0.1 becomes exactly one tenth."""
    text = str(value).strip().replace("−", "-")
    text = {"True": "1", "False": "0"}.get(text, text)
    if not is_number(text):
        raise InputError(f"{text[:40]!r} is not a number; give a plain number, such as 0 or 0.5")
    try:
        number = Decimal(text.replace(",", "."))
        if number.adjusted() < MAX_DIGITS and -int(number.as_tuple().exponent) <= MAX_DIGITS:
            return number
    except InvalidOperation:  # the exponent is outside Decimal's range
        pass
    raise InputError(
        f"a number must have at most {MAX_DIGITS} digits on each side of the point, got {text[:40]}; "
        "round or rescale it"
    )


def format_decimal(number: Decimal) -> str:
    """Return every digit of `number`, without an exponent or trailing zeros."""
    if number == 0:
        return "0"
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def count_fraction_digits(numbers: Iterable[Decimal]) -> int:
    """Return the maximum number of digits after the point."""
    return max(0, *(-int(number.as_tuple().exponent) for number in numbers))


def to_fixed_point(numbers: Iterable[Decimal], fraction_digits: int) -> list[int]:
    """Multiply each number by 10**fraction_digits."""
    ratios = map(Decimal.as_integer_ratio, numbers)
    return [numerator * 10**fraction_digits // denominator for numerator, denominator in ratios]


def from_fixed_point(value: int, fraction_digits: int) -> Decimal:
    """Divide `value` by 10**fraction_digits. It is parsed from text, since Decimal's arithmetic rounds to 28 digits."""
    return Decimal(format_decimal(Decimal(f"{value}e-{fraction_digits}")))
