"""Ultracode and parallel subagents from Python, with the signatures of `evi.sdk`."""

from prefect_evo.core.errors import PevoError
from prefect_evo.core.ultracode.pipeline import fan_out
from prefect_evo.core.ultracode.records import UltraConfig, UltraResult, UltraStage
from prefect_evo.sdk._agent import build_agent, run_subagents_parallel
from prefect_evo.sdk._ultracode import make_runner, run_ultracode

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
