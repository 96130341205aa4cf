from __future__ import annotations

import sys
from typing import NoReturn

from prefect_evo_sdk._backend import Backend, LocalBackend


class Gate:
    """Checks that must all pass. `with` finishes it, unless there is an exception."""

    def __init__(self, *, threshold: float = 0.5, backend: Backend | None = None) -> None:
        self._threshold = threshold
        self._backend = backend or LocalBackend()
        self._checks: list[tuple[bool, str]] = []

    def __enter__(self) -> Gate:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self.finish()

    def check(
        self, task_id: object, *, score: float | None = None, passed: bool | None = None, detail: str = ""
    ) -> None:
        """`passed` decides, or else whether the score reaches the threshold."""
        if passed is None:
            if score is None:
                raise ValueError("A check needs `score` or `passed`.")
            passed = score >= self._threshold
        line = f"{'PASS' if passed else 'FAIL'} {task_id}{f': {detail}' if detail else ''}"
        self._checks.append((bool(passed), line))

    def finish(self) -> NoReturn:
        """Print the checks, and exit: with 1 if any failed."""
        passed = all(verdict for verdict, _ in self._checks)
        self._backend.emit_gate_summary(passed=passed, lines=[line for _, line in self._checks])
        sys.exit(0 if passed else 1)
