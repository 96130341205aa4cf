"""Trying programs on the old code, which alone can say whether an input is valid and what it costs."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from prefect_evo.replay.fresh import LEVELS, fresh
from prefect_evo.replay.players import Workload
from prefect_evo.replay.programs import Program, joined
from prefect_evo.replay.versions import Versions

_SECONDS_FOR_ALL, _SECONDS_FOR_ONE = 3, 0.4
_ERRORS_IN_A_LONG_PROGRAM = 1 / 50


class Trial(NamedTuple):
    program: Program
    errors: int
    seconds: float


def trials(versions: Versions, programs: Sequence[Program]) -> list[Trial]:
    """Each on its second run. A call for which there was no time counts as an error."""
    costs = versions.old.time([Workload(one, one, _SECONDS_FOR_ONE) for one in programs])
    found = []
    for program, cost in zip(programs, costs, strict=True):
        found.append(Trial(program, len(cost.errors) + len(program) - cost.done, cost.seconds))
    return found


def nudged(versions: Versions, salted: Sequence[tuple[Program, int]]) -> list[Program]:
    """For each program and salt, the boldest variant that the old code accepts as it does the program."""
    found: list[Program] = [program for program, _ in salted]
    pending = list(range(len(salted)))
    for level in range(LEVELS):
        if not pending:
            break
        variants = [fresh(*salted[at], level, versions.keywords) for at in pending]
        refused = []
        for at, variant, errors in zip(pending, variants, _errors(versions, variants), strict=True):
            usual = sum(bool(step.raised) for step in found[at])
            if errors <= usual + int(len(found[at]) * _ERRORS_IN_A_LONG_PROGRAM):
                found[at] = variant
            else:
                refused.append(at)
        pending = refused
    return found


def _errors(versions: Versions, programs: Sequence[Program]) -> list[int]:
    steps = joined(programs)
    (cost,) = versions.old.time([Workload(steps, limit=_SECONDS_FOR_ALL)])
    failed = {*cost.errors, *range(cost.done, len(steps))}
    ends = itertools.pairwise([0, *itertools.accumulate(map(len, programs))])
    return [len(failed.intersection(range(start, end))) for start, end in ends]


def after(warm_up: Sequence[Program], timed: Sequence[Program], limit: float) -> Workload:
    """A workload that times some programs after others."""
    steps, start = joined([*warm_up, *timed]), sum(map(len, warm_up))
    return Workload(steps[start:], steps[:start], limit)
