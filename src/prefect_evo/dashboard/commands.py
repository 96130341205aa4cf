"""What the page starts: a run, a ship, or the check of a new setting. Each is a process of its own."""

import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, Literal

from prefect_evo.config.load import load_config
from prefect_evo.config.write import write_study
from prefect_evo.errors import PevoError
from prefect_evo.hooks import locations
from prefect_evo.hooks.secrets import mask
from prefect_evo.registry import BACKENDS, parse_spec
from prefect_evo.search.epochs import resolve_epoch
from prefect_evo.ship.options import ShipOptions, check_options
from prefect_evo.ship.result import RESULT
from prefect_evo.steering.orders import STEERABLE, require_live_run, standing_orders, steer
from prefect_evo.study.records import Order
from prefect_evo.study.store import Study
from prefect_evo.text import listing, one_line, plain, tail

Activity = Literal["Idle", "Starting", "Running", "Paused", "Stopping", "Busy"]
"""A study is busy while something holds its lock with no run under way, as a run does while it cleans up."""
_PROGRESS_LINES = 8
_CHECK_SECONDS = 240


class Command:
    """One `pevo` command, which outlasts the dashboard. What it prints goes to the study's folder."""

    def __init__(self, study: Study, name: str, *words: str) -> None:
        self._output, self._log = (study.folder / f"dashboard-{name}.{end}" for end in ("out", "log"))
        self.was_interrupted = False
        study.folder.mkdir(parents=True, exist_ok=True)
        with self._output.open("wb") as output, self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "prefect_evo", name, *words],
                cwd=study.repo.root,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
                start_new_session=True,
            )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    @property
    def output(self) -> str:
        return locations.read(str(self._output))

    @property
    def progress(self) -> str:
        return plain(locations.read(str(self._log)))

    @property
    def error(self) -> str | None:
        """Why it failed, with the fix that it named. None unless it has failed."""
        if not (code := self._process.poll()):
            return None
        said = "\n" + self.progress
        return tail(said.rpartition("\nError: ")[2], 3000) or f"It ended with code {code}.\nFix: try again."

    def interrupt(self) -> None:
        """Do what Ctrl-C does."""
        self.was_interrupted = True
        self._process.send_signal(signal.SIGINT)

    def wait(self, seconds: float) -> None:
        """Raises the command's own error if it fails."""
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            self.interrupt()
            raise PevoError(f"There was no answer in {seconds:.0f} seconds.", "try again later.") from None
        if error := self.error:
            cause, _, fix = error.partition("\nFix: ")
            raise PevoError(cause, fix or "try again.")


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
        """How the latest ship from this page stands: `running`, `cancelled`, `refused` or `done`."""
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
        done = {"headline": result.first_line(), "merge": result.command(), "lines": result.lines()}
        return {"experiment": name, "stage": "done", **done}


def change_search(study: Study, search: dict[str, Any]) -> str:
    """Save settings in pevo.toml, pass them to a run under way, and say which of those happened."""
    if others := sorted(search.keys() - STEERABLE):
        raise PevoError(f"The dashboard does not set {listing(others)}.", "use pevo config set.")
    checked = load_config(study.repo.root, study.name, search).search.model_dump(include={*search})
    if "backend" in checked:
        _require_working(study, checked["backend"])
    write_study(study.repo.root, study.name, {"search": checked}, make_current=False)
    if steer(study, checked):
        return "Saved in pevo.toml. The run takes it up from its next experiment."
    return "Saved in pevo.toml, for the next run."


def _require_working(study: Study, backend: str) -> None:
    """Run one short command on a backend, as `pevo provider check` does."""
    if parse_spec(backend)[0] not in (*BACKENDS.paths, "block") or mask(backend) != backend:
        raise PevoError(
            f"{one_line(mask(backend), 80)!r} names no backend, or holds a secret.",
            f"start with one of {listing([*BACKENDS.paths, 'block'], 20)}.",
        )
    if backend != "worktree":
        Command(study, "provider", "check", backend).wait(_CHECK_SECONDS)
