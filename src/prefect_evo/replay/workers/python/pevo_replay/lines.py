"""The line tracer, which reports the lines of the editable code that ran."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from .project import Project


def start(options: dict[str, Any]) -> Callable[[], object]:
    project, settrace = Project(options["files"]), sys.settrace
    ran: set[tuple[str, int]] = set()

    def trace(frame: FrameType, event: str, _: object) -> Any:
        path = project.path_of(frame.f_code.co_filename)
        if path and event == "line":
            ran.add((path, frame.f_lineno))
        return trace if path else None

    def report() -> object:
        settrace(None)
        return sorted(ran) if project.any_loaded else None

    vars(sys)["settrace"] = lambda _: None  # pytest-benchmark and coverage would take its place.
    threading.settrace(trace)
    settrace(trace)
    return report
