"""How a flow run ends if it cannot do its work: failed with a message, queued, or without its server."""

import functools
import os
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn, ParamSpec, TypeVar

from prefect import get_client
from prefect.client.schemas.objects import FlowRun, State
from prefect.context import FlowRunContext
from prefect.exceptions import Abort
from prefect.states import Failed, Scheduled

from prefect_evo.errors import PevoError, StudyBusy

P = ParamSpec("P")
R = TypeVar("R")

_LONGEST_QUEUE_PAUSE = 300
_EXIT_SECONDS = 15


def with_plain_endings(fn: Callable[P, R]) -> Callable[P, Any]:
    """An error that the user can mend fails the run without a traceback. A deployment's run may be queued."""

    @functools.wraps(fn)
    def run(*args: P.args, **kwargs: P.kwargs) -> Any:
        context = FlowRunContext.get()
        deployed = (
            context.flow_run if context and context.flow_run and context.flow_run.deployment_id else None
        )
        try:
            return fn(*args, **kwargs)
        except PevoError as error:
            if deployed and isinstance(error, StudyBusy):
                _queue(deployed, error)
            return Failed(message=str(error), data=error)
        finally:
            if deployed:
                threading.Thread(target=_exit_if_alone, daemon=True).start()

    return run


def _queue(run: FlowRun, busy: StudyBusy) -> NoReturn:
    """The run goes back to the server, so it holds no process while it waits, and outlasts a restart."""
    when = datetime.now(UTC) + timedelta(seconds=min(5 * 2 ** min(run.run_count, 10), _LONGEST_QUEUE_PAUSE))
    state: State[Any] = Scheduled(
        name="Queued", scheduled_time=when, message=f"{busy.cause} This run starts after it."
    )
    with get_client(sync_client=True) as client:
        client.set_flow_run_state(run.id, state)
    raise Abort(state.message)


def _exit_if_alone() -> None:
    """End the process if its server is gone. On exit, Prefect would retry each of its events for seconds."""
    while True:
        time.sleep(_EXIT_SECONDS)
        with get_client(sync_client=True) as client:
            if client.api_healthcheck():
                os._exit(1)
