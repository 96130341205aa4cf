"""Which files and objects belong to the editable code, and under which public names."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

ROOT = os.path.realpath(os.environ.get("PEVO_WORKTREE", "."))
WORKTREE = "{worktree}"
_INSTALLED = "site-packages" + os.sep


class Project:
    def __init__(self, files: Iterable[str]) -> None:
        self._files = set(files)
        self._paths: dict[str, str] = {}
        self.any_loaded = False
        """Whether any file of the workspace has been asked about, editable or not."""

    def path_of(self, name: str) -> str:
        """The editable file that Python knows by this name, or the empty string."""
        if name not in self._paths:
            self._paths[name] = "" if name.startswith("<") else self._find(os.path.realpath(name))
        return self._paths[name]

    def owns(self, thing: object) -> bool:
        """Whether a function or class is defined in the editable code."""
        name = getattr(thing, "__module__", None)
        file = getattr(sys.modules.get(name), "__file__", None) if isinstance(name, str) else None
        return name != "__main__" and isinstance(file, str) and bool(self.path_of(file))

    def made(self, value: object) -> bool:
        """Whether a value's class, or one of its bases, is defined in the editable code."""
        return any(self.owns(one) for one in type(value).__mro__[:-1])

    def _find(self, real: str) -> str:
        if _INSTALLED in real:  # Set-up may have installed a copy.
            tail = real.rpartition(_INSTALLED)[2]
            return next((path for path in (tail, f"src/{tail}") if path in self._files), "")
        if not real.startswith(ROOT + os.sep):
            return ""
        self.any_loaded = True
        path = real[len(ROOT) + 1 :]
        return path if path in self._files or path.endswith(".so") else ""


def is_public(name: str) -> bool:
    return not any(part.startswith("_") for part in name.split("."))


def exports(module: ModuleType) -> Iterator[tuple[str, Any]]:
    if is_public(module.__name__):
        yield from ((name, value) for name, value in list(vars(module).items()) if is_public(name))
