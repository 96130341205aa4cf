from __future__ import annotations

import json
import math
import os
import threading
import time
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, TypeVar

from prefect_evo_sdk._backend import Backend, LocalBackend

T = TypeVar("T")

_live: weakref.WeakValueDictionary[str, Run] = weakref.WeakValueDictionary()


class Run:
    """One run of a benchmark. Threads may share it. `with` finishes it, unless there is an exception."""

    def __init__(self, *, experiment_id: str | None = None, backend: Backend | None = None) -> None:
        self.experiment_id = experiment_id or os.environ.get("EVO_EXPERIMENT_ID") or "unknown"
        if _live.setdefault(self.experiment_id, self) is not self:
            raise RuntimeError(f"Another Run of {self.experiment_id} is open. Share that one.")
        self._backend = backend or LocalBackend()
        self._backend.setup(traces_dir=os.environ.get("EVO_TRACES_DIR"), experiment_id=self.experiment_id)
        self._lock = threading.Lock()
        self._started = _now()
        self._finished = False
        self._logs: dict[str, tuple[str, list[Any]]] = {}
        self._scores: dict[str, float] = {}
        self._directions: dict[str, str | None] = {}

    def __enter__(self) -> Run:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            if kind is None:
                self.finish()
        finally:
            self._release()

    @property
    def seed(self) -> int:
        """The seed for all that is random in this run. Outside pevo it is 0."""
        return int(os.environ.get("PEVO_SEED") or 0)

    def selected(self, task_ids: Iterable[T]) -> list[T]:
        """Those of the tasks that this run is asked for: all of them, except in a race."""
        wanted = os.environ.get("PEVO_TASKS")
        names = set(json.loads(wanted)) if wanted else None
        return [task for task in task_ids if names is None or str(task) in names]

    def progress(self, step: int, value: float) -> None:
        """Report a point of the learning curve. pevo may end a run whose curve is hopeless."""
        if path := os.environ.get("PEVO_CURVE"):
            with self._lock, Path(path).open("a", encoding="ascii") as curve:
                curve.write(f"{int(step)} {float(value)}\n")

    def log(self, task_id: object, data: Any) -> None:
        """Keep any JSON value for the task's trace."""
        with self._lock:
            self._logs.setdefault(str(task_id), (_now(), []))[1].append(data)

    def report(
        self,
        task_id: object,
        score: float,
        *,
        status: str | None = None,
        pass_threshold: float = 0.5,
        summary: str | None = None,
        failure_reason: str | None = None,
        cost: Any = None,
        started_at: str | None = None,
        ended_at: str | None = None,
        artifacts: Any = None,
        direction: Literal["max", "min"] | None = None,
        **extra: Any,
    ) -> None:
        """Write the task's trace now. A second report of a task replaces the first."""
        task, score = str(task_id), _finite(score)
        if direction not in (None, "max", "min"):
            raise ValueError(f'The direction must be "max" or "min", not {direction!r}.')
        with self._lock:
            first_logged, log = self._logs.get(task, (self._started, None))
            optional = {
                "direction": direction,
                "summary": summary,
                "failure_reason": failure_reason,
                "cost": cost,
                "artifacts": artifacts,
                "log": log and list(log),
            }
            trace = {
                **extra,
                "experiment_id": self.experiment_id,
                "task_id": task,
                "status": status or ("passed" if score >= pass_threshold else "failed"),
                "score": score,
                "started_at": started_at or first_logged,
                "ended_at": ended_at or _now(),
                **{key: value for key, value in optional.items() if value is not None},
            }
            self._scores[task], self._directions[task] = score, direction
            self._backend.write_trace(trace)

    def finish(
        self, *, score: float | None = None, metrics: dict[str, float] | None = None
    ) -> dict[str, Any]:
        """Publish the result and return it. The score is by default the tasks' mean, or 0 with none.

        A second call does nothing, and returns an empty table.
        """
        with self._lock:
            if self._finished:
                return {}
            total = 0.0
            for one in self._scores.values():  # `sum` rounds differently from one Python to the next.
                total += one
            mean = total / max(len(self._scores), 1)
            result = {
                "score": _finite(mean if score is None else score),
                "tasks": dict(self._scores),
                "started_at": self._started,
                "ended_at": _now(),
            }
            if meta := {task: {"direction": way} for task, way in self._directions.items() if way}:
                result["tasks_meta"] = meta
            if metrics:
                result["metrics"] = {name: _finite(figure) for name, figure in metrics.items()}
            self._finished = True
        self._release()
        self._backend.emit_result(result)
        return result

    def _release(self) -> None:
        if _live.get(self.experiment_id) is self:
            del _live[self.experiment_id]


def _finite(score: float) -> float:
    if not math.isfinite(number := float(score)):
        raise ValueError(f"A score must be a finite number, not {score!r}.")
    return number


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime())
