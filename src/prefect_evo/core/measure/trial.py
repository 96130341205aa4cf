"""The measuring half of one experiment, step by step."""

import contextlib
import random
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Literal

from prefect_evo.core.errors import Failure, MachineLost, Rejection
from prefect_evo.core.machines.base import Machine, score_key
from prefect_evo.core.measure import statistics
from prefect_evo.core.measure.bench import HOLDOUT, Bench, Ledger
from prefect_evo.core.measure.job import Evidence, Job
from prefect_evo.core.measure.ruler import Ruler
from prefect_evo.core.measure.score import Reading
from prefect_evo.core.store.records import Experiment
from prefect_evo.core.text import count, figure
from prefect_evo.core.workspace.base import BaseWorkspace

HOLDOUT_PAIRS = 6
REFERENCE = "reference"
"""The purpose of a parent's run on a machine that has not measured it yet."""

Stage = Literal["before", "benchmark", "after", "holdout"]


def averaged(tables: Sequence[dict[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for table in tables for name in table)
    return {name: fmean(table[name] for table in tables if name in table) for name in names}


class Trial:
    def __init__(self, job: Job, machine: Machine) -> None:
        self.job = job
        self.id = job.candidate.id
        self.config = job.site.config
        ledger = Ledger(self.id, job.candidate.attempt, machine.logs)
        self.evidence = Evidence(ledger, job.calibration.model_copy(deep=True))
        self.rng = random.Random(job.seed)
        self._machine = machine
        self._workspaces: dict[str, BaseWorkspace] = {}
        self._benches: dict[str, Bench] = {}

    @contextlib.contextmanager
    def step(self) -> Iterator[None]:
        """A failure ends the step and becomes part of the evidence."""
        try:
            yield
        except Failure as failure:
            self.evidence.failure = failure
            self.evidence.better, self.evidence.standing = False, None
            if not isinstance(failure, Rejection):
                self.evidence.score = None

    def bench(self, experiment: Experiment) -> Bench:
        """Never call this first while holding a lane: set-up takes one."""
        if experiment.id not in self._benches:
            assert experiment.commit
            workspace = self._workspace(experiment)
            workspace.materialize(experiment.commit, self._machine.logs)
            self._benches[experiment.id] = Bench(workspace, experiment.id, self.evidence.ledger)
        return self._benches[experiment.id]

    def stages(self) -> Iterator[Stage]:
        """What is still to do, judging by the evidence so far."""
        yield "before"
        if not self.evidence.failure:
            yield "benchmark"
        if not self.evidence.failure and any(gate.phase == "after" for gate in self.job.gates):
            yield "after"
        if self.evidence.better and self.config.holdout:
            yield "holdout"

    def take(self, stage: Stage) -> None:
        with self.step():
            if stage == "benchmark":
                self.screen()
                self.confirm()
            elif stage == "holdout":
                self.hold_out()
            else:
                self.gate(stage)

    def gate(self, phase: str) -> None:
        if phase == "before" and not self.evidence.calibration.benchmark.noisy:
            # Before any of the candidate's code runs here.
            self._parents_score(REFERENCE, self.evidence.calibration.benchmark)
        self.bench(self.job.candidate).gates(self.job.gates, phase, self.job.calibration.tests)
        self._require_no_echo()

    def look(self) -> None:
        """All the gates and one run, with no verdict."""
        self.gate("before")
        self.screen()
        self.gate("after")

    def screen(self) -> None:
        reading = self.run_once("screen", self.evidence.calibration.benchmark, keep=True)
        self._take([reading])
        self._require_no_echo()
        self.bench(self.job.candidate).require_limits(reading.metrics)

    def confirm(self) -> None:
        """Decide whether the screened score is a gain over the parent."""
        evidence, parent, ruler = self.evidence, self.job.parent, self.evidence.calibration.benchmark
        assert evidence.score is not None and parent.score is not None
        if not ruler.noisy:
            theirs = self._parents_score(REFERENCE, ruler)
            against = f"{figure(evidence.score)} against {figure(theirs)}"
            if statistics.same(evidence.score, theirs):
                evidence.reason = f"a tie with {parent.id} at {figure(theirs)}"
            elif self.config.sign * (evidence.score - theirs) < 0:
                evidence.reason = f"worse than {parent.id}: {against}"
            elif self._repeats("confirm", ruler, evidence.score):
                evidence.better, evidence.standing = True, evidence.score
                if evidence.calibration.roaming and theirs != parent.standing:
                    evidence.standing = self._standing(evidence.score, theirs)
                self._machine.scores[score_key(REFERENCE, self.job.candidate.commit)] = evidence.score
                evidence.reason = f"better than {parent.id}: {against}"
                if self.config.noise == "deterministic":
                    evidence.caveats.append(
                        "it was measured once, because the benchmark is declared deterministic"
                    )
        if ruler.noisy:
            self._confirm_noisy(evidence.score, parent.score, ruler)

    def hold_out(self) -> None:
        """Reject a win that is worse on the held-out check. No figure or output of it leaves here."""
        ruler = self.evidence.calibration.holdout
        assert ruler
        worse = False
        try:
            if not ruler.noisy:
                known = self._parents_score(HOLDOUT, ruler)
                score = self.evidence.holdout = self.run_once(HOLDOUT, ruler).score
                self._machine.scores[score_key(HOLDOUT, self.job.candidate.commit)] = score
                worse = self.config.sign * (score - known) < 0 and not statistics.same(score, known)
                worse = worse and self._repeats(HOLDOUT, ruler, score)
            if ruler.noisy:
                comparison = self.run_pairs(HOLDOUT, ruler, HOLDOUT_PAIRS)
                self.evidence.holdout = self.config.sign * fmean(comparison.candidate)
                worse = statistics.is_worse(comparison.gains, ruler.spread)
        except Failure:
            raise Rejection("the held-out check failed on it") from None
        if worse:
            raise Rejection(f"worse than {self.job.parent.id} on the held-out check")

    def run_once(self, purpose: str, ruler: Ruler, *, keep: bool = False) -> Reading:
        bench = self.bench(self.job.candidate)
        with bench.workspace.lane(alone=ruler.noisy) as number:
            return bench.score(purpose, ruler, number, keep=keep)

    def run_pairs(self, purpose: str, ruler: Ruler, pairs: int) -> statistics.Comparison:
        pairs = min(pairs, self.config.max_repeats or pairs)
        with self._draws(purpose, ruler, []) as draws:
            *_, comparison = statistics.interleave(*draws, self.rng, pairs)
        return comparison

    def is_needless(self, gain: float) -> bool:
        """Whether the candidate, which lacks a part of its parent, does as well. Screen it first."""
        ruler, score = self.evidence.calibration.benchmark, self.evidence.score
        assert score is not None
        if not ruler.noisy:
            theirs = self._parents_score(REFERENCE, ruler)
            return statistics.same(score, theirs) or self.config.sign * (score - theirs) > 0
        with self._draws("trim", ruler, []) as draws:
            pairs = min(statistics.MOST_PAIRS, self.config.max_repeats or statistics.MOST_PAIRS)
            for comparison in statistics.interleave(*draws, self.rng, pairs):
                verdict = statistics.is_needless([-one for one in comparison.gains], gain)
                if verdict is not None:
                    return verdict
        return False

    def _workspace(self, experiment: Experiment) -> BaseWorkspace:
        if experiment.id not in self._workspaces:
            self._workspaces[experiment.id] = self._machine.lease()
        return self._workspaces[experiment.id]

    def _parents_score(self, purpose: str, ruler: Ruler) -> float:
        """Its deterministic score on this machine. It borrows the candidate's workspace, with its set-up."""
        parent, scores = self.job.parent, self._machine.scores
        stored = parent.holdout if purpose == HOLDOUT else parent.score
        assert stored is not None and parent.commit
        if not self.evidence.calibration.roaming:
            return stored
        if (key := score_key(purpose, parent.commit)) not in scores:
            workspace = self._workspace(self.job.candidate)
            self._benches.pop(self.id, None)
            try:
                workspace.materialize(parent.commit, self._machine.logs)
                with workspace.lane(alone=False) as number:
                    scores[key] = (
                        Bench(workspace, parent.id, self.evidence.ledger).score(purpose, ruler, number).score
                    )
            except Failure as failure:
                said = "the held-out check failed" if purpose == HOLDOUT else failure
                raise MachineLost(f"The machine could not measure {parent.id}: {said}.") from None
        return scores[key]

    def _standing(self, ours: float, theirs: float) -> float:
        """A score on the baseline's scale, from one that was measured beside the parent's."""
        standing = self.job.parent.standing
        assert standing is not None
        return standing * ours / theirs if min(ours, theirs, standing) > 0 else standing + ours - theirs

    def _require_no_echo(self) -> None:
        """A score that also shows up under a gate came from the code, not from the benchmark."""
        for gate, echo in self.evidence.ledger.echoes.items():
            if echo == self.evidence.score and gate in self.job.calibration.scoreless_gates:
                self.evidence.score = None
                raise Rejection(f"the code prints the score itself: gate {gate} showed {figure(echo)} too")

    def _repeats(self, purpose: str, ruler: Ruler, score: float) -> bool:
        """Whether a second run agrees. If it does not, the ruler is noisy from now on."""
        if self.config.noise == "deterministic":
            return True
        again = self.run_once(purpose, ruler).score
        if not statistics.same(again, score):
            ruler.noisy, ruler.spread = True, statistics.spread_of([score, again])
        return not ruler.noisy

    @contextlib.contextmanager
    def _draws(
        self, purpose: str, ruler: Ruler, readings: list[Reading]
    ) -> Iterator[tuple[statistics.Draw, statistics.Draw]]:
        """Hold a lane alone, and yield ways to run the candidate and the parent in it."""
        ours, theirs = self.bench(self.job.candidate), self.bench(self.job.parent)

        def run_candidate() -> float:
            readings.append(ours.score(purpose, ruler, number))
            return self.config.sign * readings[-1].score

        def run_parent() -> float:
            try:
                return self.config.sign * theirs.score(purpose, ruler, number).score
            except Failure as failure:
                raise Failure(
                    f"on {self.job.parent.id}, run for comparison, {failure}", failure.detail
                ) from None

        with ours.workspace.lane(alone=True) as number:
            yield run_candidate, run_parent

    def _confirm_noisy(self, screened: float, parent_score: float, ruler: Ruler) -> None:
        evidence, parent, sign = self.evidence, self.job.parent, self.config.sign
        readings: list[Reading] = []
        with self._draws("confirm", ruler, readings) as draws:
            comparison = statistics.compare(
                sign * screened,
                *draws,
                parent_score=None if evidence.calibration.roaming else sign * parent_score,
                spread=parent.spread or ruler.spread,
                rng=self.rng,
                most_pairs=self.config.max_repeats,
            )
        if not readings:
            evidence.reason = f"no better than {parent.id} in the screening run"
            return
        self._take(readings)
        ours, theirs = sign * fmean(comparison.candidate), sign * fmean(comparison.parent)
        runs = f"{figure(ours)} against {figure(theirs)} over {count(len(readings), 'fresh pair')} of runs"
        if not comparison.better:
            evidence.reason = f"no gain over {parent.id} beyond the noise: {runs}"
            return
        self.bench(self.job.candidate).require_limits(evidence.metrics)
        evidence.standing = self._standing(ours, theirs)
        evidence.better, evidence.reason = True, f"better than {parent.id}: {runs}"
        evidence.spread = statistics.spread_of(comparison.candidate) if comparison.proven else parent.spread
        if not comparison.proven:
            evidence.caveats.append(
                f"it is likely but not proven, because repeats are capped at {len(readings)}"
            )

    def _take(self, readings: Sequence[Reading]) -> None:
        self.evidence.score = fmean(reading.score for reading in readings)
        self.evidence.metrics = averaged([reading.metrics for reading in readings])
        self.evidence.tasks = averaged([reading.tasks for reading in readings])


def take_trial(job: Job, machine: Machine) -> Evidence:
    trial = Trial(job, machine)
    for stage in trial.stages():
        trial.take(stage)
    return trial.evidence
