from __future__ import annotations

import hashlib
import json
import os
import re
import sys
from pathlib import Path
from typing import Any, Protocol


class Backend(Protocol):
    """Where results go."""

    def setup(self, *, traces_dir: str | None, experiment_id: str | None) -> None: ...

    def write_trace(self, trace: dict[str, Any]) -> None: ...

    def emit_result(self, result: dict[str, Any]) -> None: ...

    def emit_gate_summary(self, *, passed: bool, lines: list[str]) -> None: ...


class LocalBackend:
    """The files that pevo names in the environment, or else the standard streams."""

    _traces: Path | None = None

    def setup(self, *, traces_dir: str | None, experiment_id: str | None) -> None:
        self._traces = Path(traces_dir) if traces_dir else None
        if self._traces:
            self._traces.mkdir(parents=True, exist_ok=True)

    def write_trace(self, trace: dict[str, Any]) -> None:
        if self._traces:
            name = trace["task_id"]
            if not re.fullmatch(r"[a-z0-9_.-]{1,100}", name):  # Some file systems ignore letter case.
                name = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32]
            (self._traces / f"task_{name}.json").write_text(json.dumps(trace, default=str), encoding="utf-8")

    def emit_result(self, result: dict[str, Any]) -> None:
        if not (target := os.environ.get("EVO_RESULT_PATH")):
            print(json.dumps(result))
            return
        try:
            Path(target).touch(exist_ok=False)
        except FileExistsError:
            Path(f"{target}.error").write_text("The result was published twice.\n")
            raise RuntimeError(f"{target} exists already. A benchmark has one Run.") from None
        draft = Path(f"{target}.tmp")
        draft.write_text(json.dumps(result), encoding="utf-8")
        draft.replace(target)

    def emit_gate_summary(self, *, passed: bool, lines: list[str]) -> None:
        print(*lines, f"The gate {'passes' if passed else 'fails'}.", sep="\n", file=sys.stderr)
