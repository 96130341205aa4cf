"""Drawing pairs of runs: one after the other, or together on one core."""

import contextlib
import itertools
import os
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

from prefect_evo.errors import Failure
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.flakes import MAY_BE_CHANCE
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.purposes import TOGETHER
from prefect_evo.evaluation.seeds import draw_seed
from prefect_evo.evaluation.values import BENCHMARK_NAME, Pair, Sample

_FAILURES_IN_A_ROW = 3


def first_sides(rng: random.Random) -> Iterator[int]:
    """Which side starts each pair: 0 for the candidate, and 1 for the parent.

    Of two pairs, each side goes first in one, so that a steady drift cancels.
    """
    return itertools.chain.from_iterable(rng.sample((0, 1), 2) for _ in itertools.count())


class PairRunner:
    """Runs two revisions side by side. Each pair holds a lane alone, and others may use it in between."""

    def __init__(
        self, context: StageContext, model: Baseline, sides: Sequence[CommandRunner], *, swaps: bool = False
    ) -> None:
        """With `swaps`, the two change workspaces every second pair, so that a workspace's bias cancels."""
        self.spent = 0.0
        """The seconds that pairs have taken, without the waits for a lane."""
        self._context, self._model, self._sides, self._swaps = context, model, sides, swaps
        self.drawn, self._swapped, self._purpose = 0, False, TOGETHER

    @classmethod
    @contextlib.contextmanager
    def against_parent(cls, context: StageContext, model: Baseline) -> Iterator[Self]:
        """Where changing workspaces means building again, they change only if a bias was seen."""
        sides = context.candidate, context.parent
        commits = context.request.commits
        swaps = len(commits) == 2 and (model.biased or context.workspace.is_set_up_for(*commits))
        yield (runner := cls(context, model, sides, swaps=swaps))
        if runner._swapped:
            runner._swap()

    def in_turn(self, purpose: str) -> Iterator[Pair]:
        self._purpose = purpose
        for first in first_sides(self._context.rng):
            samples = {}
            with self._next_pair() as (lane, env):
                for side in (first, 1 - first):
                    with self._blaming(side):
                        samples[side] = self._sides[side].sample_in(lane, purpose, self._model, env)
            yield Pair(samples[0], samples[1])

    def together(self) -> Iterator[Pair]:
        """These end when runs keep failing, as those of two copies that collide do."""
        failed: list[dict[int, Sample | Failure]] = []
        for first in first_sides(self._context.rng):
            with self._next_pair() as (lane, env):
                results = self._on_one_core(lane, env, (first, 1 - first))
            ours, theirs = results[0], results[1]
            if isinstance(ours, Sample) and isinstance(theirs, Sample):
                for one in (*failed, results):
                    self._count(one)
                failed = []
                yield Pair(ours, theirs)
            elif len(failed := [*failed, results]) == _FAILURES_IN_A_ROW:
                return

    def _on_one_core(
        self, lane: int, env: dict[str, str], order: tuple[int, int]
    ) -> dict[int, Sample | Failure]:
        context, runners = self._context, [self._sides[side] for side in order]
        core = {"core": context.rng.randrange(2**16), "lane": lane, "lanes": context.request.resources.lanes}
        runs = [runner.prepare(lane, TOGETHER, self._model, env) for runner in runners]
        jobs = [replace(run.job, meter={**run.job.meter, **core}) for run in runs]
        with runs[0].results.watched(), runs[1].results.watched():
            ended = runners[0].workspace.measure_together(jobs[0], runners[1].workspace, jobs[1])
        results: dict[int, Sample | Failure] = {}
        for side, runner, run, finished in zip(order, runners, runs, ended, strict=True):
            with self._blaming(side):
                try:
                    results[side] = runner.conclude(run, finished, self._model)
                except Failure as failure:
                    if failure.outcome not in MAY_BE_CHANCE:
                        raise
                    results[side] = failure
        return results

    def _count(self, results: dict[int, Sample | Failure]) -> None:
        for side, result in results.items():
            tally = self._sides[side].tally(BENCHMARK_NAME)
            if isinstance(result, Failure):
                tally.failures.append(result)
            else:
                tally.passes += 1
            self._sides[side].note_flakes(BENCHMARK_NAME)

    @contextlib.contextmanager
    def _next_pair(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield the lane, and variables that give both sides the same fresh seeds, ours and Python's."""
        if self._swaps and self.drawn % 2:
            started = time.monotonic()
            self._swap()
            self.spent += time.monotonic() - started
        self.drawn += 1
        seeds = {"PEVO_SEED": str(draw_seed(self._context.log.rng, self._purpose))}
        hashing = {"PYTHONHASHSEED": str(self._context.rng.randrange(1, 2**32))}
        with self._sides[0].lane(alone=True) as lane:
            started = time.monotonic()
            yield lane, seeds if "PYTHONHASHSEED" in os.environ else seeds | hashing
            self.spent += time.monotonic() - started

    def _swap(self) -> None:
        ours, theirs = self._sides
        ours.workspace, theirs.workspace, self._swapped = theirs.workspace, ours.workspace, not self._swapped
        for side, runner in enumerate(self._sides):
            assert runner.revision.commit
            with self._blaming(side):
                runner.workspace.materialize(runner.revision.commit, self._context.request.logs)

    def _blaming(self, side: int) -> contextlib.AbstractContextManager[None]:
        is_parent = self._sides[side].revision is self._context.request.parent
        return self._context.blaming_parent() if is_parent else contextlib.nullcontext()
