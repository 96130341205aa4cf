"""Agents, backends and providers as Prefect blocks: saved settings, with a `build` method."""

from prefect_evo.blocks.agents import CommandAgent, HostAgent, ModelAgent, TunerAgent
from prefect_evo.blocks.backends import (
    AwsProvider,
    AzureProvider,
    DaskBackend,
    DaytonaProvider,
    E2bProvider,
    ManualProvider,
    ModalProvider,
    PoolBackend,
    RayBackend,
    SshProvider,
    WorktreeBackend,
)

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
