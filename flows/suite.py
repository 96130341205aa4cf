"""A suite: each problem, with each setting and each seed, as a study of its own."""

import contextlib
import contextvars
import logging
import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from prefect.client.schemas.objects import State
from prefect.states import Cancelled

from prefect_evo.config.load import load_config
from prefect_evo.errors import Interrupted, PevoError, StudyBusy
from prefect_evo.flows._display import name_run
from prefect_evo.flows._runtime import at_work, folder_of, masked_flow
from prefect_evo.flows.optimize import optimize
from prefect_evo.flows.plain import plain
from prefect_evo.hooks.secrets import mask
from prefect_evo.outcome import Outcome
from prefect_evo.process.fan_out import fan_out
from prefect_evo.process.locks import try_lock
from prefect_evo.process.supervisor import current_supervisor
from prefect_evo.process.threads import repeating
from prefect_evo.progress import progress
from prefect_evo.search.stopping import ASKED
from prefect_evo.study.records import Experiment, Kind
from prefect_evo.suites.budget import what_is_left
from prefect_evo.suites.clones import Standing, Start, open_study, prepare, require_same_setting, start_of
from prefect_evo.suites.file import Entry, Setting, Suite, load_suite
from prefect_evo.suites.results import StudiesFailed, results_of
from prefect_evo.suites.showing import write_page
from prefect_evo.text import listing

_CLOCK_SECONDS = 5
"""How much of its time a study that is killed gets back at most."""
_study = contextvars.ContextVar("study", default="")


def _with_study(record: logging.LogRecord) -> bool:
    """Studies run side by side, and have the same ids."""
    if name := _study.get():
        record.msg, record.args = f"{name}: {record.getMessage()}", None
    return True


progress.addFilter(_with_study)


@masked_flow(name="suite")
def suite(file: str) -> dict[str, Any] | State[Any]:
    """Run the studies of a suite that have not ended, and return what `pevo suite --json` shows.

    Args:
        file: The absolute path of the suite's TOML file, on the machine that runs the flow.
    """
    loaded = load_suite(folder_of(file))
    name_run(f"suite {loaded.path.stem}")
    with try_lock(loaded.folder / "suite.lock") as alone, at_work():
        if not alone:
            raise StudyBusy(f"The suite {loaded.path.name} is already running.", "wait for it to end.")
        try:
            _run_missing(loaded)
        except (Interrupted, KeyboardInterrupt):
            return Cancelled(message="Interrupted. What had finished is stored, and the next run carries on.")
    results = results_of(loaded)
    write_page(results)
    if failed := [one.study for one in results.studies if one.state == "failed"]:
        fix = "mend what each one reports, and run the suite again. It runs only what is missing."
        raise StudiesFailed(f"Of {len(results.studies)} studies, these failed: {listing(failed, 20)}.", fix)
    return asdict(results)


def _run_missing(loaded: Suite) -> None:
    entries = loaded.entries
    for entry in entries:
        require_same_setting(loaded, entry)
    due = [one for one in entries if Standing.of(one).finished_with != loaded.settings[one.setting].budget]
    starts = {name: start_of(loaded, name) for name in dict.fromkeys(one.problem for one in due)}
    progress.info(
        f"{len(due)} of {len(entries)} studies to run, {loaded.at_once} at once, in {loaded.folder}."
    )

    def run(entry: Entry) -> None:
        _run_study(entry, starts[entry.problem], loaded.settings[entry.setting])

    fan_out(run, due, loaded.at_once)


def _run_study(entry: Entry, start: Start, setting: Setting) -> None:
    """Run it with what is left of its budget, and write down how it ended. Its failure stops no other."""
    current_supervisor().raise_if_stopped()
    _study.set(entry.name)
    try:
        standing = prepare(entry, start, setting)
        with open_study(entry) as study:
            left = what_is_left(study, load_config(entry.root).search, standing.seconds)
        with _timed(entry, standing):
            if setting.plain_agents:
                options = {"agents": setting.plain_agents, "time_limit": left["time_limit"]}
                state = plain(str(entry.root), **options, return_state=True)
            else:
                state = optimize(str(entry.root), **left, return_state=True)
        current_supervisor().raise_if_stopped()
        summary: Any = None if state.is_cancelled() else state.result()
        if not summary or summary["run"]["stop"] == ASKED.rule:
            progress.warning("It was stopped. The next run of the suite carries on with it.")
            return
        _require_working_agent(entry)
        standing.finished_with = setting.budget
        progress.info(f"It has ended, because {summary['run']['stop_reason']}.")
    except Interrupted:
        raise
    except Exception as error:  # noqa: BLE001 - whatever it was, the other studies go on.
        standing = Standing.of(entry)
        standing.error = mask(str(error) if isinstance(error, PevoError) else repr(error))
        progress.warning(f"It failed. {standing.error}")
    standing.save(entry)


def _require_working_agent(entry: Entry) -> None:
    """Otherwise the baseline would pass for what its setting can reach."""
    with open_study(entry) as study:
        turns = [one for one in study.all(Experiment, kind=Kind.EDIT) if one.finished_at]
    if turns and all(one.outcome is Outcome.AGENT_FAILED for one in turns):
        fix = f"see that it is installed and logged in; pevo logs {turns[-1].id} shows its output."
        raise PevoError(f"Its agent failed each time: {turns[-1].reason}", fix)


@contextlib.contextmanager
def _timed(entry: Entry, standing: Standing) -> Iterator[None]:
    started = time.monotonic() - standing.seconds

    def write_down() -> None:
        standing.seconds = time.monotonic() - started
        standing.save(entry)

    try:
        with repeating(_CLOCK_SECONDS, write_down):
            yield
    finally:
        write_down()
