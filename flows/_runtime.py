"""What our flows share: masked parameters, the run's log, the Cancel button and clean-up hooks."""

import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import httpx
from prefect import Flow, get_client
from prefect.client.schemas.objects import FlowRun, State
from prefect.context import TagsContext
from prefect.exceptions import ObjectNotFound
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run
from prefect.states import Running

from prefect_evo.backends.start import sweep_sandboxes
from prefect_evo.errors import PevoError
from prefect_evo.flows._endings import with_plain_endings
from prefect_evo.hooks.secrets import mask_json
from prefect_evo.process.supervisor import current_supervisor
from prefect_evo.progress import progress
from prefect_evo.repo.project import find_repo

P = ParamSpec("P")
R = TypeVar("R")

_POLL_SECONDS = 2

_to_ui = APILogHandler()
_to_ui.addFilter(lambda record: flow_run.id is not None)
progress.addHandler(_to_ui)


class _MaskedFlow(Flow[P, R]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return dict(mask_json(super().serialize_parameters(parameters)))


def masked_flow(**options: Any) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """Like Prefect's `flow`, but the parameters reach the server with secrets masked."""
    return lambda fn: _MaskedFlow(with_plain_endings(fn), **options)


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
    """Keep the flow's tags from its tasks. A tagged task asks the server for a slot, and fails without it."""
    return TagsContext(current_tags=set())


def folder_of(repo: str) -> Path:
    """A path as it is typed into the UI's form."""
    return Path(repo.strip("\r\n")).expanduser()


def _destroy_sandboxes(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """Destroy a stopped run's sandboxes. If its process was killed, this runs in its runner or worker."""
    with contextlib.suppress(PevoError):
        sweep_sandboxes(find_repo(folder_of(flow_run.parameters["repo"])))


CLEANUP_HOOKS: dict[str, Any] = {"on_crashed": [_destroy_sandboxes], "on_cancellation": [_destroy_sandboxes]}
