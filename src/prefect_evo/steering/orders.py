"""Orders travel through the store, so they reach a run however it was started, with or without a server."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from prefect_evo.errors import Aborted, Interrupted, PevoError
from prefect_evo.outcome import Status
from prefect_evo.process.supervisor import current_supervisor, supervised
from prefect_evo.process.threads import repeating
from prefect_evo.study.records import Experiment, Order, Run
from prefect_evo.study.store import Study

STEERABLE = ("strategy", "k", "epsilon", "temperature", "parallel", "backend")
"""The keys of `[search]` that a run takes up while it lasts."""
POLL_SECONDS = 0.3


@dataclass
class Orders:
    paused: bool = False
    stop: bool = False
    search: dict[str, Any] = field(default_factory=dict)


def standing_orders(study: Study, run: int) -> Orders:
    orders = Orders()
    for order in study.all(Order, run=run):
        if order.kind in ("pause", "resume"):
            orders.paused = order.kind == "pause"
        orders.stop |= order.kind == "stop"
        orders.search |= order.settings
    if orders.stop:
        orders.paused = False
    return orders


def steer(study: Study, search: Mapping[str, Any]) -> bool:
    """Whether a run under way takes up any of these settings."""
    run, settings = study.live_run(), {key: value for key, value in search.items() if key in STEERABLE}
    if run and settings:
        study.add(Order("search", run.number, settings=settings))
    return bool(run and settings)


def require_live_run(study: Study) -> Run:
    if run := study.live_run():
        return run
    raise PevoError(f"No run of study {study.name!r} is under way.", "start one with pevo optimize.")


def abort_experiment(study: Study, name: str) -> None:
    """Have the run under way end one of its experiments at once."""
    require_live_run(study)
    experiment = study.find(name)
    if experiment.status is not Status.RUNNING or experiment.run is None:
        raise PevoError(f"The run is not at work on {experiment.id}.", "choose one that it is at work on.")
    study.add(Order("abort", experiment=experiment.id))


def abortable_run(study: Study, run: int) -> contextlib.AbstractContextManager[None]:
    """Let an abort that names the run stop the block, as Ctrl-C does."""
    return stopped_when(lambda: study.last(Order, kind="abort", run=run))


@contextlib.contextmanager
def abortable(study: Study, experiment: Experiment) -> Iterator[None]:
    """Let `pevo abort` stop the block.

    Raises `Aborted`, once all that it started has ended, if `pevo abort` names this experiment.
    """
    outer = current_supervisor()
    try:
        with stopped_when(lambda: study.last(Order, kind="abort", experiment=experiment.id)):
            yield
    except Interrupted:
        outer.raise_if_stopped()
        raise Aborted from None


@contextlib.contextmanager
def stopped_when(ordered: Callable[[], object]) -> Iterator[None]:
    """Run the block under a supervisor of its own, which stops once `ordered` says so."""
    with supervised() as supervisor:

        def obey() -> None:
            if ordered():
                supervisor.stop()

        with repeating(POLL_SECONDS, obey):
            yield
