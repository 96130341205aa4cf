"""Which way of searching finds most, in a seeded simulation: python benchmarks/strategies.py [SEEDS]

The choice of parent and the noisy verdict are the loop's own code. The agent tries a random new edit.
"""

import heapq
import random
import sys
from dataclasses import dataclass, field
from statistics import fmean, stdev

from landscapes import LANDSCAPES, SITES, Landscape, Program

from prefect_evo.config.schema import Search
from prefect_evo.evaluation.comparison import ask_of
from prefect_evo.evaluation.values import Pair, Sample
from prefect_evo.objective import Objective
from prefect_evo.registry import STRATEGIES
from prefect_evo.search.strategies import Candidate, choose
from prefect_evo.stats.budget import ASSURED_PAIRS
from prefect_evo.stats.decide import Answer, Question
from prefect_evo.stats.design import Design, Estimator, Sampler

SIZES = ((30, 2), (100, 8))
"""Experiments, and how many are in flight."""


@dataclass(eq=False)
class Node:
    program: Program
    score: float
    tasks: dict[str, float]
    tried: set[int] = field(default_factory=set)
    has_kept_child: bool = False


class Simulation:
    def __init__(self, landscape: Landscape, rng: random.Random) -> None:
        self.landscape, self.rng, self.runs = landscape, rng, 0
        self.kept = [Node(frozenset(), 0.0, landscape.tasks(frozenset()))]

    @property
    def best(self) -> Node:
        return max(self.kept, key=lambda node: node.score)

    def read(self, program: Program) -> float:
        self.runs += 1
        return self.landscape.value(program) + self.rng.gauss(0, self.landscape.noise)

    def pick(self, among: list[Node], search: Search) -> Node:
        candidates = [
            Candidate(str(at), one.score, one.tasks, len(one.tried)) for at, one in enumerate(among)
        ]
        return among[int(choose(candidates, search, self.rng))]

    def edit(self, parent: Node) -> Program:
        site = self.rng.choice(sorted({*range(SITES)} - parent.program - parent.tried))
        parent.tried.add(site)
        return parent.program | {site}

    def keep(self, parent: Node, program: Program, score: float) -> None:
        parent.has_kept_child = True
        self.kept.append(Node(program, score, self.landscape.tasks(program)))

    def judge(self, parent: Node, program: Program) -> None:
        gain = self.read(program) - parent.score
        if self.landscape.noise:
            fresh = (
                Pair(Sample(self.read(program)), Sample(self.read(parent.program)))
                for _ in range(ASSURED_PAIRS)
            )
            design = Design(Sampler.IN_TURN, Estimator.RANKS, most_pairs=ASSURED_PAIRS)
            found = ask_of(fresh, Objective("max"), Question(), design)
            gain = fmean(ours.score - theirs.score for ours, theirs in found.pairs)
            if found.answer is not Answer.YES:
                return
        if gain > 1e-9:
            self.keep(parent, program, parent.score + gain)

    def by_pevo(self, experiments: int, parallel: int, strategy: str, *, combine: bool) -> None:
        """No rounds. A merge needs no agent, so it takes a tenth of the time, but uses up an experiment."""
        flight: list[tuple[float, int, bool, Node, Program]] = []
        clock, merged, search = 0.0, set(), Search(strategy=strategy)
        for number in range(experiments + parallel):
            if number >= parallel:
                clock, _, _, parent, program = heapq.heappop(flight)
                self.judge(parent, program)
            if number >= experiments:
                continue
            best, may_merge = self.best, combine and not any(entry[2] for entry in flight)
            wins = [
                one for one in self.kept if may_merge and one not in merged and one.program - best.program
            ]
            if wins := [one for one in wins if best.program - one.program]:
                merged.add(win := max(wins, key=lambda one: one.score))
                heapq.heappush(flight, (clock + 0.1, number, True, best, best.program | win.program))
            else:
                parent, ends = self.pick(self.kept, search), clock + self.rng.lognormvariate(0, 0.5)
                heapq.heappush(flight, (ends, number, False, parent, self.edit(parent)))

    def by_evos_rule(self, experiments: int, parallel: int) -> None:
        """Rounds, one reading, ties kept, and a choice by task among the kept nodes without a kept child."""
        self.kept[0].score, search = self.read(frozenset()), Search(strategy="pareto-per-task")
        for done in range(0, experiments, parallel):
            leaves = [one for one in self.kept if not one.has_kept_child]
            for parent in [self.pick(leaves, search) for _ in range(min(parallel, experiments - done))]:
                if (score := self.read(program := self.edit(parent))) >= parent.score:
                    self.keep(parent, program, score)


def outcome(
    problem: str, seed: int, size: tuple[int, int], way: tuple[str, bool] | None
) -> tuple[float, ...]:
    """The true value of what it calls its best, what it says that is worth, and its benchmark runs."""
    landscape = LANDSCAPES[problem](random.Random(f"{problem} {seed}"))
    simulation = Simulation(landscape, random.Random(seed))
    if way:
        simulation.by_pevo(*size, way[0], combine=way[1])
    else:
        simulation.by_evos_rule(*size)
    best = simulation.best
    return landscape.value(best.program), best.score - simulation.kept[0].score, simulation.runs


def main(seeds: int) -> None:
    ways = [None, *((name, combine) for combine in (True, False) for name in STRATEGIES.builtin)]
    for size in SIZES:
        print(
            f"\n| {size[0]} experiments, {size[1]} at once | {' | '.join(LANDSCAPES)} | against evo's rule |"
        )
        print("|---" * (len(LANDSCAPES) + 2) + "|")
        base, errors = [], []
        for way in ways:
            found = [
                list(zip(*(outcome(one, seed, size, way) for seed in range(seeds)), strict=True))
                for one in LANDSCAPES
            ]
            means = [fmean(true) for true, _, _ in found]
            errors += [stdev(true) / seeds**0.5 / fmean(true) for true, _, _ in found]
            base = base or means
            name = f"`{way[0]}`{', combining' * way[1]}" if way else "evo's rule"
            ratio = fmean(ours / theirs for ours, theirs in zip(means, base, strict=True))
            print(f"| {name} | {' | '.join(f'{mean:.2f}' for mean in means)} | {ratio:.2f} |")
            print(
                f"{name}, noisy: says {fmean(found[-1][1]):.2f}, {fmean(found[-1][2]):.0f} runs",
                file=sys.stderr,
            )
        print(f"The standard error is at most {max(errors):.1%}.", file=sys.stderr)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300)
