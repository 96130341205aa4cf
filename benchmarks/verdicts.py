"""How often the verdict keeps a change, in a seeded simulation: python benchmarks/verdicts.py [TRIALS]

A trial calibrates on a parent, screens a candidate and confirms it, through the code that the loop uses.
"""

import random
import sys
from statistics import fmean

from prefect_evo.core.evaluation import statistics
from prefect_evo.core.evaluation.acceptance import Decision, WinRule, run_rule
from prefect_evo.core.evaluation.values import Pair, Sample
from prefect_evo.core.objective import Objective

NOISES = ("Gaussian", "spiky", "drifting")


class Machine:
    """Scores, where more is better. The Gaussian part of every noise has a standard deviation of 1."""

    def __init__(self, noise: str, rng: random.Random) -> None:
        self.runs = 0
        self._noise = noise
        self._rng = rng
        self._level = 0.0
        self._slope = rng.uniform(-0.2, 0.2)

    def run(self, true_score: float) -> float:
        self.runs += 1
        score = true_score + self._rng.gauss(0, 1)
        if self._noise == "spiky" and self._rng.random() < 0.1:  # One run in ten is badly disturbed.
            score -= self._rng.expovariate(1 / 8)
        if self._noise == "drifting":  # A trend and a random walk.
            self._level += self._slope + self._rng.gauss(0, 0.3)
        return score + self._level


def trial(noise: str, gain: float, rng: random.Random) -> tuple[bool, int]:
    """Whether the change was kept, and how many runs that took, its parent's included."""
    machine = Machine(noise, rng)
    calibration = [machine.run(0) for _ in range(statistics.CALIBRATION_RUNS)]
    for _ in range(rng.randrange(20)):  # Other experiments have run since.
        machine.run(0)
    machine.runs = 0
    run_candidate, run_parent = (lambda: Sample(machine.run(gain))), (lambda: Sample(machine.run(0)))
    screen = Pair(run_candidate(), run_parent())
    rule = WinRule(Objective("max"), screen, fmean(calibration), statistics.spread_of(calibration))
    return run_rule(rule, run_candidate, run_parent, rng)[0] is Decision.ACCEPT, machine.runs


def simulate(noise: str, gain: float, trials: int) -> tuple[float, float]:
    """The share kept, and the mean number of runs."""
    rng = random.Random(f"{noise} {gain}")
    kept, runs = zip(*(trial(noise, gain, rng) for _ in range(trials)), strict=True)
    return fmean(kept), fmean(runs)


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 10_000
    print("| Noise | True gain, in standard deviations | Kept | Mean runs |\n|---|---|---|---|")
    for noise in NOISES:
        for gain in (0, 1, 2, 3):
            share, runs = simulate(noise, gain, trials)
            print(f"| {noise} | {gain} | {share:.1%} | {runs:.1f} |")
