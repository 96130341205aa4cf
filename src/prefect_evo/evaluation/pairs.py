"""Drawing pairs of runs: one after the other or, where that is fair, together.

Two runs together share one core or, where a process cannot be pinned, take turns of a millisecond or so.
Both then meet the same noise. A trial on the baseline chooses.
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
from prefect_evo.evaluation.fairness import is_too_large, share_of_core, usual_activity
from prefect_evo.evaluation.flakes import MAY_BE_CHANCE
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import Plan
from prefect_evo.evaluation.purposes import TOGETHER
from prefect_evo.evaluation.seeds import draw_seed
from prefect_evo.evaluation.values import BENCHMARK_NAME, Pair, Sample, Usage, gains_of
from prefect_evo.objective import BUILT_IN, INSTRUCTIONS, PEAK_MEMORY
from prefect_evo.score_kind import kind_of
from prefect_evo.stats.budget import Budget
from prefect_evo.stats.design import FEWEST_PAIRS
from prefect_evo.stats.gains import spread_of
from prefect_evo.text import percent

_Results = dict[int, Sample | Failure]
_FAILURES_IN_A_ROW = 3
_FIRST_TRIAL_PAIRS, _TRIAL_PAIRS = 4, 8
"""A trial ends after the first few pairs if they show what was expected."""
_SHORTEST_SECONDS = 0.05
_MOST_PARALLEL, _MOST_WAITING = 0.1, 0.15
"""The shares of a baseline's time in which it may use several threads, and none."""
_LEAST_STRETCH = 1.6
"""Taking turns doubles a command's time, less the part of it that goes on while the command is stopped."""


def first_sides(rng: random.Random) -> Iterator[int]:
    """Which side starts each pair: 0 for the candidate, and 1 for the parent.

    Of two pairs, each side goes first in one, so that a steady drift cancels.
    """
    return itertools.chain.from_iterable(rng.sample((0, 1), 2) for _ in itertools.count())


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

    def together(self, *, by_signals: bool) -> Iterator[Pair]:
        """These end when runs keep failing, as those of two copies that collide do."""
        uncounted: list[_Results] = []
        for first in first_sides(self.context.rng):
            with self._next_pair() as (lane, env):
                results = self._at_once(lane, env, (first, 1 - first), by_signals=by_signals)
            uncounted.append(results)
            ours, theirs = results[0], results[1]
            if isinstance(ours, Sample) and isinstance(theirs, Sample):
                while uncounted:
                    self._count(uncounted.pop(0))
                yield Pair(ours, theirs)
            elif len(uncounted) == _FAILURES_IN_A_ROW:
                return

    def _at_once(
        self, lane: int, env: dict[str, str], order: tuple[int, int], *, by_signals: bool
    ) -> _Results:
        context, runners = self.context, [self.sides[side] for side in order]
        core = {"core": context.rng.randrange(2**16), "lane": lane, "lanes": context.config.lanes}
        sharing = {"turns": 1} if by_signals else core
        runs = [runner.prepare(lane, TOGETHER, self.model, env) for runner in runners]
        jobs = [replace(run.job, meter={**run.job.meter, **sharing}) for run in runs]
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
    context, model, config = runner.context, runner.model, runner.context.config
    usages = [one.usage for one in alone if one.usage]
    by_signals = config.pairing == "unpinned" or not all(usage.can_pin for usage in usages)
    usual = usual_activity(usages).model_copy(update={"by_signals": by_signals})
    if reason := _obstacle(context, model, usages, usual):
        return model.but(pairing=Pairing(reason=reason)), []
    affordable = int(Budget.of(config.measure_time).seconds / (2 * model.seconds))
    allowed = max(config.max_repeats or _TRIAL_PAIRS, 3)
    most, pairs = min(_TRIAL_PAIRS, max(affordable, _FIRST_TRIAL_PAIRS), allowed), []
    for pair in runner.together(by_signals=by_signals):
        pairs.append(pair)
        if len(pairs) < min(_FIRST_TRIAL_PAIRS, most):
            continue
        tried = _after_trial(runner, alone, pairs, usual)
        is_expected = tried.pairing.together == tried.is_timing or config.pairing == "together"
        if len(pairs) == most or (is_expected and not _may_be_biased(context, pairs)):
            return tried, pairs
    return model.but(pairing=Pairing(reason="two copies of the benchmark fail side by side")), []


def _after_trial(
    runner: PairRunner, alone: Sequence[Sample], pairs: Sequence[Pair], usual: Pairing
) -> Baseline:
    context, model = runner.context, runner.model
    is_asked_for = context.config.pairing == "together"
    gains, level = gains_of(context.objective, pairs), median(one.score for one in alone)
    if not gains.is_ratio or level <= 0:
        return model.but(pairing=Pairing(reason="the score is no timing"))
    if usual.by_signals and not is_asked_for and _stretch(alone, pairs) < _LEAST_STRETCH:
        reason = "the benchmark goes on while it is stopped, as a child in another process group does"
        return model.but(pairing=Pairing(reason=reason))
    cores = median(sum(share_of_core(side.usage) for side in pair if side.usage) for pair in pairs)
    if not usual.by_signals and cores > 1.25:
        return model.but(pairing=Pairing(reason="this machine does not keep two runs on one core"))
    if 1.4 < (level / gains.level) ** gains.sign < 4:
        kind = kind_of(vars(context.config), model.unit, slows_when_shared=True)
        model = model.but(slows_when_shared=True, kind=kind)
    together, in_turn = spread_of(gains.values), math.sqrt(2) * model.spread / level
    figures = f"a pair varies by {percent(together)} together, and by {percent(in_turn)} in turn"
    # A timing may meet more noise later than it did just now, so it only has to be about as steady.
    steadier = together < (max(1.5 * in_turn, 0.01) if model.is_timing else in_turn / 3)
    if not (steadier or is_asked_for):
        return model.but(pairing=Pairing(reason=f"running together is no steadier: {figures}"))
    return model.but(
        pairing=usual.model_copy(update={"together": True, "reason": figures, "spread": together})
    )


def _stretch(alone: Sequence[Sample], pairs: Sequence[Pair]) -> float:
    """How many times as long a run took together. Other load only slows, so the quickest alone counts."""
    together = median(side.usage.seconds for pair in pairs for side in pair if side.usage)
    return together / min(one.usage.seconds for one in alone if one.usage)


def _may_be_biased(context: StageContext, pairs: Sequence[Pair]) -> bool:
    """Whether one workspace has won every pair. Without set-up they always swap, so it does not matter."""
    gains = gains_of(context.objective, pairs).values
    return bool(context.config.setup) and (min(gains) > 0 or max(gains) < 0)


def _obstacle(context: StageContext, model: Baseline, usages: Sequence[Usage], usual: Pairing) -> str | None:
    if context.config.pairing == "in-turn":
        return "the settings say so"
    if model.source in (BUILT_IN[INSTRUCTIONS][0], BUILT_IN[PEAK_MEMORY][0]):
        return "the score is no timing"
    if model.seeded or model.independent_tasks:
        return "the score is no timing"
    if context.config.gpus:
        return "each run has a GPU to itself"
    if Plan.of(context.config, model):
        return "runs are too costly to try them together"
    if BENCHMARK_NAME in context.calibration.exclusive:
        return "two copies of the benchmark would collide"
    if not usages:
        return "running together needs python3 where the benchmark runs"
    if not all(usage.can_watch for usage in usages):
        return "this machine cannot tell whether running together is fair"
    if any(map(is_too_large, usages)):
        return "two copies would take over half of the memory"
    if context.config.pairing == "together":
        return None
    if (context.config.max_repeats or FEWEST_PAIRS) < FEWEST_PAIRS:
        return "max_repeats leaves too few runs to try them together"
    if model.seconds < _SHORTEST_SECONDS:
        return "the benchmark is too short to share the CPU evenly"
    if usual.parallel > _MOST_PARALLEL:
        return f"the benchmark uses several threads or processes for {usual.parallel:.0%} of its time"
    if usual.waiting > _MOST_WAITING:
        return f"the benchmark waits for {usual.waiting:.0%} of its time"
    if model.seconds > 60 and not model.is_timing:
        return "the score is not known to be a timing, and a trial would take long"
    return None
