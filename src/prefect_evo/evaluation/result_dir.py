"""The files through which a benchmark may report: its result, its traces and its learning curve."""

import contextlib
import json
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from prefect_evo.errors import Failure
from prefect_evo.evaluation.values import Usage
from prefect_evo.hooks.secrets import mask_json
from prefect_evo.outcome import Outcome
from prefect_evo.scores.reading import RESULT_FILE, NoScore
from prefect_evo.workspace.files import emptied

LARGEST_RESULT = 16 * 1024 * 1024
LARGEST_TRACE = 1024 * 1024
MOST_EVIDENCE = 64 * 1024 * 1024
"""The most that is kept of one experiment's traces, or fetched of its artifacts from another machine."""


class _Watcher:
    """One inotify instance for the whole process: Linux allows few, and closing one takes milliseconds."""

    def __init__(self) -> None:
        from inotify_simple import INotify

        self._inotify, self._lock = INotify(), threading.Lock()
        self._events: dict[int, list[Any]] = {}

    @contextlib.contextmanager
    def events_in(self, folder: Path, mask: int) -> Iterator[list[Any]]:
        """Yield a list that holds the folder's events once the block has ended."""
        with self._lock:
            events = self._events[watch := self._inotify.add_watch(folder, mask)] = []
        try:
            yield events
        finally:
            with self._lock:
                with contextlib.suppress(OSError):  # The folder is gone, and the watch with it.
                    self._inotify.rm_watch(watch)
                for event in self._inotify.read(timeout=0):
                    self._events.get(event.wd, []).append(event)
                del self._events[watch]


_watcher = cache(_Watcher)


class ResultDir:
    """The folder into which one run of a benchmark may write."""

    def __init__(self, folder: Path) -> None:
        emptied(folder)
        self._result = folder / "result.json"
        self._traces = emptied(folder / "traces")
        self.checkpoints = emptied(folder / "checkpoints")
        self.curve_file = folder / "curve"
        self.usage_file = folder / "usage"
        self._publications = Counter[str]()

    @property
    def variables(self) -> dict[str, str]:
        return {
            "EVO_RESULT_PATH": str(self._result),
            "EVO_TRACES_DIR": str(self._traces),
            "EVO_CHECKPOINT_DIR": str(self.checkpoints),
            "PEVO_CURVE": str(self.curve_file),
        }

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Count how often the result is published: written and closed, or renamed into place."""
        if sys.platform != "linux":
            yield
            return
        from inotify_simple import flags

        with _watcher().events_in(
            self._result.parent, flags.MODIFY | flags.CLOSE_WRITE | flags.MOVED_TO
        ) as events:
            yield
        written: dict[str, bool] = {}
        for event in events:
            self._publications[event.name] += bool(
                event.mask & flags.MOVED_TO or (written.get(event.name) and event.mask & flags.CLOSE_WRITE)
            )
            written[event.name] = bool(event.mask & flags.MODIFY)

    def published_over(self, times: int) -> bool:
        """Whether the result was published more often than that. An SDK marks a second try with a file."""
        return (
            self._publications[self._result.name] > times
            or self._result.with_name("result.json.error").exists()
        )

    def result(self) -> bytes | None:
        if not self._result.exists():
            return None
        if not self._result.is_file() or self._result.stat().st_size > LARGEST_RESULT:
            raise NoScore(f"{RESULT_FILE} is not a plain file of at most 16 MB")
        return self._result.read_bytes()

    def usage(self) -> Usage | None:
        """The meter's report, if the machine could run it."""
        if self._publications[self.usage_file.name] > 1:
            raise Failure(Outcome.TAMPERED, "the benchmark wrote to the report of what it used")
        with contextlib.suppress(OSError, ValueError, TypeError):
            figures = map(str.split, self.usage_file.read_text(encoding="ascii").splitlines())
            return Usage(**{name: float(figure) for name, figure in figures})
        return None

    def traces(self) -> dict[str, dict[str, Any]]:
        return read_traces_in(self._traces)


def read_traces_in(folder: Path) -> dict[str, dict[str, Any]]:
    """Each readable trace by its task's id, secrets masked."""
    found, room = {}, MOST_EVIDENCE
    for path in sorted(folder.glob("task_*.json")):
        if path.is_symlink() or not path.is_file() or path.stat().st_size > min(LARGEST_TRACE, room):
            continue
        room -= path.stat().st_size
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(trace := mask_json(json.loads(path.read_bytes())), dict):
                found[str(trace.get("task_id", path.stem.removeprefix("task_")))] = trace
    return found


def write_traces(traces: dict[str, dict[str, Any]], logs: Path) -> None:
    if traces:
        (logs / "traces.json").write_text(json.dumps(traces), encoding="utf-8")
