"""Where a flow run meets the server: its parameters, its log and the Cancel button."""

import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import httpx
from prefect import Flow, get_client
from prefect.context import TagsContext
from prefect.exceptions import ObjectNotFound
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run
from prefect.states import Running

from prefect_evo.core.process.supervisor import current_supervisor
from prefect_evo.core.progress import progress
from prefect_evo.hooks.secrets import mask_json

P = ParamSpec("P")
R = TypeVar("R")

_POLL_SECONDS = 2

_to_ui = APILogHandler()
_to_ui.addFilter(lambda record: flow_run.id is not None)
progress.addHandler(_to_ui)


class _DiscreetFlow(Flow[P, R]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return dict(mask_json(super().serialize_parameters(parameters)))


def discreet_flow(**options: Any) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """Like Prefect's `flow`, but the parameters reach the server with secrets masked."""
    return lambda fn: _DiscreetFlow(fn, **options)


@contextlib.contextmanager
def obeying_cancel() -> Iterator[None]:
    """Stop the supervisor when the run is cancelled. Prefect itself signals only runs that it started."""
    supervisor, run_id, done = current_supervisor(), flow_run.id, threading.Event()

    def watch() -> None:
        with get_client(sync_client=True) as client:
            while not done.wait(_POLL_SECONDS):
                with contextlib.suppress(httpx.HTTPError, ObjectNotFound):  # The work outlasts the server.
                    state = client.read_flow_run(run_id).state
                    if state and (state.is_cancelling() or state.is_cancelled()):
                        supervisor.stop()
                    elif state and state.is_crashed() and not done.is_set():  # Its heartbeats were only late.
                        client.set_flow_run_state(run_id, Running(), force=True)

    threading.Thread(target=contextvars.copy_context().run, args=(watch,), daemon=True).start()
    try:
        yield
    finally:
        done.set()


def untagged() -> TagsContext:
    """A task that inherits a tag asks the server for a slot each time, and fails if the server is gone."""
    return TagsContext(current_tags=set())


def folder_of(repo: str) -> Path:
    """A path as it is typed into the UI's form."""
    return Path(repo.strip("\r\n")).expanduser()
