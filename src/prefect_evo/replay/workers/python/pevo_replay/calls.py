"""The recorder, which notes the calls that other code makes into the editable code."""

from __future__ import annotations

import os
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from .project import ROOT, WORKTREE, Project, is_public
from .values import Encoder, Unstorable
from .wrapping import Wrapping

_MOST_STEPS, _MOST_BYTES = 20_000, 6_000_000
_EACH_NAME, _EACH_OBJECT = 300, 100
_EACH_NAME_IF_WHOLE, _EACH_METHOD_IF_WHOLE = 3000, 4500
_MOST_SEARCHES, _SEARCHED = 300, 400
_SHORTEST_PASSED_ON = 16


class LeftOut(Exception):
    """A limit has left out this call, or one that it depends on."""


class Recorder:
    def __init__(self, options: dict[str, Any]) -> None:
        self._project, self._is_whole = Project(options["files"]), options["whole"]
        self.wrapping = Wrapping(self._project, self._handle, lambda: getattr(self._inside, "call", False))
        self._steps: list[dict[str, Any]] = []
        self._size = self._searches = 0
        self._missed: Counter[str] = Counter()
        self._calls: Counter[str] = Counter()
        self._uses: Counter[int] = Counter()
        self._objects: dict[int, tuple[object, list[Any]]] = {}
        """Each object that a step gave, with the way to it. It is kept alive, so its id stays its own."""
        self._recent: deque[int] = deque(maxlen=6)
        self._left_out: set[int] = set()
        self._inside = threading.local()

    def report(self) -> object:
        self._size = _MOST_BYTES
        if not self.wrapping.modules:
            return None
        paths = [os.path.realpath(one) for one in sys.path]
        return {
            "language": "python",
            "program": [sys.executable.replace(ROOT, WORKTREE)],
            "paths": [one.replace(ROOT, WORKTREE) for one in paths if (one + "/").startswith(ROOT + "/")],
            "modules": self.wrapping.modules,
            "lazy": self.wrapping.lazy,
            "steps": self._steps,
            "missed": self._missed,
        }

    def _handle(self, do: str, member: str, original: Any, wrapper: Any, args: Any, options: Any) -> Any:
        is_full = self._size >= _MOST_BYTES or len(self._steps) >= _MOST_STEPS
        if is_full or getattr(self._inside, "call", False):
            return original(*args, **options)
        self._inside.call = True
        try:
            # A generator or a private function of the editable code may be the caller.
            caller = sys._getframe(1).f_back
            is_inner = bool(caller and self._project.path_of(caller.f_code.co_filename))
            step = None if is_inner else self._begin(do, member, wrapper, args, options)
            try:
                result = original(*args, **options)
            except BaseException as error:
                if step:
                    step["raised"] = type(error).__name__
                raise
            self._end(step, args[0] if do == "init" else result)
            return result
        finally:
            self._inside.call = False

    def _begin(self, do: str, member: str, wrapper: Any, args: Any, options: Any) -> dict[str, Any] | None:
        if do != "call" and not args:
            return None
        target, args = (wrapper, args) if do == "call" else (args[0], args[1:])
        if do == "init":
            if id(target) in self._objects or type(target).__init__ is not wrapper:
                return None
            do, member, target = "new", "", type(target)
        elif member == "__call__":
            do, member = "call", ""
        name = self._name_of(target, member)
        encoder = Encoder(self._project, self._known)
        try:
            self._require_room(name, target)
            step = {"name": name, "do": do, "member": member, "on": encoder.encode(target)}
            step["args"] = [self._argument(encoder, one) for one in args]
            step["options"] = {key: self._argument(encoder, one) for key, one in options.items()}
            encoder.finish()
        except LeftOut:
            return None
        except Exception:  # noqa: BLE001 - looking at an argument may run its own code.
            self._missed[name] += 1
            return None
        if id(target) in self._objects and id(target) not in self._recent:  # Its parts may be used next.
            self._recent.append(id(target))
        self._size += encoder.size
        if encoder.is_cut:
            self._missed[f"{name} in full"] += 1
        return self._add(step)

    def _add(self, step: dict[str, Any]) -> dict[str, Any]:
        step.update(id=len(self._steps), gave=False, raised="")
        self._steps.append(step)
        return step

    def _end(self, step: dict[str, Any] | None, result: Any) -> None:
        if step is None:
            if len(self._left_out) < 1_000_000 and self._project.made(result):
                self._left_out.add(id(result))
            return
        step["gave"] = result is not None
        kind = type(result)
        is_text = kind in (str, bytes) and len(result) >= _SHORTEST_PASSED_ON
        is_object = self._project.made(result) or (callable(result) and not isinstance(result, type))
        if is_text or is_object or kind in (list, tuple, dict):
            self._objects.setdefault(id(result), (result, [step["id"]]))
            if not is_text:
                self._recent.append(id(result))

    def _name_of(self, target: Any, member: str) -> str:
        _, path = self.wrapping.names.get(id(target), (None, []))
        if not member and path:
            return ".".join(path[1:])
        owner = target if isinstance(target, type) else type(target)
        return f"{owner.__name__}.{member}" if member else owner.__name__

    def _require_room(self, name: str, target: object) -> None:
        """Past a limit, a sample thins out, so that late tests are in it too."""
        self._calls[name] += 1
        calls, is_on_an_object = self._calls[name], id(target) in self._objects
        if self._is_whole:
            has_room = calls <= (_EACH_METHOD_IF_WHOLE if is_on_an_object else _EACH_NAME_IF_WHOLE)
        elif is_on_an_object:
            self._uses[id(target)] += 1
            has_room = self._uses[id(target)] <= _EACH_OBJECT
        else:
            has_room = calls % (1 + 3 * calls // _EACH_NAME) ** 2 == 0
        if not has_room:
            raise LeftOut

    def _argument(self, encoder: Encoder, value: Any) -> Any:
        """Text that an earlier call gave, such as a signature, follows that call when its input changes."""
        encoded = encoder.encode(value)
        if type(value) in (str, bytes) and id(value) in self._objects:
            return {"t": "ref", "v": self._objects[id(value)][1], "was": encoded}
        return encoded

    def _known(self, value: object) -> Any:
        key = id(value)
        if key in self.wrapping.names:
            return {"t": "name", "v": self.wrapping.names[key][1]}
        if key not in self._objects:
            if isinstance(value, type) or not self._project.made(value):
                if callable(value) and self._project.owns(value):  # It has no public name.
                    raise LeftOut
                return None
            self._find(value)
        return {"t": "ref", "v": self._objects[key][1]}

    def _find(self, value: Any) -> None:
        """Learn the way to an object that no step gave."""
        kind: Any = type(value)
        if id(value) not in self._left_out and self._searches < _MOST_SEARCHES:
            for part, way in islice(self._parts_of_recent(), _SEARCHED):
                if part is value:
                    self._objects[id(value)] = value, way
                    return
            self._searches += 1
        if kind.__init__ is object.__init__ and kind.__new__ is object.__new__:
            name, on = self._name_of(kind, ""), Encoder(self._project, self._known).encode(kind)
            self._end(self._add({"name": name, "do": "new", "on": on, "args": [], "options": {}}), value)
        elif id(value) in self._left_out:
            raise LeftOut
        else:
            raise Unstorable

    def _parts_of_recent(self) -> Iterator[tuple[object, list[Any]]]:
        queue = deque(self._objects[key] for key in reversed(self._recent))
        while queue:
            thing, way = queue.popleft()
            yield thing, way
            parts: Any = ()
            if type(thing) in (list, tuple):
                parts = (([number], item) for number, item in enumerate(thing))  # type: ignore[arg-type,var-annotated]
            elif type(thing) is dict:
                parts = (([key], item) for key, item in thing.items() if type(key) in (str, int))
            elif self._project.made(thing):
                parts = (pair for pair in getattr(thing, "__dict__", {}).items() if is_public(pair[0]))
            queue.extend((item, [*way, key]) for key, item in islice(parts, 50))


def start(options: dict[str, Any]) -> Callable[[], object]:
    recorder = Recorder(options)
    recorder.wrapping.install()
    return recorder.report
