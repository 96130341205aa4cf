"""The checks on a would-be win. Each takes a `StageContext` and yields findings, or raises a `Failure`.

To add one, write its file and list it in `CHECKS`. A finding in the state `HELD` holds the win.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from prefect_evo.checks import cache, guards, prices, proof, reliability, seeds, signs, tasks, writes
from prefect_evo.errors import Failure
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.values import StageResult
from prefect_evo.findings import Finding, State

CHECKS: dict[str, Callable[[StageContext], Iterable[Finding]]] = {
    "proof": proof.check,
    "seeds": seeds.check,
    "tasks": tasks.check,
    "reliability": reliability.check,
    "prices": prices.check,
    "signs": signs.check,
    "writes": writes.check,
    "guards": guards.check,
    "cache": cache.check,  # The last, since the owner may accept what it rejects.
}


def checks(context: StageContext) -> StageResult:
    """The stage that runs them all, or up to the first that rejects the edit."""
    findings: list[Finding] = []
    for name, check in CHECKS.items():
        if name in context.request.waived:
            continue
        try:
            findings += check(context)
        except Failure as failure:
            findings.append(context.finding(name, State.FAILED, failure.reason))
            return replace(StageResult.of(failure), findings=findings)
    return StageResult(findings=findings)
