"""What a run shows in Prefect: its name, its events and, kept up to date, its artifacts."""

import contextlib
import contextvars
import threading
from collections.abc import Iterator
from typing import Any
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.context import FlowRunContext
from prefect.events import emit_event
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, get_current_settings, temporary_settings
from prefect.states import Crashed

from prefect_evo.core.report.events import Event, experiment_event, finished_event, title
from prefect_evo.core.report.exhibits import exhibits
from prefect_evo.core.report.summary import summarize
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Run
from prefect_evo.core.store.study import Study
from prefect_evo.core.text import one_line

REFRESH_SECONDS = 5


@contextlib.contextmanager
def showing(run: LiveRun) -> Iterator[None]:
    name_run(f"{title(run.study)}, run {run.number}")
    _note_address(run)
    _bury_predecessor(run)
    emit_verdicts(run)
    changed, done, published = threading.Event(), threading.Event(), dict[str, tuple[UUID, object]]()
    run.listeners.append(lambda _: changed.set())
    changed.set()

    def refresh() -> None:
        with _impatient():
            while not done.wait(REFRESH_SECONDS):
                if changed.is_set():
                    changed.clear()
                    _publish(run, published)

    refresher = threading.Thread(target=contextvars.copy_context().run, args=(refresh,), daemon=True)
    refresher.start()
    try:
        yield
    finally:
        done.set()
        refresher.join()
    _publish(run, published)


def name_run(name: str) -> None:
    if context := FlowRunContext.get():
        assert context.flow_run
        context.flow_run.name = one_line(name, 150)
        with _server() as client:
            client.set_flow_run_name(context.flow_run.id, context.flow_run.name)


def emit_verdicts(run: LiveRun) -> None:
    run.listeners.append(lambda experiment: _emit(experiment_event(run.study, experiment)))


def announce_finish(study: Study) -> dict[str, Any]:
    summary = summarize(study)
    _emit(finished_event(study, summary))
    return summary


def _emit(event: Event) -> None:
    emit_event(event.name, event.resource, payload=event.payload)


@contextlib.contextmanager
def _server() -> Iterator[SyncPrefectClient]:
    """The work outlasts the server, so nothing here waits long for it or fails with it."""
    with (
        _impatient(),
        get_client(sync_client=True) as client,
        contextlib.suppress(httpx.HTTPError, ObjectNotFound),
    ):
        yield client


def _impatient() -> contextlib.AbstractContextManager[object]:
    """New settings take Prefect a tenth of a second, so they are not made twice."""
    if get_current_settings().client.max_retries == 1:
        return contextlib.nullcontext()
    return temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 1})


def _publish(run: LiveRun, published: dict[str, tuple[UUID, object]]) -> None:
    with _server() as client:
        for exhibit in exhibits(run):
            artifact, shown = published.get(exhibit.key, (None, None))
            if not artifact:
                artifact = client.create_artifact(
                    ArtifactCreate(**exhibit._asdict(), flow_run_id=flow_run.id)
                ).id
            elif shown != exhibit:
                client.update_artifact(
                    artifact, ArtifactUpdate(data=exhibit.data, description=exhibit.description)
                )
            published[exhibit.key] = artifact, exhibit


def _bury_predecessor(run: LiveRun) -> None:
    """This run holds the study's lock, so an earlier one that never ended is dead."""
    last = run.study.db.first(Run, "number < :number", "number DESC", number=run.number)
    if last and last.flow_run and not last.ended_at:
        with _server() as client:
            state = client.read_flow_run(UUID(last.flow_run)).state
            if state and not state.is_final():
                client.set_flow_run_state(last.flow_run, Crashed(message="Its process died."), force=True)


def _note_address(run: LiveRun) -> None:
    """For the dashboard's links. A temporary server has no UI."""
    if get_current_settings().server.ui.enabled and (stored := run.study.last_run()):
        settings = {**stored.settings, "url": flow_run.ui_url}
        run.study.db.update(Run, {"number": stored.number}, settings=settings)
