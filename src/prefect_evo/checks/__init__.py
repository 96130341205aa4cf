"""The checks on a would-be win. Each takes a `StageContext` and yields findings, or raises a `Failure`.

To add one, write its file and list it in `CHECKS`. A finding in the state `HELD` holds the win, and one
in the state `FAILED` rejects it once all have run, since the owner or the verifier may excuse that.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from prefect_evo.checks import (
    api,
    behaviour,
    gain,
    guards,
    prices,
    probe_strength,
    proof,
    reliability,
    seeds,
    size,
    slowdowns,
    success,
    tasks,
    tolerance,
    workloads,
    writes,
)
from prefect_evo.errors import Failure
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.showing import at_work_on
from prefect_evo.evaluation.values import StageResult
from prefect_evo.findings import Finding, State
from prefect_evo.replay.players import CannotPlay

CHECKS: dict[str, Callable[[StageContext], Iterable[Finding]]] = {
    "proof": proof.check,
    "seeds": seeds.check,
    "tasks": tasks.check,
    "reliability": reliability.check,
    "success": success.check,
    "tolerance": tolerance.check,
    "prices": prices.check,
    "size": size.check,
    "writes": writes.check,
    "guards": guards.check,
    "behaviour": behaviour.check,
    "api": api.check,
    "gain": gain.check,
    "slowdowns": slowdowns.check,  # After `behaviour`, which finds the calls that reach the change.
    "workloads": workloads.check,
    "probe-strength": probe_strength.check,  # The last, since it breaks the code.
}


def checks(context: StageContext) -> StageResult:
    """The stage that runs them all, or up to the first that raises."""
    return _run(context, CHECKS)


def challenge(context: StageContext) -> StageResult:
    """The stage that tries the scripts with which a verifier challenges a win."""
    return _run(context, {"behaviour": behaviour.check_seeds, "workloads": workloads.check})


def _run(context: StageContext, named: dict[str, Callable[[StageContext], Iterable[Finding]]]) -> StageResult:
    findings: list[Finding] = []
    for name, check in named.items():
        if name in context.request.waived:
            continue
        try:
            with at_work_on(name, context.request, context.log):
                findings.extend(check(context))
        except CannotPlay as problem:
            findings.append(
                context.finding(name, State.NOT_RUN, f"its calls could not be replayed: {problem}")
            )
        except Failure as failure:
            findings.append(context.finding(name, State.FAILED, failure.reason))
            return replace(StageResult.of(failure), findings=findings)
    return replace(StageResult.against([*context.evaluation.findings, *findings]), findings=findings)
