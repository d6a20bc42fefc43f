"""Copying a user's objects and functions, for a worker or for one run in this process."""

import io
import pickle
import sys
import sysconfig
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from mark1._utils.errors import InputError


def pickle_object(item: object) -> bytes:
    """Pickle `item` with the code of the user's own modules, which a worker may lack or have in an older version."""
    with suppress(Exception), io.BytesIO() as file, ExitStack() as stack:
        _UserCodePickler(file, stack).dump(item)
        return file.getvalue()
    try:
        return bytes(cloudpickle.dumps(item))
    except Exception as error:
        name = item if isinstance(item, str) else "a measure"
        raise InputError(f"{name} cannot be sent to a worker ({error}); remove that value, or use workers=1") from None


class _UserCodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, stack: ExitStack) -> None:
        super().__init__(file)
        self._stack = stack

    def reducer_override(self, item: Any) -> Any:
        module = find_user_module(item)
        if module and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self._stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return super().reducer_override(item)


def copy_object(item: object) -> object:
    """Copy `item` with the closures and globals of its functions, as for a worker, if that is possible."""
    file = io.BytesIO()
    try:
        with ExitStack() as stack:
            pickler = _ClassSharingPickler(file, stack)
            pickler.dump(item)
        return _ClassSharingUnpickler(file.getvalue(), pickler.classes).load()
    except Exception:
        return item


class _ClassSharingPickler(_UserCodePickler):
    """Refers to classes, since loading one in the process that defined it would overwrite its methods with copies."""

    def __init__(self, file: io.BytesIO, stack: ExitStack) -> None:
        super().__init__(file, stack)
        self.classes: dict[int, type] = {}

    def persistent_id(self, item: object) -> int | None:
        if not isinstance(item, type):
            return None
        self.classes[id(item)] = item
        return id(item)


class _ClassSharingUnpickler(pickle.Unpickler):
    def __init__(self, contents: bytes, classes: dict[int, type]) -> None:
        super().__init__(io.BytesIO(contents))
        self._classes = classes

    def persistent_load(self, class_id: int) -> type:
        return self._classes[class_id]


def find_user_module(item: object) -> ModuleType | None:
    """Return the module that is or defines `item`, unless it is part of Python, an installed package or mark1."""
    if isinstance(item, FunctionType | type):
        module = sys.modules.get(item.__module__, sys.modules["__main__"])
    elif isinstance(item, ModuleType):
        module = item
    else:
        return None
    file = getattr(module, "__file__", None)
    is_user_file = file and file.endswith(".py") and not _is_library_file(file)
    return module if is_user_file or module.__name__ == "__main__" else None


@cache
def _is_library_file(file: str) -> bool:
    directories = [Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1]]
    path = Path(file).resolve()
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_installed or any(path.is_relative_to(directory.resolve()) for directory in directories)
