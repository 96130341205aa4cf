"""How often the verdict keeps a change, in a seeded simulation: python benchmarks/verdicts.py [TRIALS]

A trial draws pairs and decides on them through the code that the loop uses, with no smallest gain.
"""

import random
import sys
from statistics import fmean

from prefect_evo.evaluation.acceptance import Decision, WinRule, draw_pairs, run_rule
from prefect_evo.evaluation.budget import MOST_PAIRS
from prefect_evo.evaluation.values import Sample
from prefect_evo.objective import Objective

NOISES = ("Gaussian", "spiky", "drifting", "coarse")
BUDGETS = (16, 32, 200)
GAINS = (0, 0.5, 1, 2)


class Machine:
    """Scores, where more is better. The Gaussian part of every noise has a standard deviation of 1."""

    def __init__(self, noise: str, rng: random.Random) -> None:
        self._noise = noise
        self._rng = rng
        self._level = 0.0
        self._slope = rng.uniform(-0.2, 0.2)

    def run(self, true_score: float) -> Sample:
        score = true_score + self._rng.gauss(0, 1)
        if self._noise == "spiky" and self._rng.random() < 0.1:  # One run in ten is badly disturbed.
            score -= self._rng.expovariate(1 / 8)
        if self._noise == "drifting":  # A trend and a random walk.
            self._level += self._slope + self._rng.gauss(0, 0.3)
        return Sample(round(score) if self._noise == "coarse" else score + self._level)


def trial(noise: str, gain: float, most: int, rng: random.Random) -> tuple[bool, int]:
    """Whether the change was kept, and how many pairs that took."""
    machine = Machine(noise, rng)
    fresh = draw_pairs(lambda: machine.run(gain), lambda: machine.run(0), rng)
    decision, pairs = run_rule(WinRule(), Objective("max"), fresh, lambda pairs: most)
    return decision is Decision.ACCEPT, len(pairs)


def simulate(noise: str, gain: float, most: int, trials: int) -> tuple[float, float]:
    """The share kept, and the mean number of pairs."""
    rng = random.Random(f"{noise} {gain} {most}")
    kept, pairs = zip(*(trial(noise, gain, most, rng) for _ in range(trials)), strict=True)
    return fmean(kept), fmean(pairs)


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 4000
    print("| Noise | Most pairs | No change | 0.5 | 1 | 2 |\n|---|---|---|---|---|---|")
    for noise in NOISES:
        for most in BUDGETS:
            cells = ("{:.1%} ({:.0f})".format(*simulate(noise, gain, most, trials)) for gain in GAINS)
            print(f"| {noise} | {most} | {' | '.join(cells)} |", flush=True)
        # The longest comparisons have the most looks, and so the most chances for luck. They are slow.
        kept, pairs = simulate(noise, 0, MOST_PAIRS, trials // 2)
        print(f"| {noise} | {MOST_PAIRS} | {kept:.1%} ({pairs:.0f}) | | | |", flush=True)
