"""The uses of Prefect's private parts, which an upgrade may break. Each says why no public way will do.

Those in Prefect's server are in `service/database.py`, since only a server should pay for their import.
"""

import contextlib
import logging
from collections.abc import Container, Iterator
from typing import Any, NoReturn, ParamSpec, TypeVar
from uuid import UUID

from prefect import Flow, Task
from prefect.blocks.core import Block
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext, TagsContext, TaskRunContext
from prefect.events.worker import EventsWorker
from prefect.exceptions import Abort
from prefect.transactions import Transaction
from prefect.utilities.annotations import opaque

from prefect_evo.errors import Interrupted
from prefect_evo.hooks.secrets import mask_json

P = ParamSpec("P")
R = TypeVar("R")


class MaskedFlow(Flow[P, R]):
    """No hook runs before a flow's parameters go to the server, and they may hold secrets."""

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return dict(mask_json(super().serialize_parameters(parameters)))


class Step(Task[P, R]):
    """A task that stands alone, and whose caller gets the error of a state that it returns.

    Inside the caller's transaction, a failed gate would mark the steps before it as rolled back.
    No option of a task leaves that transaction.
    """

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        token = Transaction.__var__.set(None)  # type: ignore[arg-type]
        try:
            result = super().__call__(*map(opaque, args), **_opaque(kwargs))
        finally:
            Transaction.__var__.reset(token)
        if not isinstance(result, State) or kwargs.get("return_state"):
            return result
        if result.is_cancelled():
            raise Interrupted
        return result.result()

    def submit(self, *args: Any, **kwargs: Any) -> Any:
        return super().submit(*map(opaque, args), **_opaque(kwargs))


def _opaque(named: dict[str, Any]) -> dict[str, Any]:
    """Prefect would search inside each argument for futures, which takes longer than most steps."""
    return {key: one if key in ("return_state", "wait_for") else opaque(one) for key, one in named.items()}


def hide_final_states(task_names: Container[str]) -> None:
    """Drop the log line that gives these tasks' final states. Only its wording tells it from others."""

    def is_shown(record: logging.LogRecord) -> bool:
        is_ours = getattr(record, "task_name", "") in task_names
        return not (is_ours and str(record.msg).startswith("Finished in state"))

    logging.getLogger("prefect.task_runs").addFilter(is_shown)


def silence_console() -> None:
    """Prefect's settings for logging are read on import, and its inner logger has a handler of its own."""
    for logger in (None, "prefect._internal"):
        logging.getLogger(logger).handlers = [logging.NullHandler()]


def rename_flow_run(name: str) -> None:
    """Logs and events take the name from the engine's copy of the run, which never asks the server."""
    if (context := FlowRunContext.get()) and context.flow_run:
        context.flow_run.name = name


def rename_task_run(name: str) -> None:
    """A task run reaches the server as events from the engine's copy, which would undo a renaming there."""
    if context := TaskRunContext.get():
        context.task_run.name = name


def untagged() -> TagsContext:
    """Keep the flow's tags from its tasks, as `tags` cannot. A tagged task needs a slot from the server."""
    return TagsContext(current_tags=set())


@contextlib.contextmanager
def without_task_parameters() -> Iterator[None]:
    """A task runner sends the calling task's parameters to the node, and those hold the store."""
    caller = TaskRunContext.get()
    with caller.model_copy(update={"parameters": {}}) if caller else contextlib.nullcontext():
        yield


def leave_flow_run(reason: str) -> NoReturn:
    """End a flow run's process, and leave the run in its state. Any other exception would end the run."""
    raise Abort(reason)


def deliver_events(seconds: float) -> None:
    """Prefect flushes its events only at exit, when a temporary server is gone."""
    EventsWorker.drain_all(timeout=seconds, at_exit=False)


def schema_id(kind: type[Block]) -> UUID | None:
    """The id of a registered block's schema. The server can only say which schema is the newest."""
    return kind._block_schema_id


@contextlib.contextmanager
def without_suspension() -> Iterator[None]:
    """The engine would leave the flow at its next task. No option of a flow turns that off."""
    context = FlowRunContext.get()
    assert context
    request = context.flow_run_suspension_request
    request.raise_if_requested = lambda: None  # type: ignore[method-assign]
    try:
        yield
    finally:
        request.mark_requested(None)  # type: ignore[arg-type]
        del request.raise_if_requested
