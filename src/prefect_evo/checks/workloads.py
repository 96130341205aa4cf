"""Workloads that models have written: scripts that time realistic uses, in any language."""

import re
from collections.abc import Iterator, Sequence

from prefect_evo.checks.gain import speed, surviving_ratio
from prefect_evo.errors import Failure
from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.probe import run_probe
from prefect_evo.evaluation.values import Probe, StageResult
from prefect_evo.findings import Finding, State
from prefect_evo.outcome import Outcome
from prefect_evo.replay.players import Cost
from prefect_evo.replay.races import Race, run_races
from prefect_evo.text import listing, one_line

WORKLOADS = "workloads"
_LIKE_THE_BENCHMARK = "fresh"
_SLOWER, _LONGEST_SECONDS, _MOST_CASES = 1.12, 15, 12
_SECONDS = 15
_CASE = re.compile(r"(.{1,100}):\s*(\d{1,9}(?:\.\d+)?(?:e-?\d{1,2})?)\s*s?\s*", re.IGNORECASE)
_FIX = f"print one line `NAME: SECONDS` for each case, exit with 0, and end within {_LONGEST_SECONDS} s."


def check(context: StageContext) -> Iterator[Finding]:
    for probe in (one for one in context.request.probes if one.is_workload):
        try:
            cases = _times(context.parent, probe, 0, [])
        except Failure:
            yield context.finding(WORKLOADS, State.NOT_RUN, f"{probe.name} does not run on its parent")
        else:
            yield _judge(context, probe, [*cases])


def try_workload(context: StageContext) -> StageResult:
    """The stage that sees whether a new one runs on the baseline."""
    for probe in context.request.probes:
        _times(context.candidate, probe, 0, [])
    return StageResult()


def _judge(context: StageContext, probe: Probe, cases: Sequence[str]) -> Finding:
    surviving = surviving_ratio(context) or _SLOWER
    names = {Race(None, surviving if name == _LIKE_THE_BENCHMARK else _SLOWER): name for name in cases}

    spent: list[float] = []

    def draw(pending: Sequence[Race]) -> Iterator[tuple[Cost, Cost]]:
        seed, sides = context.rng.randrange(2**31), context.rng.sample([context.candidate, context.parent], 2)
        times = {side.revision.id: _times(side, probe, seed, spent) for side in sides}
        for race in pending:
            ours, theirs = (
                times[side.revision.id].get(names[race]) for side in (context.candidate, context.parent)
            )
            yield _cost(ours), _cost(theirs)

    try:
        run_races([*names], draw, lambda: sum(spent) - _SECONDS)
    except Failure as failure:
        return context.finding(WORKLOADS, State.HELD, f"{failure.reason}, though it ran on the parent")
    timed = sorted((race for race in names if race.pairs), key=lambda race: not race.is_lost)
    figures = listing((f"{speed(race.ratio)} for `{one_line(names[race], 60)}`" for race in timed), 6)
    if any(race.is_lost for race in timed):
        return context.finding(
            WORKLOADS, State.HELD, f"its gain does not hold in {probe.name}: it is {figures}"
        )
    return context.finding(WORKLOADS, State.PASSED, f"in {probe.name} it is {figures}")


def _cost(seconds: float | None) -> Cost:
    return Cost(cpu=seconds, wall=seconds) if seconds else Cost(stopped="crash")


def _times(side: CommandRunner, probe: Probe, seed: int, spent: list[float]) -> dict[str, float]:
    finished, lines = run_probe(side, probe, seed, alone=True)
    spent.append(finished.seconds)
    found = [case for line in lines if (case := _CASE.fullmatch(line)) and float(case[2])]
    is_slow = finished.seconds > _LONGEST_SECONDS
    if problem := finished.problem or (is_slow and "took too long") or (not found and "printed no time"):
        raise Failure(Outcome.BENCHMARK_FAILED, f"{probe.name} {problem}", finished.output, fix=_FIX)
    return {case[1].strip(): float(case[2]) for case in found[:_MOST_CASES]}
