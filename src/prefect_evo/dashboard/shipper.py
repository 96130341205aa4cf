"""Shipping from the page, and how that stands."""

import threading
from pathlib import Path
from typing import Any

from prefect_evo.dashboard.commands import Command
from prefect_evo.errors import PevoError
from prefect_evo.ship.options import ShipOptions, check_options
from prefect_evo.ship.result import RESULT
from prefect_evo.study.store import Study

_PROGRESS_LINES = 8


class Shipper:
    def __init__(self) -> None:
        self._latest: dict[Path, tuple[Command, str]] = {}
        """With the experiment that it ships."""
        self._lock = threading.Lock()

    def start(self, study: Study, name: str) -> None:
        experiment, _ = check_options(study, ShipOptions(name))
        with self._lock:
            command, other = self._latest.get(study.folder, (None, ""))
            if command and command.is_running:
                raise PevoError(f"{other} is being shipped already.", "wait for that to end, or cancel it.")
            command = Command(study, "ship", experiment.id, f"--study={study.name}", "--json")
            self._latest[study.folder] = command, experiment.id

    def cancel(self, study: Study) -> None:
        if latest := self._latest.get(study.folder):
            latest[0].interrupt()

    def state(self, study: Study) -> dict[str, Any] | None:
        """How the latest ship from this page stands: `running`, `cancelled`, `refused` or `done`.

        Which branches there are is git's to say. This adds what was measured for one of them.
        """
        if not (latest := self._latest.get(study.folder)):
            return None
        command, name = latest
        if command.is_running:
            lines = command.progress.splitlines()[-_PROGRESS_LINES:]
            return {"experiment": name, "stage": "running", "lines": lines}
        if error := command.error:
            stage, lines = ("cancelled", []) if command.was_interrupted else ("refused", [error])
            return {"experiment": name, "stage": stage, "lines": lines}
        if not command.output:  # The study's folder has been reset.
            return None
        result = RESULT.validate_json(command.output)
        lines = [result.first_line(), *result.lines()]
        return {"experiment": name, "stage": "done", "branch": result.branch, "lines": lines}
