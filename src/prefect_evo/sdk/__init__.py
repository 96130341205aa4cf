"""Ultracode and parallel subagents from Python, with the signatures of `evi.sdk`."""

from prefect_evo.errors import PevoError
from prefect_evo.sdk._agent import build_agent, run_subagents_parallel
from prefect_evo.sdk._ultracode import make_runner, run_ultracode
from prefect_evo.ultracode.pipeline import fan_out
from prefect_evo.ultracode.records import UltraConfig, UltraResult, UltraStage

__all__ = [
    "PevoError",
    "UltraConfig",
    "UltraResult",
    "UltraStage",
    "build_agent",
    "fan_out",
    "make_runner",
    "run_subagents_parallel",
    "run_ultracode",
]
