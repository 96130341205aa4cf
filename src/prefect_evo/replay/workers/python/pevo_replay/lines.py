"""The line tracer, which reports those of the wanted lines that ran.

From Python 3.12 on, `sys.monitoring` tells of each line once. Before that, `sys.settrace` makes all code two
or three times as slow. So there the wanted statements get a mark as they are imported, and only what
cannot be marked is traced, such as a script.
"""

from __future__ import annotations

import ast
import builtins
import re
import sys
import threading
from collections.abc import Callable
from dis import findlinestarts
from types import CodeType, FrameType
from typing import Any

from .marks import MARK, is_docstring, mark, reached, replace_statements, rewrite_on_import
from .project import Project

_UNRESERVED_TOOLS = (4, 3)
"""The ids of `sys.monitoring` that are not meant for a debugger, coverage.py, a profiler or an optimizer."""
_COMPILES_BYTECODE = re.compile(r"\b(numba|n?jit|torch\.compile)\b")


class File:
    """The lines of one file that are still to be seen. One line of a statement stands for all of them."""

    def __init__(self, statements: list[list[int]] | None) -> None:
        """With no statements given, every line is wanted."""
        self.left = {line: lines for lines in statements or () for line in lines}
        self.ran: set[int] = set()
        self.wants_all = statements is None
        self._lines: dict[int, tuple[CodeType, set[int]]] = {}
        """By a code object's id, which stays its own while it is kept here."""

    def has_more_in(self, code: CodeType) -> bool:
        if id(code) not in self._lines:
            lines = {line for _, line in findlinestarts(code) if line}
            if self.wants_all:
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


class Wanted:
    def __init__(self, statements: dict[str, list[list[int]] | None]) -> None:
        self.project = Project(statements)
        self.files = {path: File(some) for path, some in statements.items()}

    def file_of(self, code: CodeType) -> File | None:
        return self.files.get(self.project.path_of(code.co_filename))

    @property
    def is_done(self) -> bool:
        return not any(file.left or file.wants_all for file in self.files.values())

    def report(self, *, is_whole: bool) -> object:
        ran = {path: sorted(file.ran) for path, file in self.files.items() if file.ran}
        if is_whole and not (ran or self.project.any_loaded):
            return None
        return {"ran": ran, "is_whole": is_whole or self.is_done}


def start(options: dict[str, Any]) -> Callable[[], object]:
    """Gives the function that stops it and makes the report."""
    wanted, monitoring = Wanted(options["statements"]), getattr(sys, "monitoring", None)
    free = [tool for tool in _UNRESERVED_TOOLS if monitoring and not monitoring.get_tool(tool)]
    return _monitor(wanted, monitoring, free[0]) if free else _mark_or_trace(wanted)


def _monitor(wanted: Wanted, monitoring: Any, tool: int) -> Callable[[], object]:
    def on_start(code: CodeType, _: int) -> object:
        if (file := wanted.file_of(code)) and file.has_more_in(code):
            monitoring.set_local_events(tool, code, monitoring.events.LINE)
        return monitoring.DISABLE

    def on_line(code: CodeType, line: int) -> object:
        if file := wanted.file_of(code):
            file.note(line)
        return monitoring.DISABLE

    def finish() -> object:
        monitoring.set_events(tool, 0)
        monitoring.register_callback(tool, monitoring.events.LINE, None)
        return wanted.report(is_whole=True)

    monitoring.use_tool_id(tool, "pevo")
    monitoring.register_callback(tool, monitoring.events.PY_START, on_start)
    monitoring.register_callback(tool, monitoring.events.LINE, on_line)
    monitoring.set_events(tool, monitoring.events.PY_START)
    return finish


def _mark_or_trace(wanted: Wanted) -> Callable[[], object]:
    tracings: list[Callable[[], bool]] = []
    just_marked: set[str] = set()

    def marked(path: str, source: str) -> ast.Module:
        tree = ast.parse(source)
        if not _COMPILES_BYTECODE.search(source):
            _mark_lines(tree, path, wanted.files[path])
            just_marked.add(path)
        return tree

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "exec" or not isinstance(arguments[0], CodeType):
            return
        path = wanted.project.path_of(arguments[0].co_filename)
        if path in just_marked:
            just_marked.discard(path)
        elif path in wanted.files and not tracings:
            tracings.append(_trace(wanted))

    def finish() -> object:
        is_whole = all(stop() for stop in tracings)
        for text in list(reached):
            path, _, line = text.rpartition(":")
            wanted.files[path].note(int(line))
        return wanted.report(is_whole=is_whole)

    setattr(builtins, MARK, reached.add)
    markable = [path for path, file in wanted.files.items() if not file.wants_all]
    rewrite_on_import(wanted.project, markable, marked)
    sys.addaudithook(on_event)
    return finish


def _mark_lines(tree: ast.Module, path: str, file: File) -> None:
    def with_mark(statement: ast.stmt) -> list[ast.stmt]:
        if statement.lineno not in file.left or is_docstring(statement):
            return [statement]
        if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":  # It must be first.
            reached.add(f"{path}:{statement.lineno}")
            return [statement]
        return [mark(f"{path}:{statement.lineno}", statement), statement]

    replace_statements(tree, with_mark)
    for node in ast.walk(tree):
        if isinstance(node, ast.ExceptHandler) and node.lineno in file.left:
            node.body.insert(0, mark(f"{path}:{node.lineno}", node.body[0]))


def _trace(wanted: Wanted) -> Callable[[], bool]:
    """Gives the function that stops it, and says whether it has seen all.

    There is room for only one tracer, so it gives way to coverage.py or a debugger.
    """
    settrace, others = sys.settrace, []
    has_all_threads = threading.active_count() == 1

    def on_call(frame: FrameType, event: str, _: object) -> Any:
        file = wanted.file_of(frame.f_code)
        return on_line if file and file.has_more_in(frame.f_code) else None

    def on_line(frame: FrameType, event: str, _: object) -> Any:
        file = wanted.file_of(frame.f_code)
        if file and event == "line" and frame.f_lineno in file.left:
            file.note(frame.f_lineno)
            if wanted.is_done and sys.gettrace() is on_call:
                settrace(None)
        if file and file.has_more_in(frame.f_code):
            return on_line
        frame.f_trace = None
        return None

    def give_way(function: Any) -> None:
        """pytest-benchmark turns tracing off around the very code that is wanted."""
        if function is None or function is on_call:
            settrace(None if wanted.is_done else on_call)
        else:
            others.append(function)
            settrace(function)

    def stop() -> bool:
        if is_ours := sys.gettrace() is on_call:
            settrace(None)
        vars(sys)["settrace"] = settrace
        return is_ours and has_all_threads and not others

    if sys.gettrace() is None:
        vars(sys)["settrace"] = give_way
        threading.settrace(on_call)
        settrace(on_call)
    return stop
