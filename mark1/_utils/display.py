"""Dispatch of notebook display hooks."""

import importlib
from typing import Any, Literal

Renderer = Literal[
    "render_board_png",
    "render_machine_png",
    "render_result_html",
    "render_score_html",
    "render_slides_html",
    "render_sweep_html",
]


def render_in_notebook(renderer: Renderer, value: object) -> Any:
    """Call a function of `mark1.reports.notebook`, which is loaded here because it depends on every other package."""
    return getattr(importlib.import_module("mark1.reports.notebook"), renderer)(value)
