"""What a run shows in Prefect: its name, its events and, kept up to date, its artifacts."""

import contextlib
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any
from uuid import UUID

import httpx
from prefect import get_client, get_run_logger
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.objects import State
from prefect.events import emit_event
from prefect.exceptions import ObjectNotFound, TerminationSignal
from prefect.runtime import flow_run
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, get_current_settings, temporary_settings
from prefect.states import Completed, Crashed

from prefect_evo.errors import Interrupted
from prefect_evo.flows._timekeeping import store_time, timekeeping
from prefect_evo.hooks.secrets import mask
from prefect_evo.prefect_internals import rename_flow_run, rename_task_run
from prefect_evo.process.threads import repeating
from prefect_evo.report.artifacts import artifacts_of
from prefect_evo.report.events import Event, experiment_event, finished_event, title
from prefect_evo.report.status import describe
from prefect_evo.report.summary import summarize
from prefect_evo.study.records import Experiment, Run
from prefect_evo.study.store import Study
from prefect_evo.text import one_line

REFRESH_SECONDS = 5
_STOPPED = "Stopped. What had finished is stored, and the next run carries on from there."


@contextlib.contextmanager
def publishing_progress(study: Study) -> Iterator[None]:
    """Name the flow run, and keep its time and its artifacts up to date while the block lasts."""
    run, *earlier = study.newest(Run, 2)
    name_run(f"{title(study)}, run {run.number}")
    if get_current_settings().server.ui.enabled:  # For the dashboard's links. A temporary server has no UI.
        study.change(Run, {"number": run.number}, settings={**run.settings, "url": flow_run.ui_url})
    for previous in earlier:
        _mark_crashed(previous)
    published: dict[str, tuple[UUID, object]] = {}
    shown = None

    def refresh() -> None:
        nonlocal shown
        if shown != (shown := study.counts()):
            _publish(study, published)

    with timekeeping(study, run), contextlib.ExitStack() as stack:
        with one_retry():  # Its thread keeps these settings.
            stack.enter_context(repeating(REFRESH_SECONDS, refresh))
        try:
            yield
        except (Interrupted, KeyboardInterrupt, TerminationSignal):
            get_run_logger().info(_STOPPED)
            raise
    _publish(study, published)


def name_run(name: str) -> None:
    if flow_run.id:
        rename_flow_run(name := one_line(name, 150))
        with server_if_up() as client:
            client.set_flow_run_name(flow_run.id, name)


def announce_verdict(study: Study, experiment: Experiment) -> State[Any]:
    """Emit an experiment's event, name its task run for the hypothesis, and return the final state."""
    _emit(experiment_event(study, experiment))
    if experiment.hypothesis:
        rename_task_run(f"{experiment.id} from {experiment.parent}: {one_line(experiment.hypothesis, 80)}")
    return Completed(name=experiment.status.title(), message=f"{experiment.hypothesis}: {experiment.reason}")


def announce_finish(study: Study) -> dict[str, Any]:
    store_time(study, *study.newest(Run, 1))
    summary = summarize(study)
    _emit(finished_event(study, summary))
    get_run_logger().info("%s", mask("\n".join(describe(summary))))
    return asdict(summary)


def _emit(event: Event) -> None:
    emit_event(event.name, event.resource, payload=event.payload)


@contextlib.contextmanager
def server_if_up() -> Iterator[SyncPrefectClient]:
    """A client whose errors are ignored: the work outlasts the server, and must not wait long for it."""
    ignoring_errors = contextlib.suppress(httpx.HTTPError, ObjectNotFound)
    with one_retry(), get_client(sync_client=True) as client, ignoring_errors:
        yield client


def one_retry() -> contextlib.AbstractContextManager[object]:
    """Have the client retry only once. New settings take a tenth of a second, so none is made twice."""
    if get_current_settings().client.max_retries == 1:
        return contextlib.nullcontext()
    return temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 1})


def _publish(study: Study, published: dict[str, tuple[UUID, object]]) -> None:
    with server_if_up() as client:
        for artifact in artifacts_of(study, *study.newest(Run, 1)):
            known, shown = published.get(artifact.key, (None, None))
            if not known:
                new = ArtifactCreate(**artifact._asdict(), flow_run_id=flow_run.id)
                known = client.create_artifact(new).id
            elif shown != artifact:
                change = ArtifactUpdate(data=artifact.data, description=artifact.description)
                client.update_artifact(known, change)
            published[artifact.key] = known, artifact


def _mark_crashed(run: Run) -> None:
    """Mark an earlier run as crashed if it never ended. We hold the study's lock, so it is dead."""
    if run.flow_run and not run.ended_at:
        with server_if_up() as client:
            state = client.read_flow_run(UUID(run.flow_run)).state
            if state and not state.is_final():
                client.set_flow_run_state(run.flow_run, Crashed(message="Its process died."), force=True)
