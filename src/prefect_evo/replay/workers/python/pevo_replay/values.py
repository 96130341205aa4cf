"""Python's values as JSON, and back."""

from __future__ import annotations

import io
import math
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from .project import ROOT, WORKTREE, Project, is_public

LARGEST = 2_000_000
_LARGEST_PICKLE, _LARGEST_NUMBER, _DEEPEST = 200_000, 10**4000, 60
_CUT_TO: dict[type, int] = {str: 1_500_000, bytes: 1_500_000, bytearray: 1_500_000, list: 50_000}
"""The start of a longer argument is better than no call."""
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_OF_BYTES: dict[str, Any] = {"bytes": bytes, "bytearray": bytearray, "BytesIO": io.BytesIO}
_OF_A_DAY, _OF_A_CLOCK = ["year", "month", "day"], ["hour", "minute", "second", "microsecond", "tzinfo"]
_MOMENTS = {
    "datetime": _OF_A_DAY + _OF_A_CLOCK,
    "date": _OF_A_DAY,
    "time": _OF_A_CLOCK,
    "timedelta": ["days", "seconds", "microseconds"],
}
"""The arguments that make each."""


class Unstorable(Exception):
    pass


class Encoder:
    """Encodes the arguments of one call. `known` gives the value for an object of the editable code."""

    def __init__(self, project: Project, known: Callable[[object], Any]) -> None:
        self._project, self._known = project, known
        self.size = 0
        self.is_cut = False
        self._callbacks: list[tuple[object, dict[str, Any]]] = []

    def encode(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if not depth and kind in _CUT_TO and len(value) > _CUT_TO[kind]:
            value, self.is_cut = _start_of(value, _CUT_TO[kind]), True
        self.size += 8 + (len(value) if kind in (str, bytes, bytearray) else 0)
        if self.size > LARGEST or depth > _DEEPEST:
            raise Unstorable
        if value is None or kind is bool or (kind is int and abs(value) < _LARGEST_NUMBER):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"t": "number", "v": repr(value)}
        if kind is str:
            return value.replace(ROOT, WORKTREE)
        if kind in (bytes, bytearray):
            return {"t": kind.__name__, "v": value.decode("latin-1")}
        if kind is list:
            return [self.encode(item, depth + 1) for item in value]
        if kind in (tuple, set, frozenset):
            return {"t": kind.__name__, "v": [self.encode(item, depth + 1) for item in value]}
        if kind is dict:
            return {"t": "dict", "v": [self.encode([*pair], depth) for pair in value.items()]}
        return self._known(value) or self._foreign(value)

    def finish(self) -> None:
        """The callbacks of one call may share their state, so they go into one pickle."""
        if len(self._callbacks) > 1:
            together = self._pickled([function for function, _ in self._callbacks])["v"]
            for at, (_, value) in enumerate(self._callbacks):
                value.update(v=together, at=at)

    def _foreign(self, value: Any) -> Any:
        kind = type(value)
        if kind is io.BytesIO:
            return {**self.encode(value.getvalue()[value.tell() :]), "t": "BytesIO"}
        if kind is io.BufferedReader and value.seekable():
            return {**self.encode(os.pread(value.fileno(), LARGEST + 1, value.tell())), "t": "BytesIO"}
        if kind is io.StringIO:
            return {"t": "StringIO", "v": self.encode(value.getvalue()[value.tell() :])}
        if kind.__name__ == "PosixPath":
            return {"t": "Path", "v": self.encode(str(value))}
        if (kind.__module__, kind.__name__) == ("decimal", "Decimal"):
            return {"t": "Decimal", "v": str(value)}
        if kind.__module__ == "datetime" and kind.__name__ in _MOMENTS and not getattr(value, "fold", 0):
            fields = [getattr(value, name) for name in _MOMENTS[kind.__name__]]
            return {"t": kind.__name__, "v": self.encode(fields)}
        if (kind.__module__, kind.__name__) == ("datetime", "timezone"):
            return {"t": "timezone", "v": self.encode([*value.__getinitargs__()])}
        module, name = str(getattr(value, "__module__", "")), str(getattr(value, "__qualname__", ""))
        if getattr(sys.modules.get(module), name, None) is value and not self._is_a_callers(module):
            return {"t": "name", "v": [module, name]}
        try:
            pickled = self._pickled(value)
        except Exception:  # noqa: BLE001 - pickling runs the value's own code.
            if callable(value) and not isinstance(value, type):
                return {"t": "callback", "v": None}
            raise Unstorable from None
        if callable(value):
            self._callbacks.append((value, pickled))
        return pickled

    def _is_a_callers(self, module: str) -> bool:
        """Whether it is a test or the benchmark, which a player cannot import."""
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        is_here = os.path.abspath(file).startswith(ROOT + os.sep) and "site-packages" not in file
        return module == "__main__" or bool(file and is_here and not self._project.path_of(file))

    def _pickled(self, value: Any) -> Any:
        cloudpickle, base64 = import_module("pevo_cloudpickle"), import_module("base64")

        def vet(thing: object) -> None:
            """The private parts of the editable code may change, so no pickle holds any."""
            module = getattr(thing, "__module__", None)
            if not callable(thing) and self._project.made(thing):
                raise Unstorable
            if callable(thing) and self._project.owns(thing) and not self._known(thing):
                raise Unstorable
            if isinstance(module, str) and module != "__main__" and self._is_a_callers(module):
                cloudpickle.register_pickle_by_value(sys.modules[module])

        pickler = type("Pickler", (cloudpickle.Pickler,), {"persistent_id": staticmethod(vet)})
        pickler(file := io.BytesIO()).dump(value)
        self.size += file.tell()
        is_callback = callable(value) or type(value) is list
        if file.tell() > _LARGEST_PICKLE or (os.fsencode(ROOT) in file.getvalue() and not is_callback):
            raise Unstorable
        name = getattr(value, "__name__", "")
        text = name if callable(value) and is_public(name) else repr(value)[:120]
        return {"t": "pickle", "v": base64.b64encode(file.getvalue()).decode(), "text": text}


def _start_of(value: Any, length: int) -> Any:
    """Text ends with a whole line, if it has any."""
    if type(value) is not list:
        length = value.rfind("\n" if type(value) is str else b"\n", 0, length) + 1 or length
    return value[:length]


class Decoder:
    """Builds the arguments of one program."""

    def __init__(self) -> None:
        self.results: dict[int, Any] = {}
        self.called_back: list[tuple[Any, ...]] = []
        self._unpickled: dict[str, Any] = {}

    def arguments(self, step: Any) -> tuple[list[Any], dict[str, Any]]:
        self._unpickled.clear()
        return self.decode(step["args"]), {key: self.decode(one) for key, one in step["options"].items()}

    def decode(self, value: Any) -> Any:
        if type(value) is str:
            return value.replace(WORKTREE, ROOT)
        if type(value) is list:
            return [self.decode(item) for item in value]
        if type(value) is not dict:
            return value
        kind, content = value["t"], value["v"]
        if kind == "ref":
            return self._follow(self.results[content[0]], content[1:])
        if kind == "name":
            return self._follow(import_module(content[0]), content[1:])
        if kind == "dict":
            return dict(self.decode(content))
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](self.decode(content))
        if kind in _OF_BYTES:
            return _OF_BYTES[kind](content.encode("latin-1"))
        if kind == "StringIO":
            return io.StringIO(content)
        if kind == "Path":
            return import_module("pathlib").Path(self.decode(content))
        if kind == "Decimal":
            return import_module("decimal").Decimal(content)
        if kind in _MOMENTS or kind == "timezone":
            return getattr(import_module("datetime"), kind)(*self.decode(content))
        if kind == "number":
            return float(content)
        if kind == "callback":
            return lambda *args, **options: self.called_back.append((*args, *options.values()))
        if content not in self._unpickled:
            self._unpickled[content] = import_module("pickle").loads(
                import_module("base64").b64decode(content)
            )
        return self._unpickled[content][value["at"]] if "at" in value else self._unpickled.pop(content)

    def _follow(self, thing: Any, keys: list[Any]) -> Any:
        for key in keys:
            thing = getattr(thing, key) if isinstance(key, str) else thing[key[0]]
        return thing
