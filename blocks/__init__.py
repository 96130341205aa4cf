"""Agents, backends and providers, as Prefect blocks. Prefect's server imports this, so SDKs load on use."""

from prefect_evo.blocks.agents.command import CommandAgent
from prefect_evo.blocks.agents.host import HostAgent
from prefect_evo.blocks.agents.model import ModelAgent
from prefect_evo.blocks.agents.tuner import TunerAgent
from prefect_evo.blocks.backends.dask import DaskBackend
from prefect_evo.blocks.backends.pool import PoolBackend
from prefect_evo.blocks.backends.ray import RayBackend
from prefect_evo.blocks.backends.worktree import WorktreeBackend
from prefect_evo.blocks.providers.aws import AwsProvider
from prefect_evo.blocks.providers.azure import AzureProvider
from prefect_evo.blocks.providers.daytona import DaytonaProvider
from prefect_evo.blocks.providers.e2b import E2bProvider
from prefect_evo.blocks.providers.manual import ManualProvider
from prefect_evo.blocks.providers.modal import ModalProvider
from prefect_evo.blocks.providers.ssh import SshProvider

__all__ = [
    "AwsProvider",
    "AzureProvider",
    "CommandAgent",
    "DaskBackend",
    "DaytonaProvider",
    "E2bProvider",
    "HostAgent",
    "ManualProvider",
    "ModalProvider",
    "ModelAgent",
    "PoolBackend",
    "RayBackend",
    "SshProvider",
    "TunerAgent",
    "WorktreeBackend",
]
