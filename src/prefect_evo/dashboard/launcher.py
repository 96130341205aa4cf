"""Starting and stopping `pevo optimize` from the page."""

import threading
from pathlib import Path
from typing import Literal

from prefect_evo.config.load import load_config
from prefect_evo.dashboard.commands import Command
from prefect_evo.errors import PevoError
from prefect_evo.search.epochs import resolve_epoch
from prefect_evo.steering.orders import require_live_run, standing_orders
from prefect_evo.study.records import Order
from prefect_evo.study.store import Study

Activity = Literal["Idle", "Starting", "Running", "Paused", "Stopping", "Busy"]
"""A study is busy while something holds its lock with no run under way, as a run does while it cleans up."""


class Launcher:
    def __init__(self) -> None:
        self._started: dict[Path, tuple[Command, int]] = {}
        """With the number that the run will have."""
        self._lock = threading.Lock()

    def start(self, study: Study, experiments: int | None) -> None:
        with self._lock:
            if self._starting(study):
                raise PevoError("A run is starting already.", "wait a moment.")
            with study.locked():
                config = load_config(study.repo.root, study.name, {"experiments": experiments})
                resolve_epoch(study.repo, config, study)
            flags = [] if experiments is None else [f"--experiments={experiments}"]
            number = _runs(study) + 1
            self._started[study.folder] = Command(study, "optimize", f"--study={study.name}", *flags), number

    def stop(self, study: Study) -> None:
        """A run that has not begun yet takes no orders, so it is interrupted."""
        if starting := self._starting(study):
            starting.interrupt()
        else:
            study.add(Order("stop", require_live_run(study).number))

    def activity(self, study: Study) -> Activity:
        if starting := self._starting(study):
            return "Stopping" if starting.was_interrupted else "Starting"
        if run := study.live_run():
            orders = standing_orders(study, run.number)
            return "Stopping" if orders.stop else "Paused" if orders.paused else "Running"
        if not study.is_running():
            return "Idle"
        last = study.last_run()
        return "Stopping" if last and last.stop == "asked" else "Busy"

    def error(self, study: Study) -> str | None:
        """Why the latest run failed, if it was started here."""
        command, number = self._started.get(study.folder, (None, 0))
        return command.error if command and not command.was_interrupted and _runs(study) <= number else None

    def _starting(self, study: Study) -> Command | None:
        command, number = self._started.get(study.folder, (None, 0))
        return command if command and command.is_running and _runs(study) < number else None


def _runs(study: Study) -> int:
    return last.number if (last := study.last_run()) else 0
