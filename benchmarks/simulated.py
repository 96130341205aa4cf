"""An in-memory runner: pevo's real stages, on a repository and a machine that exist only in memory.

A benchmark is a function from a `Run` to what it would print. No process starts and no file is written.
"""

import contextlib
import random
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation import pairs, pipeline
from prefect_evo.evaluation.commands import CommandRunner, OutOfRuns, counted, name_of
from prefect_evo.evaluation.seeds import draw_seed
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest, Revision, Sample, Usage
from prefect_evo.repo.git import Change
from prefect_evo.scores.shape import ScoreShape
from prefect_evo.study.records import Measurement
from prefect_evo.workspace.base import Job
from prefect_evo.workspace.spec import StudySpec

VERDICT = ("reference", "benchmark", "compare", "holdout", "checks")
_MODE = "100644"


@dataclass(frozen=True)
class Run:
    """What one run of the benchmark can see."""

    code: Mapping[str, float]
    """The numbers in `code.py`, which has a line `NAME = NUMBER` for each."""
    seed: int
    purpose: str
    shared: random.Random
    """The same for the two runs of a pair on one core, and else this run's own."""
    is_together: bool


@dataclass(frozen=True)
class Printed:
    score: float
    metrics: Mapping[str, float] = field(default_factory=dict)
    tasks: Mapping[str, float] = field(default_factory=dict)
    megabytes: float = 20
    seconds: float | None = None
    """How long it would take alone."""
    cpu_seconds: float | None = None


Benchmark = Callable[[Run], Printed]


class MemoryRepo:
    """A tree is its files, and a commit is its number in a list of trees."""

    def __init__(self) -> None:
        self.trees: list[dict[str, bytes]] = []

    def add(self, files: dict[str, bytes]) -> str:
        self.trees.append(files)
        return str(len(self.trees) - 1)

    def files(self, commit: str) -> dict[str, str]:
        return dict.fromkeys(self.trees[int(commit)], _MODE)

    def read(self, names: Iterable[str]) -> list[bytes]:
        places = (name.partition(":") for name in names)
        return [self.trees[int(commit)].get(path, b"") for commit, _, path in places]

    def changes(self, old: str, new: str) -> list[Change]:
        before, after = self.trees[int(old)], self.trees[int(new)]
        changed = (path for path in after if after[path] != before.get(path))
        return [Change(path, _MODE, _MODE, f"{old}:{path}", f"{new}:{path}") for path in changed]

    def blob(self, content: bytes) -> bytes:
        return content

    def with_entries(self, commit: str, entries: Mapping[str, tuple[str, bytes]]) -> str:
        return self.add(self.trees[int(commit)] | {path: blob for path, (_, blob) in entries.items()})

    def commit(self, tree: str, parent: str, message: str) -> str:
        return tree

    def git(self, *grep: str, check: bool) -> bytes:
        """No file says that it is generated."""
        return b""

    def text(self, *grep: str, check: bool) -> str:
        *_, pattern, commit = grep
        return "\n".join(
            path for path, text in self.trees[int(commit)].items() if re.search(pattern, text.decode())
        )


class MemoryWorkspace:
    held_up = 0

    def __init__(self, study: "SimulatedStudy") -> None:
        self.study, self.commit = study, ""

    def materialize(self, commit: str, logs: Path) -> None:
        self.commit = commit

    def forget_setup(self) -> None:
        self.commit = ""

    def is_set_up_for(self, *commits: str) -> bool:
        return True

    def lane(self, lanes: int, *, alone: bool) -> contextlib.AbstractContextManager[int]:
        return contextlib.nullcontext(0)

    def run(self, command: str, log: Path) -> None:
        """Nothing is built, so there is nothing to build again."""

    def measure(self, job: Job) -> Sample:
        return self.study.run(self.commit, job, self.study.rng, is_together=False)

    def measure_together(self, job: Job, other: "MemoryWorkspace", other_job: Job) -> tuple[Sample, ...]:
        moment = self.study.rng.random()
        sides = (self.commit, job), (other.commit, other_job)
        return tuple(self.study.run(*side, random.Random(moment), is_together=True) for side in sides)


@dataclass(frozen=True)
class _Prepared:
    purpose: str
    job: Job
    results: Any = field(default_factory=lambda: SimpleNamespace(watched=contextlib.nullcontext))


class MemoryRunner(CommandRunner):
    def sample_once(self, lane, purpose, model, env=None):
        run = self.prepare(lane, purpose, model, env)
        return self.conclude(run, self.workspace.measure(run.job), model)

    def prepare(self, lane, purpose, model, env):
        most = self.request.most_runs
        if most is not None and len(counted(self.log.measurements)) >= most:
            raise OutOfRuns
        variables = {"PEVO_SEED": str(draw_seed(self.log.rng, purpose)), **(env or {})}
        return _Prepared(purpose, Job(purpose, self.request.logs, variables, (), {}))

    def conclude(self, run, sample, model):
        if not self.as_read(run.purpose, model).shape:
            shape = self.workspace.study.shape_of(sample)
            self.log.first_read[name_of(run.purpose)] = model.but(shape=shape)
        usage, about = sample.usage, (self.request.candidate.id, 1, self.revision.id, run.purpose)
        self.log.measurements.append(
            Measurement(
                *about,
                usage.seconds,
                "",
                sample.score,
                sample.metrics,
                sample.tasks,
                created_at="",
                cpu_seconds=usage.cpu_seconds,
                peak_bytes=usage.peak_bytes,
                seed=sample.seed,
            )
        )
        return sample


class SimulatedStudy:
    """A baseline that is measured at once, and verdicts on edits of its numbers."""

    def __init__(
        self,
        benchmark: Benchmark,
        config: StudyConfig,
        rng: random.Random,
        *,
        code: Mapping[str, float] | None = None,
        source: str = "",
        unit: str = "",
        case_unit: str = "",
        seconds: float = 1,
    ) -> None:
        """`source` is the benchmark's script. With a `case_unit`, its tasks are a tool's cases."""
        self.rng, self.now = rng, 0.0
        self._benchmark, self._unit, self._case_unit, self._seconds = benchmark, unit, case_unit, seconds
        self._repo, self._code = MemoryRepo(), {}
        self._spec = StudySpec(self._repo, config, (), ())
        self._files = {"bench.py": source.encode()}
        root = Revision(id="baseline", commit=self.commit(code or {}))
        self.started = self._evaluate(pipeline.CALIBRATION, root)
        self.calibration = self.started.calibration
        self.calibration.reached["code.py"] = True
        self.baseline = self.revision(root, self.started)

    def judge(
        self, parent: Revision | None = None, most_runs: int | None = None, **edit: float
    ) -> Evaluation:
        """The verdict on an edit that sets these numbers. `self.last` is then its revision."""
        parent = parent or self.baseline
        candidate = Revision(
            id=f"exp-{len(self._repo.trees)}", commit=self.commit(self._numbers(parent.commit) | edit)
        )
        more = {"baseline": self.baseline, "kept": self.baseline, "most_runs": most_runs}
        evaluation = self._evaluate(VERDICT, candidate, parent=parent, calibration=self.calibration, **more)
        self.calibration, self.last = evaluation.calibration, self.revision(candidate, evaluation)
        return evaluation

    def versus(self, win: Revision, stages: Iterable[str], **edit: float) -> Evaluation:
        """These stages on another version of a win, which sets these numbers."""
        candidate = Revision(id="version", commit=self.commit(self._numbers(win.commit) | edit))
        gain = abs(win.normalized_score - self.baseline.normalized_score)
        return self._evaluate(stages, candidate, parent=win, calibration=self.calibration, whole_gain=gain)

    def close(self, best: Revision) -> Evaluation:
        return self._evaluate(pipeline.FINAL, best, parent=self.baseline, calibration=self.calibration)

    def revision(self, of: Revision, evaluation: Evaluation) -> Revision:
        runs = (run for run in evaluation.measurements if run.subject == of.id)
        stored = [
            Sample(run.score, seed=run.seed)
            for run in runs
            if run.purpose in ("baseline", "screen", "confirm")
        ]
        figures = {
            name: value for name, value in evaluation.figures().items() if name in Revision.model_fields
        }
        return of.model_copy(update=figures | {"runs": tuple(stored)})

    def shape_of(self, sample: Sample) -> ScoreShape:
        tasks = list(sample.tasks)
        cases = (
            {"task_units": dict.fromkeys(tasks, self._case_unit), "scored": tasks} if self._case_unit else {}
        )
        return ScoreShape(
            source="the last line", unit=self._unit, mentions=1, tasks=tasks, directions={}, **cases
        )

    def run(self, commit: str, job: Job, shared: random.Random, *, is_together: bool) -> Sample:
        seed = int(job.env["PEVO_SEED"])
        printed = self._benchmark(Run(self._numbers(commit), seed, job.command, shared, is_together))
        seconds = printed.seconds or self._seconds
        self.now += seconds
        cpu_seconds = printed.cpu_seconds or seconds
        usage = Usage(seconds * (2 if is_together else 1), cpu_seconds, printed.megabytes * 1e6, 64e9, 0, 0)
        return Sample(printed.score, printed.metrics, printed.tasks, usage, seed)

    def commit(self, code: Mapping[str, float]) -> str:
        text = "".join(f"{name} = {value:.12g}\n" for name, value in code.items())
        return self._repo.add(self._files | {"code.py": text.encode()})

    def _numbers(self, commit: str) -> dict[str, float]:
        if commit not in self._code:
            lines = self._repo.trees[int(commit)]["code.py"].decode().splitlines()
            self._code[commit] = {line.split()[0]: float(line.split()[-1]) for line in lines}
        return self._code[commit]

    def _evaluate(self, stages: Iterable[str], candidate: Revision, **more: Any) -> Evaluation:
        request = EvaluationRequest.model_construct(
            waived=("behaviour", "api", "gain", "slowdowns"),  # There is no code to replay.
            spec=self._spec,
            stages=tuple(stages),
            candidate=candidate,
            logs=Path(),
            seed=str(self.rng.random()),
            **more,
        )
        machine = pipeline.Machine(lambda: MemoryWorkspace(self))
        with (
            mock.patch.object(pipeline, "CommandRunner", MemoryRunner),
            mock.patch.object(pairs, "time", SimpleNamespace(monotonic=lambda: self.now)),
        ):
            return pipeline.run_all(pipeline.StageContext(request, machine))
