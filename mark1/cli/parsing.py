"""Corrections to the argument parser, which silently keeps the last of repeated values and echoes unknown options."""

import copy
from collections.abc import Sequence
from typing import Any

from typer.core import TyperCommand, TyperOption

from mark1._utils.errors import InputError, format_list
from mark1._utils.escaping import escape_controls
from mark1.cli.terminal import print_notes


def check_repeated_values(name: str, values: Sequence[object], may_override: bool) -> None:
    """Reject different `values` for `name`, or with `may_override` print a note that the last is used.

    A second number or --set key is an override, as when it is appended to a saved command. A second file, column or
    list option is ambiguous, since it may be meant as an addition.
    """
    distinct = list(dict.fromkeys(map(str, values)))
    if len(distinct) < 2:
        return
    if not may_override:
        raise InputError(f"{name} takes one value, but got {format_list(map(repr, distinct))}; give it once")
    print_notes([f"{name} is given as {format_list(distinct)}; the last value, {values[-1]}, is used."], stderr=True)


class CheckedCommand(TyperCommand):
    """A command that checks each single-valued option for repetition, and escapes its usage errors."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parser = self.make_parser(ctx)
        options = [
            copy.copy(option)
            for option in self.params
            if isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
        ]
        for option in options:
            option.multiple = True
            option.add_to_parser(parser, ctx)
        original_args = list(args)  # parsing consumes its argument list
        try:
            remaining_args = super().parse_args(ctx, args)
        except Exception as error:  # typer does not export the class of usage errors
            if hasattr(error, "message"):
                error.message = escape_controls(error.message)
            raise
        values = parser.parse_args(original_args)[0]
        for option in options:
            is_numeric = isinstance(ctx.params.get(option.name), int | float)
            check_repeated_values(option.opts[0], values.get(option.name or "", []), may_override=is_numeric)
        return remaining_args
