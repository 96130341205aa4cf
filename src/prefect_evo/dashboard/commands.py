"""What the page starts: a run, or the check of a new setting. Neither runs in the dashboard's process."""

import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, Literal, Protocol

from prefect_evo.coding_agents.installed import found_agent
from prefect_evo.config.load import load_config, validated
from prefect_evo.config.schema import Search, StudyConfig
from prefect_evo.config.write import write_study
from prefect_evo.errors import PevoError
from prefect_evo.hooks import locations
from prefect_evo.hooks.secrets import mask
from prefect_evo.registry import BACKENDS, parse_spec
from prefect_evo.search.epochs import resolve_epoch
from prefect_evo.search.runs import INTERRUPTED
from prefect_evo.steering.orders import STEERABLE, require_live_run, standing_orders, steer
from prefect_evo.study.records import Order
from prefect_evo.study.store import Study
from prefect_evo.text import listing, one_line, plain, tail

Activity = Literal["Idle", "Starting", "Running", "Paused", "Stopping", "Busy"]
"""A study is busy while something holds its lock with no run under way, as a run does while it cleans up."""
_CHECK_SECONDS = 240
_FORM = "this form"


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


class StartedRun(Protocol):
    """A `Command`, or a `DeployedRun`."""

    was_interrupted: bool

    @property
    def is_running(self) -> bool: ...

    @property
    def error(self) -> str | None: ...

    def interrupt(self) -> None: ...


class Launcher:
    def __init__(self, *, deployed: bool) -> None:
        """With `deployed`, runs are started through the deployment that `pevo up` serves."""
        self._deployed = deployed
        self._started: dict[Path, tuple[StartedRun, int]] = {}
        """With the number that the run will have."""
        self._lock = threading.Lock()

    def start(self, study: Study, experiments: int) -> None:
        validated(Search, {"experiments": experiments}, _FORM)
        with self._lock:
            if self._starting(study):
                raise PevoError("A run is starting already.", "wait a moment.")
            with study.locked():
                config = load_config(study.repo.root, study.name, {"experiments": experiments})
                resolve_epoch(study.repo, config, study)
            number = _runs(study) + 1
            if self._deployed:
                run = _run_deployment(study, config)
            else:
                run = Command(study, "optimize", f"--study={study.name}", f"--experiments={experiments}")
            self._started[study.folder] = run, number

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
        """Why the latest run failed, if it was started here. One that was cut short has not failed."""
        started, number = self._started.get(study.folder, (None, 0))
        if not started or started.was_interrupted:
            return None
        last = study.last_run()
        if last and last.number > number:
            return None
        if last and last.number == number and (study.is_running() or last.stop == INTERRUPTED.rule):
            return None
        return started.error

    def _starting(self, study: Study) -> StartedRun | None:
        started, number = self._started.get(study.folder, (None, 0))
        return started if started and _runs(study) < number and started.is_running else None


def _run_deployment(study: Study, config: StudyConfig) -> StartedRun:
    """Start what `pevo optimize` would. Prefect is loaded only now."""
    from prefect_evo.dashboard.deployed_run import DeployedRun

    parameters = {"repo": str(study.repo.root), "study": study.name, "experiments": config.search.experiments}
    if not (config.search.agent or config.llm.model):
        parameters["agent"] = found_agent(study.repo)
    return DeployedRun(parameters)


def _runs(study: Study) -> int:
    return last.number if (last := study.last_run()) else 0


def in_flight(study: Study) -> list[dict[str, Any]]:
    """The experiments that the run under way is at work on."""
    if not study.live_run():
        return []
    return [
        {"id": one.id, "hypothesis": one.hypothesis, "is_editing": one.phase.awaits_edit}
        for one in study.unfinished()
    ]


def change_search(study: Study, search: dict[str, Any]) -> str:
    """Save settings in pevo.toml, pass them to a run under way, and say which of those happened."""
    if others := sorted(search.keys() - STEERABLE):
        raise PevoError(f"The dashboard does not set {listing(others)}.", "use pevo config set.")
    load_config(study.repo.root, study.name)  # Nothing is added to a file that cannot be used.
    checked = validated(Search, search, _FORM).model_dump(include={*search})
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
