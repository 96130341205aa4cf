"""Measuring through one of Prefect's task runners. The cluster's own scheduler places the work."""

import contextlib
import pickle
import uuid
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import cloudpickle
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext
from prefect.task_runners import TaskRunner

from prefect_evo.blocks.backends.base import Backend, Engagement
from prefect_evo.core.errors import MachineLost, PevoError
from prefect_evo.core.machines import cargo
from prefect_evo.core.machines.base import TRIES, Errand, Machine, Machines, T
from prefect_evo.core.machines.parcel import Parcel, Reply
from prefect_evo.core.process.supervisor import current_supervisor
from prefect_evo.core.progress import progress
from prefect_evo.core.text import one_line


@task(name="on a node", cache_policy=NO_CACHE, persist_result=False)
def on_a_node(parcel: bytes) -> bytes:
    """In bytes, so that Prefect does not search them for futures."""
    return pickle.dumps(pickle.loads(parcel).open())


class ClusterBackend(Backend):
    @contextlib.contextmanager
    def start(self, engagement: Engagement) -> Iterator[Machines]:
        with contextlib.ExitStack() as stack:
            try:
                runner = self.connect(stack)
            except PevoError:
                raise
            except Exception as error:  # noqa: BLE001 - each client has its own.
                raise PevoError(
                    f"The cluster cannot be reached: {one_line(str(error), 300)}",
                    "correct its address and token, and see that it runs the same versions as this machine.",
                ) from None
            yield _Cluster(runner, self.cancel)

    @abstractmethod
    def connect(self, stack: contextlib.ExitStack) -> TaskRunner[Any]: ...

    @abstractmethod
    def cancel(self, future: Any) -> None: ...


class _Cluster(Machines):
    remote = True

    def __init__(self, runner: TaskRunner[Any], cancel: Callable[[Any], None]) -> None:
        self._runner, self._cancel = runner, cancel
        self._run = uuid.uuid4().hex
        self._anchor = ""

    def run(self, errand: Errand, work: Callable[[Machine], T]) -> T:
        self._anchor = anchor = self._anchor or errand.commits[0]
        whole, losses = False, 0
        while True:
            reply = self._send(Parcel(errand, work, self._run, anchor, whole=whole))
            cargo.lay_out(reply.logs, errand.logs)
            if reply.lacks_base:
                whole = True
            elif isinstance(reply.error, MachineLost) and (losses := losses + 1) < TRIES:
                progress.warning(f"Trying again. {reply.error.cause}")
            elif reply.error:
                raise reply.error
            else:
                value: T = reply.value
                return value

    def _send(self, parcel: Parcel) -> Reply:
        # Prefect sends the calling task's parameters along, and those hold the store.
        caller = TaskRunContext.get()
        with caller.model_copy(update={"parameters": {}}) if caller else contextlib.nullcontext():
            future = self._runner.submit(on_a_node, {"parcel": cloudpickle.dumps(parcel)})
        while True:
            if current_supervisor().stopped.is_set():
                self._cancel(future.wrapped_future)
                current_supervisor().raise_if_stopped()
            try:
                reply: Reply = pickle.loads(future.result(timeout=0.5))
                return reply
            except TimeoutError:
                continue
            except Exception as error:  # noqa: BLE001 - each scheduler has its own words for a dead worker.
                cause = f"The cluster could not run it: {one_line(str(error)[-300:]) or type(error).__name__}"
                fix = "see that each node has git and this prefect-evo, and can reach the Prefect server."
                return Reply(error=MachineLost(cause, fix))
