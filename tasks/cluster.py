"""Evaluating on Ray or Dask, through Prefect's task runners. The cluster's own scheduler places the work."""

import contextlib
import logging
import os
import pickle
import uuid
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, cast

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.task_runners import TaskRunner

from prefect_evo.errors import MachineLost, PevoError
from prefect_evo.evaluation.pipeline import Driver, run_all
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest
from prefect_evo.execution.executor import TRIES, Backend, BackendOptions, Executor, needing
from prefect_evo.execution.remote_job import RemoteJob, RemoteResult
from prefect_evo.prefect_internals import without_task_parameters
from prefect_evo.process.supervisor import current_supervisor
from prefect_evo.progress import long_step, progress
from prefect_evo.text import one_line
from prefect_evo.timesheet import Work
from prefect_evo.workspace.files import write_files

_NO_GPU = "The study has `gpus`, and no node of the cluster offers one."


@task(name="on a node", cache_policy=NO_CACHE, persist_result=False)
def on_a_node(job: bytes, driver: Driver) -> bytes:
    """Run a `RemoteJob`. It and its result are bytes, which Prefect does not search for futures."""
    return pickle.dumps(pickle.loads(job).run(driver))


@dataclass
class Cluster(Backend):
    address: str

    @contextlib.contextmanager
    def start(self, options: BackendOptions) -> Iterator[Executor]:
        with contextlib.ExitStack() as stack:
            try:
                runner = self.connect(stack)
            except PevoError:
                raise
            except Exception as error:  # noqa: BLE001 - each client has its own.
                fix = "correct its address and token, and see that it runs the same versions as this machine."
                raise PevoError(f"The cluster cannot be reached: {one_line(str(error), 300)}", fix) from None
            yield ClusterExecutor(runner, self)

    @abstractmethod
    def connect(self, stack: contextlib.ExitStack) -> TaskRunner[Any]: ...

    @abstractmethod
    def cancel(self, future: Any) -> None: ...

    @abstractmethod
    def asking_for_a_gpu(self, runner: Any) -> AbstractContextManager[Any]:
        """A block in which submitted tasks need one. Raises a `PevoError` if no node offers any."""


class ClusterExecutor(Executor):
    """A killed run cannot reattach to a measurement. On Dask, a cancelled one runs to its end."""

    remote = sends_driver = True

    def __init__(self, runner: TaskRunner[Any], cluster: Cluster) -> None:
        self._runner, self._cluster = runner, cluster
        self._run = uuid.uuid4().hex
        self._anchor = ""

    def evaluate(self, request: EvaluationRequest, driver: Driver = run_all) -> Evaluation:
        self._anchor = anchor = self._anchor or request.commits[0]
        whole, losses = False, 0
        while True:
            job, needs_gpu = RemoteJob(request, self._run, anchor, whole=whole), request.spec.config.gpus
            with self._cluster.asking_for_a_gpu(self._runner) if needs_gpu else contextlib.nullcontext():
                result = self._send(job, driver)
            write_files(result.logs, request.logs)
            if result.evaluation:
                return result.evaluation
            if not result.error:
                whole = True
            elif isinstance(result.error, MachineLost) and (losses := losses + 1) < TRIES:
                progress.warning(f"Trying again. {result.error.cause}")
            else:
                raise result.error

    @long_step("Measuring on the cluster", Work.CLUSTER)
    def _send(self, job: RemoteJob, driver: Driver) -> RemoteResult:
        with without_task_parameters():
            future = self._runner.submit(on_a_node, {"job": pickle.dumps(job), "driver": driver})
        while True:
            if current_supervisor().stopped.is_set():
                self._cluster.cancel(future.wrapped_future)
                current_supervisor().raise_if_stopped()
            try:
                result: RemoteResult = pickle.loads(future.result(timeout=0.5))
                return result
            except TimeoutError:
                continue
            except Exception as error:  # noqa: BLE001 - each scheduler has its own words for a dead worker.
                cause = f"The cluster could not run it: {one_line(str(error)[-300:]) or type(error).__name__}"
                fix = "see that each node has git and this prefect-evo, and can reach the Prefect server."
                return RemoteResult(error=MachineLost(cause, fix))


class Ray(Cluster):
    """A Ray cluster that you run. Its nodes need prefect-evo and git, and no disk in common."""

    def connect(self, stack: contextlib.ExitStack) -> TaskRunner[Any]:
        # Started by `uv run`, Ray would upload the user's whole checkout to the nodes.
        os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
        with needing("ray"):
            from prefect_ray import RayTaskRunner

        if self.address == "local":
            raise ValueError("pevo starts none itself")
        # Given as its own argument, "auto" would make the runner start a new cluster.
        options = {"address": self.address, "log_to_driver": False, "logging_level": logging.ERROR}
        runner: TaskRunner[Any] = stack.enter_context(RayTaskRunner(init_kwargs=options))
        return runner

    def cancel(self, future: Any) -> None:
        import ray

        ray.cancel(future, force=True)

    def asking_for_a_gpu(self, runner: Any) -> AbstractContextManager[Any]:
        import ray
        from prefect_ray.context import remote_options

        if not ray.cluster_resources().get("GPU"):
            raise PevoError(_NO_GPU, "start a node with --num-gpus, or drop `gpus`.")
        return cast("AbstractContextManager[Any]", remote_options(num_gpus=1))


class Dask(Cluster):
    """A Dask cluster that you run. Its workers need prefect-evo and git, and no disk in common."""

    def connect(self, stack: contextlib.ExitStack) -> TaskRunner[Any]:
        with needing("dask"):
            from prefect_dask import DaskTaskRunner

        runner: Any = stack.enter_context(DaskTaskRunner(address=self.address, client_kwargs={"timeout": 15}))
        runner.client.scheduler_info()  # It connects on first use, which must not be in several threads.
        return cast("TaskRunner[Any]", runner)

    def cancel(self, future: Any) -> None:
        future.cancel()

    def asking_for_a_gpu(self, runner: Any) -> AbstractContextManager[Any]:
        import dask

        workers = runner.client.scheduler_info(n_workers=-1)["workers"].values()
        if not any(worker["resources"].get("GPU") for worker in workers):
            raise PevoError(_NO_GPU, "start a worker with --resources GPU=1, or drop `gpus`.")
        return cast("AbstractContextManager[Any]", dask.annotate(resources={"GPU": 1}))
