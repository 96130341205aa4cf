"""The decorator of our tasks. A `Failure` inside one becomes a failed state that is named for its outcome."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.states import Cancelled, Failed
from prefect.transactions import Transaction
from prefect.utilities.annotations import opaque

from prefect_evo.errors import Failure, Interrupted, PevoError, WorkspaceLost
from prefect_evo.hooks.secrets import mask

P = ParamSpec("P")
R = TypeVar("R")

RETRIES = 2
_PREFECTS_OWN = ("return_state", "wait_for")
_names: set[str] = set()


def _says_something(record: logging.LogRecord) -> bool:
    """Drop the line that gives a step's final state. The run's log has each verdict in our own words."""
    return getattr(record, "task_name", "") not in _names or not str(record.msg).startswith(
        "Finished in state"
    )


logging.getLogger("prefect.task_runs").addFilter(_says_something)


class _Step(Task[P, R]):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Inside the caller's transaction, a failed gate would mark the steps before it as rolled back.
        token = Transaction.__var__.set(None)  # type: ignore[arg-type]
        try:
            result = _with_opaque_arguments(super().__call__, args, kwargs)
        finally:
            Transaction.__var__.reset(token)
        if not isinstance(result, State) or kwargs.get("return_state"):
            return result
        if result.is_cancelled():
            raise Interrupted
        return result.result()

    def submit(self, *args: Any, **kwargs: Any) -> Any:
        return _with_opaque_arguments(super().submit, args, kwargs)


def _with_opaque_arguments(call: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Prefect would search inside each argument for futures, which takes longer than most steps."""
    named = {key: one if key in _PREFECTS_OWN else opaque(one) for key, one in kwargs.items()}
    return call(*map(opaque, args), **named)


def step(
    name: str, run_name: str | Callable[..., str], *, leases: bool = False
) -> Callable[[Callable[P, R]], Task[P, R]]:
    """Make a task. Prefect keeps none of its results, since the store holds them.

    One that `leases` workspaces is tried again if one of them vanishes.
    """
    _names.add(name)
    retry: dict[str, Any] = (
        {"retries": RETRIES, "retry_condition_fn": _workspace_lost} if leases else {"retries": 0}
    )

    def make(fn: Callable[P, R]) -> Task[P, R]:
        @functools.wraps(fn)
        def run(*args: P.args, **kwargs: P.kwargs) -> Any:
            try:
                return fn(*args, **kwargs)
            except Failure as failure:
                state = failure.outcome.title().replace("_", "")
                return Failed(name=state, message=mask(failure.reason), data=failure)
            except Interrupted:
                return Cancelled(message="The run was stopped. The next one carries on from here.")
            except PevoError as error:
                return Failed(message=str(error), data=error)

        return _Step(
            run, name=name, task_run_name=run_name, cache_policy=NO_CACHE, persist_result=False, **retry
        )

    return make


def _workspace_lost(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    return isinstance(state.data, WorkspaceLost)
