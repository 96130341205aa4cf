"""The decorator of our tasks. A `Failure` inside one becomes a failed state that is named for its outcome."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.states import Cancelled, Failed

from prefect_evo.errors import Failure, Interrupted, PevoError, WorkspaceLost
from prefect_evo.hooks.secrets import mask
from prefect_evo.prefect_internals import Step, hide_final_states
from prefect_evo.timesheet import Work, counted_as, current_timesheet

P = ParamSpec("P")
R = TypeVar("R")

RETRIES = 2
_WORK = {"materialize workspace": Work.SETUP, "baseline": Work.BASELINE}
_names: set[str] = set()
hide_final_states(_names)  # The run's log has each verdict in our own words.


def step(
    name: str, run_name: str | Callable[..., str], *, leases: bool = False
) -> Callable[[Callable[P, R]], Task[P, R]]:
    """Make a task. Prefect keeps none of its results, since the store holds them.

    One that `leases` workspaces is tried again if one of them vanishes.
    """
    _names.add(name)
    options: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False, "retries": 0}
    if leases:
        options |= {"retries": RETRIES, "retry_condition_fn": _workspace_lost}

    def make(fn: Callable[P, R]) -> Task[P, R]:
        @functools.wraps(fn)
        def run(*args: P.args, **kwargs: P.kwargs) -> Any:
            try:
                with _counted(name):
                    return fn(*args, **kwargs)
            except Failure as failure:
                state = failure.outcome.title().replace("_", "")
                return Failed(name=state, message=mask(failure.reason), data=failure)
            except Interrupted:
                return Cancelled(message="The run was stopped. The next one carries on from here.")
            except PevoError as error:
                return Failed(message=str(error), data=error)

        return Step(run, name=name, task_run_name=run_name, **options)

    return make


def _counted(name: str) -> contextlib.AbstractContextManager[None]:
    if name == "experiment" and (sheet := current_timesheet.get(None)):
        return sheet.experiment()
    return counted_as(_WORK.get(name))


def _workspace_lost(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    return isinstance(state.data, WorkspaceLost)
