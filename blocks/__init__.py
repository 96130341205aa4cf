"""Agents and backends, as Prefect blocks. Prefect's server imports this, so SDKs load only on use."""

from prefect_evo.blocks.agents.command import CommandAgent
from prefect_evo.blocks.agents.host import HostAgent
from prefect_evo.blocks.agents.model import ModelAgent
from prefect_evo.blocks.agents.tuner import TunerAgent
from prefect_evo.blocks.backends.worktree import WorktreeBackend

__all__ = ["CommandAgent", "HostAgent", "ModelAgent", "TunerAgent", "WorktreeBackend"]
