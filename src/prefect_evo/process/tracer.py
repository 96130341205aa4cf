"""A tracer for the Python processes of one command, which load it as their `sitecustomize`.

It runs in the user's own interpreter and in sandboxes, so it needs only Python 3.7 and no package.
`options.json` beside it has the `mode` and the `files` to trace. Each process leaves a report there.

lines    which lines of those files ran
calls    how often other code called into them with the same arguments, and whether that did less work
"""

import atexit
import json
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

_MOST_SECONDS, _COMPARED_INPUTS = 20, 12
_OPTIMIZED, _RESUMABLE = 0x1, 0x20 | 0x80 | 0x200
_settrace = sys.settrace


class Files:
    """The paths in the workspace of the files that are traced, by the names that Python has for them."""

    def __init__(self, paths: "list[str]") -> None:
        self.any_loaded = False
        self._paths, self._root = set(paths), os.path.realpath(os.environ["PEVO_WORKTREE"]) + os.sep
        self.known: dict[str, str] = {}

    def path_of(self, name: str) -> str:
        if name not in self.known:
            real = os.path.realpath(name)
            path = real[len(self._root) :] if real.startswith(self._root) and name[:1] != "<" else ""
            self.any_loaded |= bool(path) and "site-packages" not in path
            self.known[name] = path if path in self._paths else ""
        return self.known[name]


class Lines:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._ran: set[tuple[str, int]] = set()

    def trace(self, frame: "FrameType", event: str, _: object) -> "Any":
        path = self._files.path_of(frame.f_code.co_filename)
        if path and event == "line":
            self._ran.add((path, frame.f_lineno))
        return self.trace if path else None

    def report(self) -> object:
        return sorted(self._ran) if self._files.any_loaded else None


class Function:
    """The calls of one function from outside the traced files."""

    def __init__(self) -> None:
        self.figures = dict.fromkeys(("calls", "repeats", "unknown", "compared", "reused"), 0)
        self.seconds = [0.0, 0.0]
        """In first calls, and in repeats."""
        self.seen: set[int] = set()
        self.first_calls: dict[int, Call] = {}


class Call:
    """The lines that one call ran, and which of them handled its largest argument."""

    def __init__(self, argument: "Any", number: int) -> None:
        self.argument, self.number = argument, number
        self.lines: set[tuple[str, int]] = set()
        self.with_argument: set[tuple[str, int]] = set()

    def trace(self, frame: "FrameType", event: str, _: object) -> "Any":
        line = frame.f_code.co_filename, frame.f_lineno
        if event == "line" and line not in self.lines:
            import linecache
            import re

            self.lines.add(line)
            names, values = re.findall(r"\w+", linecache.getline(*line)), frame.f_locals
            if any(self._is_input(values[name]) for name in names if name in values):
                self.with_argument.add(line)
        return self.trace

    def was_reused_by(self, again: "Call") -> bool:
        """Whether a repeat skipped work on the input. What only the very first call does is set-up."""
        skipped = self.lines - again.lines
        if self.argument is None:
            return len(skipped) > len(again.lines)
        return bool(skipped if self.number else skipped & self.with_argument)

    def _is_input(self, value: "Any") -> bool:
        """Whether a value is the argument, a part of it, or what looks like a copy of it."""
        whole, sized = self.argument, (str, bytes, list, tuple)
        if value is whole or not (type(value) in sized and type(whole) in sized):
            return value is whole
        if len(whole) >= 20 and 0.8 <= len(value) / len(whole) <= 1.25:
            return True
        if isinstance(whole, (list, tuple)):
            return any(value is one for one in whole[:1000])
        return type(value) is type(whole) and len(value) >= 3 and (value in whole or value in whole.lower())


class Calls:
    def __init__(self, files: Files) -> None:
        self._files, self._deadline = files, time.monotonic() + _MOST_SECONDS
        self._functions: dict[str, Function] = {}
        self._is_inside = False
        self._call: Call | None = None

    def trace(self, frame: "FrameType", event: str, _: object) -> "Any":
        if time.monotonic() > self._deadline:
            self._deadline = 0
            _settrace(None)
        elif self._is_inside:
            return self._call.trace if self._call and self._files.path_of(frame.f_code.co_filename) else None
        elif self._files.path_of(frame.f_code.co_filename):
            return self._enter(frame)
        return None

    def report(self) -> object:
        functions = {name: dict(one.figures, seconds=one.seconds) for name, one in self._functions.items()}
        return {"functions": functions, "whole": bool(self._deadline)} if functions else None

    def _enter(self, frame: "FrameType") -> "Any":
        code = frame.f_code
        is_function = code.co_flags & _OPTIMIZED and not code.co_flags & _RESUMABLE
        finish = self._count(frame) if is_function else lambda: None
        self._is_inside, frame.f_trace_lines = True, bool(self._call)

        def inside(frame: "FrameType", event: str, _: object) -> "Any":
            if self._call:
                self._call.trace(frame, event, None)
            if event == "return":
                finish()
                self._is_inside, self._call = False, None
            return inside

        return inside

    def _count(self, frame: "FrameType") -> "Callable[[], None]":
        """Note a call's arguments. Returns what to do at its end."""
        import pickle

        name = getattr(frame.f_code, "co_qualname", frame.f_code.co_name).rpartition("<locals>.")[2]
        function = self._functions.setdefault(name, Function())
        function.figures["calls"] += 1
        arguments = [value for name, value in frame.f_locals.items() if name not in frame.f_code.co_freevars]
        if frame.f_code.co_flags & 0x4:  # A wrapper gets them as one tuple.
            arguments = [one for some in arguments for one in (some if type(some) is tuple else [some])]
        try:
            pickles = [pickle.dumps(one) for one in arguments]
        except Exception:  # noqa: BLE001 - pickling runs the arguments' own code.
            function.figures["unknown"] += 1
            return lambda: None
        key = hash(tuple(pickles))
        is_repeat, first = key in function.seen, function.first_calls.pop(key, None)
        if first or (not is_repeat and len(function.seen) < _COMPARED_INPUTS):
            sizes = [len(one) for one in pickles]
            self._call = Call(arguments[sizes.index(max(sizes))] if sizes else None, len(function.seen))
        function.seen.add(key)
        function.figures["repeats"] += is_repeat
        call, started = self._call, time.perf_counter()

        def finish() -> None:
            function.seconds[is_repeat] += time.perf_counter() - started
            if call and first:
                function.figures["compared"] += 1
                function.figures["reused"] += first.was_reused_by(call)
            elif call:
                function.first_calls[key] = call

        return finish


def start() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    with open(os.path.join(folder, "options.json")) as file:
        options = json.load(file)
    files = Files(options["files"])
    tracer = Lines(files) if options["mode"] == "lines" else Calls(files)

    def write() -> None:
        _settrace(None)
        report = tracer.report()
        if report is not None:
            with open(os.path.join(folder, f"{os.getpid()}.report"), "w") as file:
                file.write(json.dumps(report, separators=(",", ":")) + "\n")

    def write_and_exit(code: int, end: "Any" = os._exit) -> None:
        write()
        end(code)

    _load_the_usual_one(folder)
    atexit.register(write)
    vars(os)["_exit"] = write_and_exit  # The children of multiprocessing end that way.
    vars(sys)["settrace"] = lambda _: None  # pytest-benchmark and coverage would take its place.
    if options["mode"] == "lines":
        __import__("threading").settrace(tracer.trace)
    _settrace(tracer.trace)


def _load_the_usual_one(folder: str) -> None:
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    spec = PathFinder.find_spec(__name__, [one for one in sys.path if os.path.abspath(one) != folder])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    start()
