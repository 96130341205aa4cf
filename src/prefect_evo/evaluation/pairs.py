"""Drawing pairs of runs: one after the other or, where that is fair, together on one core.

Sharing a core makes both sides meet the same noise. It is fair only to code that keeps one thread busy,
and only while the spans that the two sides time are at the same moment.
"""

import contextlib
import itertools
import math
import os
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from prefect_evo.errors import Failure
from prefect_evo.evaluation.baseline import Baseline, Pairing
from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.flakes import MAY_BE_CHANCE
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import Plan
from prefect_evo.evaluation.purposes import TOGETHER
from prefect_evo.evaluation.seeds import draw_seed
from prefect_evo.evaluation.values import BENCHMARK_NAME, Pair, Sample, Usage, gains_of
from prefect_evo.objective import BUILT_IN, CPU_TIME, INSTRUCTIONS, PEAK_MEMORY
from prefect_evo.score_kind import kind_of
from prefect_evo.scores.read import COMMAND_TIME
from prefect_evo.stats.budget import Budget
from prefect_evo.stats.decide import LOOKS
from prefect_evo.stats.design import FEWEST_PAIRS
from prefect_evo.stats.gains import Gains, spread_of
from prefect_evo.text import percent

_Results = dict[int, Sample | Failure]
_FAILURES_IN_A_ROW = 3
_FIRST_TRIAL_PAIRS, _TRIAL_PAIRS = 4, 8
"""A trial ends after the first few pairs if they show what was expected."""
_SHORTEST_SECONDS = 0.05
_MOST_PARALLEL, _MOST_WAITING = 0.1, 0.15
"""The shares of a baseline's time in which it may use several threads, and none."""
_UNTIMED = 0.05
"""How far the change in the whole command's CPU time may stray from the change in its score."""


def first_sides(rng: random.Random) -> Iterator[int]:
    """Which side starts each pair: 0 for the candidate, and 1 for the parent.

    Of two pairs, each side goes first in one, so that a steady drift cancels.
    """
    return itertools.chain.from_iterable(rng.sample((0, 1), 2) for _ in itertools.count())


class Unfair(Exception):
    """Two revisions cannot share a core. The text says why."""


@dataclass
class PairRunner:
    """Runs two revisions side by side. Each pair holds a lane alone, and others may use it in between."""

    context: StageContext
    model: Baseline
    sides: Sequence[CommandRunner]
    purpose: str = TOGETHER
    swaps: bool = False
    """Whether the two change workspaces every second pair, so that a workspace's bias cancels."""
    is_swapped: bool = False
    alone: list[Pair] = field(default_factory=list)
    """The pairs that ran in turn, which several questions may share."""
    drawn: int = 0
    spent: float = 0.0
    """All pairs so far, and the seconds that they have taken, without the waits for a lane."""

    def __post_init__(self) -> None:
        self._first_in_turn = first_sides(self.context.rng)

    def pair(self, index: int) -> Pair:
        """One of the pairs in turn. Each is run when it is first asked for."""
        while len(self.alone) <= index:
            first, samples = next(self._first_in_turn), {}
            with self._next_pair() as (lane, env):
                for side in (first, 1 - first):
                    with self._blaming(side):
                        samples[side] = self.sides[side].sample_in(lane, self.purpose, self.model, env)
            self.alone.append(Pair(samples[0], samples[1]))
        return self.alone[index]

    def in_turn(self) -> Iterator[Pair]:
        return map(self.pair, itertools.count())

    def together(self) -> Iterator[Pair]:
        """These end when runs keep failing, as those of two copies that collide do."""
        uncounted: list[_Results] = []
        for first in first_sides(self.context.rng):
            with self._next_pair() as (lane, env):
                results = self._on_one_core(lane, env, (first, 1 - first))
            uncounted.append(results)
            ours, theirs = results[0], results[1]
            if isinstance(ours, Sample) and isinstance(theirs, Sample):
                while uncounted:
                    self._count(uncounted.pop(0))
                yield Pair(ours, theirs)
            elif len(uncounted) == _FAILURES_IN_A_ROW:
                return

    def _on_one_core(self, lane: int, env: dict[str, str], order: tuple[int, int]) -> _Results:
        context, runners = self.context, [self.sides[side] for side in order]
        core = {"core": context.rng.randrange(2**16), "lane": lane, "lanes": context.config.lanes}
        runs = [runner.prepare(lane, TOGETHER, self.model, env) for runner in runners]
        jobs = [replace(run.job, meter={**run.job.meter, **core}) for run in runs]
        with runs[0].results.watched(), runs[1].results.watched():
            ended = runners[0].workspace.measure_together(jobs[0], runners[1].workspace, jobs[1])
        results: _Results = {}
        for side, runner, run, finished in zip(order, runners, runs, ended, strict=True):
            with self._blaming(side):
                try:
                    results[side] = runner.conclude(run, finished, self.model)
                except Failure as failure:
                    if failure.outcome not in MAY_BE_CHANCE:
                        raise
                    results[side] = failure
        return results

    def _count(self, results: _Results) -> None:
        for side, result in results.items():
            tally = self.sides[side].tally(BENCHMARK_NAME)
            if isinstance(result, Failure):
                tally.failures.append(result)
            else:
                tally.passes += 1
            self.sides[side].note_flakes(BENCHMARK_NAME)

    @contextlib.contextmanager
    def _next_pair(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield the lane, and variables that give both sides the same fresh seeds, ours and Python's."""
        if self.swaps and self.drawn % 2:
            started = time.monotonic()
            self.swap()
            self.spent += time.monotonic() - started
        self.drawn += 1
        seeds = {"PEVO_SEED": str(draw_seed(self.context.log.rng, self.purpose))}
        hashing = {"PYTHONHASHSEED": str(self.context.rng.randrange(1, 2**32))}
        with self.sides[0].lane(alone=True) as lane:
            started = time.monotonic()
            yield lane, seeds if "PYTHONHASHSEED" in os.environ else seeds | hashing
            self.spent += time.monotonic() - started

    def swap(self) -> None:
        ours, theirs = self.sides
        ours.workspace, theirs.workspace = theirs.workspace, ours.workspace
        self.is_swapped = not self.is_swapped
        for side, runner in enumerate(self.sides):
            assert runner.revision.commit
            with self._blaming(side):
                runner.workspace.materialize(runner.revision.commit, self.context.request.logs)

    def _blaming(self, side: int) -> contextlib.AbstractContextManager[None]:
        is_parent = self.sides[side].revision is self.context.request.parent
        return self.context.blaming_parent() if is_parent else contextlib.nullcontext()


@contextlib.contextmanager
def fresh_pairs(context: StageContext, purpose: str, model: Baseline) -> Iterator[PairRunner]:
    """Where changing workspaces means building again, they change only if a bias was seen."""
    sides, commits = (context.candidate, context.parent), context.request.commits
    swaps = len(commits) == 2 and (model.biased or context.workspace.is_set_up_for(*commits))
    yield (runner := PairRunner(context, model, sides, purpose, swaps))
    if runner.is_swapped:
        runner.swap()


def choose_pairing(runner: PairRunner, alone: Sequence[Sample]) -> tuple[Baseline, list[Pair]]:
    """The model with its pairing, from runs alone and, if they allow it, from some together. Also those."""
    context, model = runner.context, runner.model
    if reason := _obstacle(context, model, [one.usage for one in alone if one.usage]):
        return model.but(pairing=Pairing(reason=reason)), []
    affordable = int(Budget.of(context.config.measure_time).seconds / (2 * model.seconds))
    allowed = max(context.config.max_repeats or _TRIAL_PAIRS, 3)
    most, pairs = min(_TRIAL_PAIRS, max(affordable, _FIRST_TRIAL_PAIRS), allowed), []
    for pair in runner.together():
        pairs.append(pair)
        if len(pairs) < min(_FIRST_TRIAL_PAIRS, most):
            continue
        tried = _after_trial(runner, alone, pairs)
        is_expected = tried.pairing.together == tried.is_timing or context.config.pairing == "together"
        if len(pairs) == most or (is_expected and not _may_be_biased(context, pairs)):
            return tried, pairs
    return model.but(pairing=Pairing(reason="two copies of the benchmark fail side by side")), []


def _after_trial(runner: PairRunner, alone: Sequence[Sample], pairs: Sequence[Pair]) -> Baseline:
    context, model = runner.context, runner.model
    gains, level = gains_of(context.objective, pairs), median(one.score for one in alone)
    if not gains.is_ratio or level <= 0:
        return model.but(pairing=Pairing(reason="the score is no timing"))
    if median(sum(_share(side.usage) for side in pair if side.usage) for pair in pairs) > 1.25:
        return model.but(pairing=Pairing(reason="this machine does not keep two runs on one core"))
    if 1.4 < (level / gains.level) ** gains.sign < 4:
        kind = kind_of(vars(context.config), model.unit, slows_when_shared=True)
        model = model.but(slows_when_shared=True, kind=kind)
    together, in_turn = spread_of(gains.values), math.sqrt(2) * model.spread / level
    figures = f"a pair varies by {percent(together)} together, and by {percent(in_turn)} in turn"
    # A timing may meet more noise later than it did just now, so it only has to be about as steady.
    steadier = together < (max(1.5 * in_turn, 0.01) if model.is_timing else in_turn / 3)
    if not steadier and context.config.pairing == "auto":
        return model.but(pairing=Pairing(reason=f"sharing a core is no steadier: {figures}"))
    parallel, waiting = _usual_activity([one.usage for one in alone if one.usage])
    pairing = Pairing(together=True, reason=figures, spread=together, parallel=parallel, waiting=waiting)
    return model.but(pairing=pairing)


def _may_be_biased(context: StageContext, pairs: Sequence[Pair]) -> bool:
    """Whether one workspace has won every pair. Without set-up they always swap, so it does not matter."""
    gains = gains_of(context.objective, pairs).values
    return bool(context.config.setup) and (min(gains) > 0 or max(gains) < 0)


def unfit(model: Baseline, pair: Pair) -> str | None:
    """Why two revisions cannot share a core, from one run of each alone."""
    known = model.pairing
    for usage in (side.usage for side in pair):
        if not usage:
            return "this machine cannot tell what a run uses"
        if (usage.parallel or 0) > 2 * known.parallel + 0.03:
            return "one side uses several threads"
        if (usage.waiting or 0) > 1.5 * known.waiting + 0.06:
            return "one side waits"
        if _is_too_large(usage):
            return "two copies would take over half of the memory"
    return None


def fair_pairs(runner: PairRunner) -> Iterator[Pair]:
    """Pairs that share a core. Raises `Unfair` as soon as it is clear that they cannot be trusted."""
    drawn = []
    for pair in runner.together():
        drawn.append(pair)
        if len(drawn) in LOOKS:
            _require_fair(runner.context, runner.model, drawn)
        yield pair
    raise Unfair("the two fail side by side")


def _require_fair(context: StageContext, model: Baseline, pairs: Sequence[Pair]) -> None:
    usages = [(ours.usage, theirs.usage) for ours, theirs in pairs if ours.usage and theirs.usage]
    if len(usages) < FEWEST_PAIRS or model.source == BUILT_IN[CPU_TIME][0]:
        return
    shares = Gains.of(((_share(ours), _share(theirs)) for ours, theirs in usages), maximize=True)
    low, high = shares.bounds(0.999)
    if low > 0.005 or high < -0.005:
        raise Unfair("one side got more of the core")
    saved = Gains.of(((ours.cpu_seconds, theirs.cpu_seconds) for ours, theirs in usages), maximize=False)
    gain, (low, high) = gains_of(context.objective, pairs).center, saved.bounds(0.9)
    if model.source != COMMAND_TIME and (low > max(gain, 0) + _UNTIMED or high < min(gain, 0) - _UNTIMED):
        raise Unfair("work that is not timed changed, so the timed parts no longer overlap")


def _obstacle(context: StageContext, model: Baseline, usages: Sequence[Usage]) -> str | None:
    asked = context.config.pairing
    if asked == "in-turn":
        return "the settings say so"
    if model.source in (BUILT_IN[INSTRUCTIONS][0], BUILT_IN[PEAK_MEMORY][0]):
        return "the score is no timing"
    if model.seeded or model.independent_tasks:
        return "the score is no timing"
    if context.config.gpus:
        return "each run has a GPU to itself"
    if Plan.of(context.config, model):
        return "runs are too costly to try sharing a core"
    if BENCHMARK_NAME in context.calibration.exclusive:
        return "two copies of the benchmark would collide"
    if asked == "auto" and (context.config.max_repeats or FEWEST_PAIRS) < FEWEST_PAIRS:
        return "max_repeats leaves too few runs to try sharing a core"
    if asked == "auto" and model.seconds < _SHORTEST_SECONDS:
        return "the benchmark is too short to share a core evenly"
    if not usages or all(usage.parallel is None for usage in usages):
        return "sharing a core needs Linux with python3"
    parallel, waiting = _usual_activity(usages)
    if any(map(_is_too_large, usages)):
        return "two copies would take over half of the memory"
    if asked == "auto" and parallel > _MOST_PARALLEL:
        return f"the benchmark uses several threads or processes for {parallel:.0%} of its time"
    if asked == "auto" and waiting > _MOST_WAITING:
        return f"the benchmark waits for {waiting:.0%} of its time"
    if asked == "auto" and model.seconds > 60 and not model.is_timing:
        return "the score is not known to be a timing, and a trial would take long"
    return None


def _usual_activity(usages: Sequence[Usage]) -> tuple[float, float]:
    return median(one.parallel or 0 for one in usages), median(one.waiting or 0 for one in usages)


def _is_too_large(usage: Usage) -> bool:
    return 4 * usage.peak_bytes > usage.machine_bytes


def _share(usage: Usage) -> float:
    """How much of a core a run got."""
    return usage.cpu_seconds / usage.seconds
