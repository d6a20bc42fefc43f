"""Importing libraries while kernels, which release the GIL, run in the main thread."""

import importlib
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def preload_matplotlib(*other_modules: str) -> Iterator[None]:
    """Import matplotlib's figures, and then `other_modules`, in another thread during the block."""
    # Python's import locks can deadlock if one thread initializes a package while another imports its submodule.
    importlib.import_module("matplotlib")
    thread = threading.Thread(target=_import_figure_modules, args=other_modules, name="mark1-preload")
    thread.start()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=thread.join)  # a child would wait forever for this thread's import locks
    try:
        yield
    finally:
        thread.join()


def _import_figure_modules(*other_modules: str) -> None:
    with suppress(Exception):  # raised again by the import that needs the module
        for name in ("matplotlib.figure", "matplotlib.backends.backend_agg", "jinja2", *other_modules):
            importlib.import_module(name)
