"""Report scores, traces and gate results to prefect-evo."""

from prefect_evo_sdk._backend import Backend, LocalBackend
from prefect_evo_sdk._gate import Gate
from prefect_evo_sdk._run import Run

__all__ = ["Backend", "Gate", "LocalBackend", "Run"]
