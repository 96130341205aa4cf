"""The verdict where runs are costly: one seed after the other, against the parent's stored runs.

So few pairs cannot show their own noise, so the baseline's spread across seeds helps. That assumes noise
which is roughly normal. The constants were chosen with benchmarks/sampling.py.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from prefect_evo.evaluation.acceptance import Decision
from prefect_evo.evaluation.comparison import Comparison
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import Plan
from prefect_evo.evaluation.statistics import deviation
from prefect_evo.evaluation.values import Pair, Sample

_LEVEL = 0.0012
"""Of each of the two tests at each look."""
_PROVING_PAIRS = 4
"""A plan with fewer also keeps a gain that is only likely."""


@dataclass(frozen=True)
class FewRunsRule:
    spread: float
    """The standard deviation of one run of the baseline."""
    runs: int
    """How many runs that is from."""
    least: float = 0.0

    def __call__(self, gains: Sequence[float], most: int) -> Decision:
        """Each gain is a difference of scores."""
        from scipy.special import stdtr

        drawn, mean = len(gains), fmean(gains)
        if mean <= self.least:
            return Decision.REJECT
        if drawn == 1:
            return Decision.MORE if most > 1 else Decision.REJECT
        own, freedom = deviation(gains), drawn - 1 + self.runs - 1
        pooled = math.sqrt((own**2 * (drawn - 1) + 2 * self.spread**2 * (self.runs - 1)) / freedom)
        # Runs on the same seed may agree far better than the baseline's runs on different ones.
        tests = [(pooled, freedom), *[(own, drawn - 1)] * (drawn > 2 and own > 0)]
        sizes = [(mean * math.sqrt(drawn) / (spread or 1e-300), free) for spread, free in tests]
        chance = min(float(stdtr(free, -size)) for size, free in sizes)
        if chance <= _LEVEL:
            return Decision.ACCEPT
        if drawn >= most:
            return Decision.LIKELY if most < _PROVING_PAIRS and chance <= 0.05 else Decision.REJECT
        best = max(mean * math.sqrt(drawn) / (spread or 1e-300) for spread in (pooled, own))
        return Decision.MORE if best > 0.6 * drawn else Decision.REJECT


def compare_on_few_seeds(context: StageContext, plan: Plan, first: Sample) -> Comparison:
    model, parent, objective = context.calibration.benchmark, context.parent_revision, context.objective
    least = model.min_gain(context.config) * abs(parent.score or 0)
    rule = FewRunsRule(model.spread, plan.calibration_runs, least)
    pairs, decision = list[Pair](), Decision.MORE
    most = min(plan.pairs, context.config.max_repeats or plan.pairs)
    for pair in _pairs(context, first):
        pairs.append(pair)
        decision = rule([objective.gain(ours.score, theirs.score) for ours, theirs in pairs], most)
        if decision is not Decision.MORE:
            break
    return Comparison(objective, decision, pairs, pairs, reused=True)


def _pairs(context: StageContext, first: Sample) -> Iterator[Pair]:
    model = context.calibration.benchmark
    stored = {run.seed: run for run in context.parent_revision.runs}
    for seed in context.calibration.seeds:
        ours = first if seed == first.seed else context.candidate.sample("confirm", model, seed=seed)
        if seed not in stored:
            with context.blaming_parent():
                stored[seed] = context.parent.sample("confirm", model, seed=seed)
        yield Pair(ours, stored[seed])
