"""The task `survey`: the text of the loaded code, and its public names."""

from __future__ import annotations

import contextlib
import inspect
import sys
import tokenize
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from .observing import ATOMS
from .project import Project, exports, is_public
from .values import Encoder
from .wrapping import SPECIAL_METHODS


def survey(job: dict[str, Any], project: Project) -> dict[str, Any]:
    sources, api = {}, {}
    known: dict[int, tuple[object, Any]] = {}  # Many classes may inherit one method.
    for module in list(sys.modules.values()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if not (isinstance(file, str) and project.path_of(file)):
            continue
        if file.endswith(".py"):
            with tokenize.open(file) as source:
                sources[project.path_of(file)] = source.read()
        for name, value in _public(module, project):
            if id(value) not in known:
                known[id(value)] = value, _parameters(value, project)
            api[f"{module.__name__}:{name}"] = known[id(value)][1]
    return {"sources": sources, "api": api}


def _public(module: ModuleType, project: Project) -> Iterator[tuple[str, Any]]:
    """What a module defines, lists in `__all__` or, as a package, passes on."""
    for name, value in exports(module):
        is_ours = callable(value) and project.owns(value)
        is_passed_on = hasattr(module, "__path__") or (is_ours and value.__module__ == module.__name__)
        if (is_ours and is_passed_on) or name in vars(module).get("__all__", ()):
            yield name, value
            if is_ours and isinstance(value, type):
                members = (one for one in dir(value) if is_public(one) or one in SPECIAL_METHODS)
                for member in (one for one in members if not hasattr(object, one)):
                    yield f"{name}.{member}", getattr(value, member, None)


def _parameters(value: Any, project: Project) -> list[dict[str, Any]] | None:
    """None for what cannot be called."""
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return None
    found = []
    for one in (one for one in parameters if one.name != "self"):
        is_rest = one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
        entry = {"name": one.name, "rest": is_rest, "optional": is_rest or one.default is not one.empty}
        entry["keyword"] = one.kind in (one.KEYWORD_ONLY, one.VAR_KEYWORD)
        if type(one.default) in ATOMS:
            with contextlib.suppress(Exception):
                entry["default"] = Encoder(project, lambda _: None).encode(one.default)
        if one.annotation is not one.empty:
            entry["type"] = one.annotation.__name__ if type(one.annotation) is type else str(one.annotation)
        found.append(entry)
    return found
