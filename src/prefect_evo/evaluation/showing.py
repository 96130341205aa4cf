"""Showing which stage an evaluation is at."""

import contextlib
from collections.abc import Iterator

from prefect_evo.evaluation.commands import RunLog
from prefect_evo.evaluation.values import EvaluationRequest
from prefect_evo.progress import progress


@contextlib.contextmanager
def at_work_on(step: str, request: EvaluationRequest, log: RunLog) -> Iterator[None]:
    """Around one stage or check. The log grows with each run that it makes."""
    progress.debug(f"{request.candidate.id}: {step}, after {len(log.measurements)} runs")
    yield
