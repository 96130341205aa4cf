"""Choosing the kept experiment to branch from. Strategies only read; `rng` is their only chance."""

import math
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from prefect_evo.core.config.schema import Search, StrategyName


@dataclass(frozen=True)
class Candidate:
    """A kept experiment. Its figures are signed so that more is better."""

    id: str
    merit: float
    tasks: Mapping[str, float]
    children: int


Weights = dict[str, float]


def odds(candidates: Sequence[Candidate], settings: Search) -> Weights:
    """The chance of each candidate that may be chosen, best first. Of equals, the older comes first."""
    ranked = sorted(candidates, key=lambda candidate: -candidate.merit)
    weights = _STRATEGIES[settings.strategy](ranked, settings)
    total = sum(weights.values())
    return {name: weight / total for name, weight in weights.items() if weight > 0}


def choose(candidates: Sequence[Candidate], settings: Search, rng: random.Random) -> str:
    chances = odds(candidates, settings)
    return rng.choices(list(chances), list(chances.values()))[0]


def _argmax(ranked: list[Candidate], settings: Search) -> Weights:
    return {ranked[0].id: 1.0}


def _top_k(ranked: list[Candidate], settings: Search) -> Weights:
    return {candidate.id: 1.0 for candidate in ranked[: settings.k]}


def _epsilon_greedy(ranked: list[Candidate], settings: Search) -> Weights:
    weights = {candidate.id: settings.epsilon / len(ranked) for candidate in ranked}
    weights[ranked[0].id] += 1 - settings.epsilon
    return weights


def _softmax(ranked: list[Candidate], settings: Search) -> Weights:
    """Scores are scaled to the range of the best k, so a temperature means the same in any unit."""
    top = ranked[: settings.k]
    span = (top[0].merit - top[-1].merit) or 1.0
    return {one.id: math.exp((one.merit - top[0].merit) / span / settings.temperature) for one in top}


def _pareto_per_task(ranked: list[Candidate], settings: Search) -> Weights:
    """Each task votes for whoever is best at it, and of several for the best overall."""
    shared = [task for task in ranked[0].tasks if all(task in candidate.tasks for candidate in ranked)]
    telling = [task for task in shared if len({candidate.tasks[task] for candidate in ranked}) > 1]
    votes = Counter(max(ranked, key=lambda candidate: candidate.tasks[task]).id for task in telling)
    votes[ranked[0].id] += 1  # The overall score votes too, so an all-rounder that tops no task is not lost.
    return {candidate.id: votes[candidate.id] for candidate in ranked}


def _weighted(ranked: list[Candidate], settings: Search) -> Weights:
    """Above the median is good, and so is having few children."""
    middle = median(candidate.merit for candidate in ranked)
    gaps = [abs(candidate.merit - middle) for candidate in ranked]
    scale = median(gaps) or max(gaps) or 1.0
    return {one.id: (1 + math.tanh(5 * (one.merit - middle) / scale)) / (1 + one.children) for one in ranked}


_STRATEGIES: dict[StrategyName, Callable[[list[Candidate], Search], Weights]] = {
    "argmax": _argmax,
    "top-k": _top_k,
    "epsilon-greedy": _epsilon_greedy,
    "softmax": _softmax,
    "pareto-per-task": _pareto_per_task,
    "weighted": _weighted,
}
