"""Simulated problems. A program is a set of edits, each to its own site, and more is better."""

import random
from dataclasses import dataclass
from statistics import fmean

SITES, TASKS = 120, 6
Program = frozenset[int]


@dataclass
class Landscape:
    """One edit in four helps, by 1 on average. Half of the rest do nothing, and half do harm."""

    rng: random.Random
    noise = 0.0

    def __post_init__(self) -> None:
        draws = [self.rng.random() for _ in range(SITES)]
        self.effects = [self.rng.expovariate(1) * ((draw < 0.25) - (draw > 0.625)) for draw in draws]

    def tasks(self, program: Program) -> dict[str, float]:
        return {}

    def value(self, program: Program) -> float:
        return sum(self.effects[site] for site in sorted(program))


class Independent(Landscape):
    pass


class Noisy(Landscape):
    noise = 0.5


class Deceptive(Landscape):
    """One edit in ten is a shortcut. The first gives 2, and leaves every other gain a fifth of its worth."""

    def value(self, program: Program) -> float:
        effects = [self.effects[site] for site in sorted(program) if site % 10]
        if len(effects) == len(program):
            return sum(effects)
        return 2 + sum(min(effect, effect / 5) for effect in effects)


class TradeOff(Landscape):
    """An edit acts on one task, and takes half as much from another. A task that leads gains faster."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.pairs = [self.rng.sample(range(TASKS), 2) for _ in range(SITES)]

    def tasks(self, program: Program) -> dict[str, float]:
        levels = [0.0] * TASKS
        for site in sorted(program):
            levels[self.pairs[site][0]] += self.effects[site]
            levels[self.pairs[site][1]] -= abs(self.effects[site]) / 2
        return {str(task): level + max(level, 0) ** 2 / 4 for task, level in enumerate(levels)}

    def value(self, program: Program) -> float:
        return fmean(self.tasks(program).values()) * TASKS


LANDSCAPES = {"independent": Independent, "deceptive": Deceptive, "trade-off": TradeOff, "noisy": Noisy}
