"""Simulated evals and costly runs, through the rules that decide them.

python benchmarks/sampling.py [TRIALS]

An eval has 80 tasks: 36 always pass, 20 never do, and 24 are borderline and pass half of the time.
"""

import random
import sys
from collections.abc import Callable
from statistics import fmean

from prefect_evo.evaluation.acceptance import Decision
from prefect_evo.evaluation.costly import FewRunsRule
from prefect_evo.evaluation.score_model import ScoreModel
from prefect_evo.evaluation.statistics import deviation, spread_of
from prefect_evo.evaluation.task_sample import (
    decide_by_tasks,
    has_independent_tasks,
    objection,
    task_gains,
)
from prefect_evo.evaluation.values import Pair, Sample
from prefect_evo.scores.shape import ScoreShape

TASKS = [str(number) for number in range(80)]
SHAPE = ScoreShape(source="", unit="", mentions=1, tasks=TASKS, directions={})
Trial = Callable[[random.Random], tuple[bool, int] | None]
"""Gives whether the edit was kept and how many runs it took, or None if its rule does not apply."""


def run_eval(rng: random.Random, points: float = 0, shared: float = 0, borderline: int = 24) -> Sample:
    """`shared` is noise that moves the chances of all borderline tasks in one run together."""
    chance = 0.5 + points / 100 * len(TASKS) / borderline + rng.gauss(0, shared)
    chances = [chance] * borderline + [1] * (60 - borderline) + [0] * 20
    tasks = {task: float(rng.random() < one) for task, one in zip(TASKS, chances, strict=True)}
    return Sample(fmean(tasks.values()), tasks=tasks)


def at_temperature_zero(points: float, borderline: int = 24) -> Trial:
    """Runs repeat exactly, and each edit draws the borderline tasks anew."""

    def trial(rng: random.Random) -> tuple[bool, int]:
        pair = Pair(run_eval(rng, points, 0, borderline), run_eval(rng, 0, 0, borderline))
        gains = task_gains("max", ScoreModel(shape=SHAPE), [pair])
        return pair.candidate.score > pair.parent.score and not objection(gains), 1

    return trial


def stochastic(points: float, shared: float = 0) -> Trial:
    def trial(rng: random.Random) -> tuple[bool, int] | None:
        baseline = [run_eval(rng, 0, shared) for _ in range(8)]
        if not has_independent_tasks(baseline):
            return None
        model = ScoreModel(shape=SHAPE, spread=spread_of([one.score for one in baseline]))
        pairs, decision = list[Pair](), Decision.MORE
        while decision is Decision.MORE:
            pairs.append(Pair(run_eval(rng, points, shared), run_eval(rng, 0, shared)))
            decision = decide_by_tasks("max", model, pairs)
        return decision is Decision.ACCEPT, 1 + 2 * len(pairs)

    return trial


def costly(gain: float, own: float) -> Trial:
    """One run varies by 1. A share `own` of that is the run's, and the rest comes with the seed."""

    def trial(rng: random.Random) -> tuple[bool, int]:
        seeds = [rng.gauss(0, (1 - own**2) ** 0.5) for _ in range(6)]
        parent = [seed + rng.gauss(0, own) for seed in seeds]
        rule, gains = FewRunsRule(deviation(parent[:4]), 4), list[float]()
        for seed, theirs in zip(seeds, parent, strict=True):
            gains.append(seed + rng.gauss(gain, own) - theirs)
            if (decision := rule(gains, 6)) is not Decision.MORE:
                break
        return decision is Decision.ACCEPT, len(gains)

    return trial


CASES = {
    "temperature 0, no change": at_temperature_zero(0),
    "the same with 12 borderline tasks": at_temperature_zero(0, 12),
    "temperature 0, +10 points": at_temperature_zero(10),
    "stochastic tasks, no change": stochastic(0),
    "the same with noise that all tasks share": stochastic(0, 0.1),
    "stochastic tasks, +10 points": stochastic(10),
    "costly, no change": costly(0, 1),
    "costly, a gain of 2 deviations": costly(2, 1),
    "costly, a gain of 4 deviations": costly(4, 1),
    "costly and steady for one seed, no change": costly(0, 0.1),
    "costly and steady for one seed, a gain of 1 deviation": costly(1, 0.1),
}


def measure(trial: Trial, trials: int) -> tuple[float, float, float]:
    """The share that was kept, the mean number of runs, and the share of trials to which the rule applied."""
    rng = random.Random(0)
    kept, runs = zip(*filter(None, (trial(rng) for _ in range(trials))), strict=True)
    return fmean(kept), fmean(runs), len(kept) / trials


if __name__ == "__main__":
    print("| Case | Kept | Runs | The rule applied |\n|---|---|---|---|")
    for name, case in CASES.items():
        share, runs, applied = measure(case, int(sys.argv[1]) if sys.argv[1:] else 2000)
        print(f"| {name} | {share:.1%} | {runs:.1f} | {applied:.0%} |", flush=True)
