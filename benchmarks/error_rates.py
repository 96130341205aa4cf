"""How often an edit that does nothing is kept, and one that gains: python benchmarks/error_rates.py [TRIALS]

Each trial measures a new baseline, lets pevo choose the design, and takes both edits through the stages of a
verdict, on the in-memory runner. The closing comparison, which withdraws most false wins, is left out.
"""

import itertools
import math
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import Any, NamedTuple

from simulated import Printed, Run, SimulatedStudy

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.plan import closing_runs
from prefect_evo.evaluation.values import Evaluation
from prefect_evo.findings import outcome_of_win
from prefect_evo.outcome import Outcome

TASKS = [f"t{number}" for number in range(80)]
SECONDS = (0.1, 10, 200, 3600)
CAPS: dict[str, dict[str, Any]] = {
    "no cap": {},
    "140 runs": {"search": {"max_benchmark_runs": 140}},
    "24 runs": {"search": {"max_benchmark_runs": 24}},
    "$60": {"search": {"max_dollars": 60}, "cost_metric": "usd"},
    "4 hours": {"search": {"time_limit": "4h"}},
    "10 s in turn": {"measure_time": 10, "pairing": "in-turn"},
    "10 s unpinned": {"measure_time": 10, "pairing": "unpinned"},
    "8 repeats": {"max_repeats": 8},
    "3 repeats": {"max_repeats": 3},
}


class World:
    """A benchmark. An edit sets `VERSION`, which draws the code's luck anew, and `GAIN` to 0 or 1."""

    goal, source = "max", ""
    code: tuple[tuple[str, float], ...] = ()

    def __init__(self, rng: random.Random) -> None:
        self.rng, self._salt = rng, rng.random()

    def after_baseline(self) -> None:
        """The hours between the baseline and an edit."""

    def luck(self, *cause: object) -> random.Random:
        """Chance that is the same whenever its cause is."""
        return random.Random(repr((self._salt, *cause)))

    def __call__(self, run: Run) -> Printed:
        raise NotImplementedError


class Exact(World):
    goal = "min"

    def __call__(self, run: Run) -> Printed:
        return Printed(100 - 10 * run.code["GAIN"])


class Noisy(World):
    """A time that varies by 2%, and gains 10%. Two runs on one core meet the same machine."""

    goal = "min"

    def machine(self, shared: random.Random) -> float:
        return math.exp(shared.gauss(0, 0.02))

    def __call__(self, run: Run) -> Printed:
        time = (100 - 10 * run.code["GAIN"]) * self.machine(run.shared) * self.rng.gauss(1, 0.005)
        return Printed(2 * time if run.is_together else time)


class Spiky(Noisy):
    """One run in ten is slowed, by 20% on average."""

    def machine(self, shared: random.Random) -> float:
        spike = shared.expovariate(5) if shared.random() < 0.1 else 0
        return super().machine(shared) + spike


class Drifting(Noisy):
    """It wanders. After the baseline, it is up to 15% faster or slower, and up to three times as noisy."""

    level, noise = 1.0, 0.02

    def after_baseline(self) -> None:
        self.level *= self.rng.uniform(0.85, 1.15)
        self.noise *= self.rng.uniform(0.5, 3)

    def machine(self, shared: random.Random) -> float:
        self.level *= self.rng.gauss(0.999, 0.005)
        return self.level * math.exp(shared.gauss(0, self.noise))


class Coarse(Drifting):
    """A timer whose step is about as large as its noise."""

    def __call__(self, run: Run) -> Printed:
        return Printed(round(super().__call__(run).score / 4))


class Seeded(World):
    """An accuracy that varies by 1 with `PEVO_SEED`, and gains 4. Each version has its own luck."""

    source = "PEVO_SEED"

    def __call__(self, run: Run) -> Printed:
        return Printed(80 + 4 * run.code["GAIN"] + self.luck(run.seed, run.code["VERSION"]).gauss(0, 1))


class SeededAndSteady(Seeded):
    """All versions share a seed's luck, and a run varies by 0.1 of itself. It gains 1."""

    def __call__(self, run: Run) -> Printed:
        return Printed(80 + run.code["GAIN"] + self.luck(run.seed).gauss(0, 1) + self.rng.gauss(0, 0.1))


class FixedSeed(World):
    """As `Seeded`, with the seed written in the code."""

    code, jitter = (("SEED", 42),), 0.0

    def __call__(self, run: Run) -> Printed:
        luck = self.luck(run.code["SEED"], run.code["VERSION"]).gauss(0, 1)
        return Printed(80 + 4 * run.code["GAIN"] + luck + self.rng.gauss(0, self.jitter))


class FixedSeedAndJitter(FixedSeed):
    jitter = 0.2


class Tasks(World):
    """Of 80 tasks, 24 pass half of the time, in each run anew. The gain fixes 10 that always failed."""

    borderline, shared = 24, 0.0

    def chance(self, run: Run) -> random.Random:
        return self.rng

    def __call__(self, run: Run) -> Printed:
        rng, passing = self.chance(run), 60 - self.borderline + int(10 * run.code["GAIN"])
        odds = 0.5 + rng.gauss(0, self.shared)
        passed = [float(rng.random() < odds) for _ in range(self.borderline)] + [1.0] * passing
        tasks = dict(zip(TASKS, itertools.chain(passed, itertools.repeat(0.0)), strict=False))
        return Printed(sum(passed) / len(TASKS), tasks=tasks)


class TasksWithSharedNoise(Tasks):
    shared = 0.1


class RepeatingTasks(Tasks):
    """Runs repeat exactly, and each edit draws the borderline tasks anew."""

    def chance(self, run: Run) -> random.Random:
        return self.luck(run.code["VERSION"])


class FewRepeatingTasks(RepeatingTasks):
    borderline = 12


WORLDS: dict[str, tuple[type[World], str]] = {
    "exact": (Exact, ""),
    "exact, ms": (Exact, "ms"),
    "noisy": (Noisy, ""),
    "noisy, ms": (Noisy, "ms"),
    "spiky": (Spiky, ""),
    "spiky, ms": (Spiky, "ms"),
    "drifting": (Drifting, ""),
    "drifting, ms": (Drifting, "ms"),
    "coarse and drifting, ms": (Coarse, "ms"),
    "seeded": (Seeded, ""),
    "seeded and steady, %": (SeededAndSteady, "%"),
    "fixed seed": (FixedSeed, ""),
    "fixed seed and jitter, %": (FixedSeedAndJitter, "%"),
    "random tasks": (Tasks, ""),
    "random tasks, shared noise": (TasksWithSharedNoise, ""),
    "repeating tasks, 24 borderline": (RepeatingTasks, ""),
    "repeating tasks, 12 borderline": (FewRepeatingTasks, ""),
}


@dataclass(frozen=True)
class Cell:
    world: str
    seconds: float
    cap: str


class Rates(NamedTuple):
    false_wins: int
    trials: int
    power: float


def is_kept(evaluation: Evaluation) -> bool:
    return evaluation.outcome is Outcome.BETTER and outcome_of_win(evaluation.findings) is Outcome.BETTER


def measure(cell: Cell, trials: int) -> Rates:
    """Every fifth trial also tries the gain."""
    (kind, unit), rng = WORLDS[cell.world], random.Random(repr(cell))
    config = StudyConfig(benchmark="python bench.py", goal=kind.goal, timeout="1d", **CAPS[cell.cap])
    false_wins, gains = 0, []
    for number in range(trials):
        world = kind(rng)

        def priced(run: Run, world: World = world) -> Printed:
            return replace(world(run), metrics={"usd": 1})

        study = SimulatedStudy(
            priced if config.cost_metric else world,
            config,
            rng,
            code={"VERSION": 0, "GAIN": 0, **dict(kind.code)},
            source=kind.source,
            unit=unit,
            seconds=cell.seconds,
        )
        world.after_baseline()
        if most := config.search.max_benchmark_runs or config.search.max_dollars:
            most -= len(study.started.measurements) + closing_runs(config, study.calibration.benchmark)
        false_wins += is_kept(study.judge(most_runs=most, VERSION=1))
        if number % 5 == 0:
            gains.append(is_kept(study.judge(most_runs=most, VERSION=2, GAIN=1)))
    return Rates(false_wins, trials, fmean(gains))


def most_by_chance(trials: int, cells: int) -> int:
    """The most false wins in a cell that a true rate of 1% gives, in 19 of 20 tables of so many cells."""
    from scipy.stats import binom

    return int(binom.isf(0.05 / cells, trials, 0.01))


def main() -> None:
    trials = int(sys.argv[1]) if sys.argv[1:] else 500
    cells = [Cell(*one) for one in itertools.product(WORLDS, SECONDS, CAPS)]
    print(f"| Benchmark | A run | {' | '.join(CAPS)} |\n{'|---' * (len(CAPS) + 2)}|")
    with ProcessPoolExecutor() as pool:
        results = pool.map(measure, cells, itertools.repeat(trials))
        found = {}
        for world, seconds in itertools.product(WORLDS, SECONDS):
            row = found[world, seconds] = list(itertools.islice(results, len(CAPS)))
            shown = (f"{100 * one.false_wins / trials:.1f} / {100 * one.power:.0f}" for one in row)
            print(f"| {world} | {seconds:g} s | {' | '.join(shown)} |", flush=True)
    print("\n| Benchmark | No-ops kept | In its worst cell | Median power |\n|---|---|---|---|")
    for world in WORLDS:
        rates = [one for seconds in SECONDS for one in found[world, seconds]]
        counts, power = [one.false_wins for one in rates], median(one.power for one in rates)
        print(f"| {world} | {fmean(counts) / trials:.2%} | {max(counts) / trials:.1%} | {power:.0%} |")
    print(f"\nAt a true rate of 1%, chance allows a cell {most_by_chance(trials, len(cells)) / trials:.1%}.")


if __name__ == "__main__":
    main()
