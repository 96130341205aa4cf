import contextlib
from typing import Any, cast

from prefect.task_runners import TaskRunner
from pydantic import Field

from prefect_evo.blocks.backends.base import needing
from prefect_evo.blocks.backends.cluster import ClusterBackend


class DaskBackend(ClusterBackend):
    """A Dask cluster that you run. Its workers need prefect-evo and git, and no disk in common."""

    _block_type_name = "Pevo Dask Backend"

    address: str = Field(min_length=1, description="The scheduler's.", examples=["tcp://scheduler:8786"])

    def connect(self, stack: contextlib.ExitStack) -> TaskRunner[Any]:
        with needing("dask"):
            from prefect_dask import DaskTaskRunner

        runner: Any = stack.enter_context(DaskTaskRunner(address=self.address, client_kwargs={"timeout": 15}))
        runner.client.scheduler_info()  # It connects on first use, which must not be in several threads.
        return cast("TaskRunner[Any]", runner)

    def cancel(self, future: Any) -> None:
        future.cancel()
