import contextlib
import logging
import os
from typing import Any

from prefect.task_runners import TaskRunner
from pydantic import Field

from prefect_evo.blocks.backends.base import needing
from prefect_evo.blocks.backends.cluster import ClusterBackend


class RayBackend(ClusterBackend):
    """A Ray cluster that you run. Its nodes need prefect-evo and git, and no disk in common."""

    _block_type_name = "Pevo Ray Backend"

    address: str = Field(min_length=1, description="As for ray.init.", examples=["ray://head:10001", "auto"])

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
