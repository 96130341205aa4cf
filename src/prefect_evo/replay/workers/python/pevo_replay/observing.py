"""What a caller can see in a value: expressions, each with the text of what it gives."""

from __future__ import annotations

import io
import math
import os
import re
import zlib
from collections import deque
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from time import perf_counter
from types import FunctionType, MethodType
from typing import Any

from .project import ROOT, WORKTREE, Project, is_public

ATOMS = {type(None), bool, int, float, complex, str, bytes}
MUTABLE = (list, dict, set, bytearray)
MOST_ITEMS = 200
_LONGEST_TEXT, _DEEPEST, _ITEMS_APART = 2000, 4, 24
_FOLDERS = [(ROOT, WORKTREE), (os.path.dirname(ROOT) + "/", "{workspace}/")]
_FOLDERS += [(os.environ["TMPDIR"], "{temporary}")] if len(os.environ.get("TMPDIR", "")) > 5 else []
"""Each version runs in folders of its own."""
_FIELD = re.compile(r"\.[a-zA-Z]\w*\b(?!\()")
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]+|(?<=id=')\d+")


class _NotData(Exception):
    pass


class Observer:
    """Looks at the values of one program, and notes the containers that two of its steps share."""

    def __init__(self, project: Project, seconds: float = math.inf) -> None:
        """It looks at one value for at most that long, since some properties are costly."""
        self._project, self._seconds = project, seconds
        self._containers: dict[int, tuple[object, str]] = {}
        self.shared: list[tuple[str, str]] = []

    def seen_in(
        self, value: Any, root: str, most: int, *, consumes: bool = False, is_state: bool = False
    ) -> dict[str, str]:
        """Breadth first, in at most `most` entries.

        If it `consumes`, iterators are run. Of an object's state, the fields of fields are left out.
        """
        seen: dict[str, str] = {}
        visited: dict[int, object] = {}
        queue = deque([(root, value, 0)])
        deadline = perf_counter() + self._seconds
        while queue and len(seen) < most:
            expression, value, depth = queue.popleft()
            if type(value) in ATOMS:
                seen[expression] = shortened(_data_text(value))
                continue
            self._note_containers(value, expression, root)
            if consumes and isinstance(value, Iterator) and not isinstance(value, io.IOBase):
                expression, value = f"list({expression})", drained(value)
            try:
                seen[expression] = shortened(_data_text(value))
            except (_NotData, RecursionError):
                seen[expression] = self._text_of(value)
                if depth < _DEEPEST and id(value) not in visited and perf_counter() < deadline:
                    visited[id(value)] = value
                    has_fields = not (is_state and _FIELD.search(expression))
                    queue.extend((*part, depth + 1) for part in self._parts(value, expression, has_fields))
        return seen

    def _text_of(self, value: Any) -> str:
        kind = type(value)
        if kind in (list, tuple, dict, set, frozenset):
            return f"<{kind.__name__} of {len(value)}>"
        if isinstance(value, type):
            return f"<class {value.__name__}>"
        if isinstance(value, Iterator) or (callable(value) and not self._project.made(value)):
            return "<object>"  # Its kind is the code's own business.
        return f"<{next(one.__name__ for one in kind.__mro__ if is_public(one.__name__))}>"

    def _parts(self, value: Any, expression: str, has_fields: bool) -> Iterator[tuple[str, Any]]:
        kind = type(value)
        if kind in (list, tuple):
            yield from ((f"{expression}[{at}]", item) for at, item in enumerate(value[:_ITEMS_APART]))
            if len(value) > _ITEMS_APART:
                yield f"[str(one) for one in {expression}]", _attempt(lambda: [*map(_spoken, value)])
        elif kind is dict and all(type(key) in ATOMS for key in value):
            yield f"list({expression})", list(value)
            yield from ((f"{expression}[{key!r}]", item) for key, item in islice(value.items(), _ITEMS_APART))
        elif kind in (set, frozenset):
            yield f"sorted(map(str, {expression}))", _attempt(lambda: sorted(map(_spoken, value)))
        elif kind in (io.BytesIO, io.StringIO):
            yield f"{expression}.getvalue()", _attempt(value.getvalue)
        elif kind is MethodType:
            yield f"{expression}.__self__", value.__self__
        elif kind is FunctionType and not self._project.owns(value):  # A callback keeps what it got there.
            for at, cell in enumerate(value.__closure__ or ()):
                yield (
                    f"{expression}.__closure__[{at}].cell_contents",
                    _attempt(getattr, cell, "cell_contents"),
                )
        elif not isinstance(value, (type, FunctionType, Iterator)) or self._project.made(value):
            yield from self._parts_of_object(value, expression, has_fields)

    def _parts_of_object(self, value: Any, expression: str, has_fields: bool) -> Iterator[tuple[str, Any]]:
        kind: Any = type(value)
        if hasattr(kind, "tolist"):
            yield f"{expression}.tolist()", _attempt(value.tolist)
            return
        if kind.__str__ is not object.__str__ or kind.__repr__ is not object.__repr__:
            yield f"str({expression})", _attempt(_spoken, value)
        if isinstance(value, Mapping):
            yield f"list({expression}.items())", _attempt(lambda: list(islice(value.items(), 5000)))
        elif hasattr(kind, "__len__") and not isinstance(value, (str, bytes, Iterator)):
            yield f"list({expression})", _attempt(lambda: list(islice(value, 5000)))
        if has_fields and (self._project.made(value) or kind.__repr__ is object.__repr__):
            for name in attributes(value):
                yield f"{expression}.{name}", _attempt(getattr, value, name)

    def _note_containers(self, value: Any, expression: str, root: str, depth: int = 0) -> None:
        if expression.startswith(root) and type(value) in MUTABLE:
            _, first = self._containers.setdefault(id(value), (value, expression))
            if re.split(r"[.\[]", first)[0] != root:
                self.shared.append((first, expression))
                return
        if depth < 2 and type(value) in (list, tuple, dict):
            items: Any = value.items() if type(value) is dict else enumerate(value)
            for key, item in islice(items, 8):
                if type(key) in ATOMS and type(item) in (*MUTABLE, tuple):
                    self._note_containers(item, f"{expression}[{key!r}]", root, depth + 1)


def attributes(value: object) -> list[str]:
    own = (name for name in getattr(value, "__dict__", ()) if type(name) is str and name[:1] != "_")
    return sorted({*own, *_properties(type(value))})  # type: ignore[arg-type]


@lru_cache(maxsize=None)  # noqa: UP033 - Python 3.8 has no `cache`.
def _properties(kind: type) -> list[str]:
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    found = (name for name, member in members.items() if hasattr(member, "__get__") and name[:1] != "_")
    return [name for name in found if not callable(getattr(kind, name, None))]


def drained(iterator: Iterator[Any], most: int = MOST_ITEMS) -> list[Any]:
    items = []
    try:
        for item in islice(iterator, most):
            items.append(item)
    except Exception as error:  # noqa: BLE001 - it is what a caller would see.
        items.append(f"raises {type(error).__name__}")
    return items


def shortened(text: str) -> str:
    for folder, name in _FOLDERS:
        text = text.replace(folder, name)
    if len(text) <= _LONGEST_TEXT:
        return text
    return f"{text[:_LONGEST_TEXT]}... #{zlib.crc32(text[_LONGEST_TEXT:].encode()):x}"


def _data_text(value: Any) -> str:
    """Like `repr`, with sets in order. Long floats are rounded, since only a hash of a long text is kept."""
    kind = type(value)
    if kind is float:
        return repr(value if value.is_integer() else float(f"{value:.11g}"))
    if kind is int and value.bit_length() > 10_000:
        return hex(value)
    if kind in ATOMS or kind is bytearray:
        return repr(value)
    if kind is list:
        return f"[{', '.join(map(_data_text, value))}]"
    if kind is tuple:
        return f"({', '.join(map(_data_text, value))})"
    if kind is dict:
        return "{" + ", ".join(f"{_data_text(key)}: {_data_text(item)}" for key, item in value.items()) + "}"
    if kind in (set, frozenset):
        return f"{kind.__name__}([{', '.join(sorted(map(_data_text, value)))}])"
    raise _NotData


def _spoken(value: object) -> str:
    kind = type(value)
    if kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__:
        return "<object>"
    return _ADDRESS.sub("", str(value))


def _attempt(action: Any, *args: Any) -> Any:
    try:
        return action(*args)
    except Exception:  # noqa: BLE001 - it is what a caller would see.
        return "(it raises an error)"
