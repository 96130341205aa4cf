"""The line tracer, which reports those of the wanted lines that ran. It looks at each only until it has."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from dis import findlinestarts
from types import CodeType, FrameType
from typing import Any

from .project import Project

_UNRESERVED_TOOLS = (4, 3)
"""The ids of `sys.monitoring` that are not meant for a debugger, coverage.py, a profiler or an optimizer."""


class File:
    """The lines of one file that are still to be seen. One line of a statement stands for all of them."""

    def __init__(self, statements: list[list[int]] | None) -> None:
        """With no statements given, every line is wanted."""
        self.left = {line: lines for lines in statements or () for line in lines}
        self.ran: set[int] = set()
        self._wants_all = statements is None
        self._lines: dict[int, tuple[CodeType, set[int]]] = {}
        """By a code object's id, which stays its own while it is kept here."""

    @property
    def is_done(self) -> bool:
        return not (self.left or self._wants_all)

    def has_more_in(self, code: CodeType) -> bool:
        if id(code) not in self._lines:
            lines = {line for _, line in findlinestarts(code) if line}
            if self._wants_all:
                self.left.update({line: [line] for line in lines - self.ran})
            self._lines[id(code)] = code, lines.intersection(self.left)
        return bool(self._lines[id(code)][1])

    def note(self, line: int) -> None:
        if statement := self.left.get(line):
            self.ran.add(line)
            for one in statement:
                self.left.pop(one, None)
            for _, lines in list(self._lines.values()):
                lines.difference_update(statement)


class Tracer:
    def __init__(self, wanted: dict[str, list[list[int]] | None]) -> None:
        self._project = Project(wanted)
        self._files = {path: File(statements) for path, statements in wanted.items()}
        self._by_name: dict[str, File | None] = {}

    def report(self, *, is_whole: bool) -> object:
        ran = {path: sorted(file.ran) for path, file in self._files.items() if file.ran}
        if is_whole and not (ran or self._project.any_loaded):
            return None
        return {"ran": ran, "is_whole": is_whole}

    def _file_of(self, code: CodeType) -> File | None:
        name = code.co_filename
        if name not in self._by_name:
            self._by_name[name] = self._files.get(self._project.path_of(name))
        return self._by_name[name]

    def _is_done(self) -> bool:
        return all(file.is_done for file in self._files.values())

    def monitor(self, monitoring: Any, tool: int) -> Callable[[], object]:
        """From Python 3.12 on. Each function and each line is reported once, and then runs at full speed."""

        def on_start(code: CodeType, _: int) -> object:
            if (file := self._file_of(code)) and file.has_more_in(code):
                monitoring.set_local_events(tool, code, monitoring.events.LINE)
            return monitoring.DISABLE

        def on_line(code: CodeType, line: int) -> object:
            if file := self._file_of(code):
                file.note(line)
            return monitoring.DISABLE

        def finish() -> object:
            monitoring.set_events(tool, 0)
            monitoring.register_callback(tool, monitoring.events.LINE, None)
            return self.report(is_whole=True)

        monitoring.use_tool_id(tool, "pevo")
        monitoring.register_callback(tool, monitoring.events.PY_START, on_start)
        monitoring.register_callback(tool, monitoring.events.LINE, on_line)
        monitoring.set_events(tool, monitoring.events.PY_START)
        return finish

    def trace(self) -> Callable[[], object]:
        """An older Python has room for one tracer, so this one gives way to coverage.py or a debugger."""
        settrace, by_name, others = sys.settrace, self._by_name, []

        def on_call(frame: FrameType, event: str, _: object) -> Any:
            code = frame.f_code
            if by_name.get(code.co_filename, True) is None:
                return None
            file = self._file_of(code)
            if file and file.has_more_in(code):
                return on_line
            if file and self._is_done():
                settrace(None)
            return None

        def on_line(frame: FrameType, event: str, _: object) -> Any:
            file = by_name[frame.f_code.co_filename]
            if file and event == "line" and frame.f_lineno in file.left:
                file.note(frame.f_lineno)
                if self._is_done() and sys.gettrace() is on_call:
                    settrace(None)
            if file and not file.has_more_in(frame.f_code):
                frame.f_trace = None
                return None
            return on_line

        def give_way(function: Any) -> None:
            """pytest-benchmark turns tracing off around the very code that is wanted."""
            if function is None or function is on_call:
                settrace(None if self._is_done() else on_call)
            else:
                others.append(function)
                settrace(function)

        def finish() -> object:
            if is_ours := sys.gettrace() is on_call:
                settrace(None)
            vars(sys)["settrace"] = settrace
            return self.report(is_whole=self._is_done() or (is_ours and not others))

        if sys.gettrace() is None:
            vars(sys)["settrace"] = give_way
            threading.settrace(on_call)
            settrace(on_call)
        return finish


def start(options: dict[str, Any]) -> Callable[[], object]:
    """Gives the function that stops it and makes the report."""
    tracer, monitoring = Tracer(options["statements"]), getattr(sys, "monitoring", None)
    free = [tool for tool in _UNRESERVED_TOOLS if monitoring and not monitoring.get_tool(tool)]
    return tracer.monitor(monitoring, free[0]) if free else tracer.trace()
