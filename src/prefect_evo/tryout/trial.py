"""Running proposed commands on `HEAD`, in the workspace in which the baseline will be measured."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from prefect_evo.config.load import validated
from prefect_evo.config.schema import StudyConfig
from prefect_evo.discovery.subfolder import from_root
from prefect_evo.errors import Failure
from prefect_evo.evaluation.pipeline import BENCHMARK, COMMAND, COMMAND_LOG, GATES
from prefect_evo.evaluation.suites import Suite
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest, Revision
from prefect_evo.execution.executor import Executor
from prefect_evo.outcome import Outcome
from prefect_evo.profiling.hot_spots import Profile
from prefect_evo.repo.git import Repo
from prefect_evo.scores.shape import ScoreShape
from prefect_evo.search.epochs import resolve_epoch
from prefect_evo.suggest.siblings import with_siblings
from prefect_evo.text import plain
from prefect_evo.workspace.spec import StudySpec

Values = dict[str, Any]


@dataclass(frozen=True)
class Run:
    """A run of a benchmark that ended well."""

    seconds: float
    output: str
    shape: ScoreShape | None
    """None if it gave no score."""
    score: float | None
    problem: str


class Trial:
    """Each method takes settings as seen from the project's folder, and raises a `Failure` if they fail."""

    def __init__(self, repo: Repo, folder: str, given: Values, executor: Executor, logs: Path) -> None:
        self.repo, self.folder, self.given = repo, folder, given
        self._executor, self._logs, self._numbers = executor, logs, itertools.count(1)
        self._specs: dict[str, StudySpec] = {}

    def with_given(self, values: Values) -> Values:
        """With the user's own settings over them."""
        merged = values | self.given
        for key in ("link", "protect"):
            merged[key] = [*dict.fromkeys([*values.get(key, ()), *self.given.get(key, ())])]
        return {key: value for key, value in merged.items() if value not in (None, "", [])}

    def config(self, values: Values) -> StudyConfig:
        merged = {"benchmark": "true", "goal": "min"} | self.with_given(values)
        if self.folder:
            merged = from_root(self.repo, self.folder, merged, new=True)
        merged["link"] = with_siblings(self.repo, merged.get("link", ()))
        return validated(StudyConfig, merged, "the options")

    def set_up(self, values: Values) -> float:
        """Returns the seconds that it took."""
        started = time.monotonic()
        self._passed(self._evaluate(values, ["note-trial"])[0])
        return time.monotonic() - started

    def output_of(self, values: Values, command: str, limit: float) -> tuple[int, str]:
        """Its exit code, and all that it printed."""
        command = self.config(values | {"benchmark": command}).benchmark
        evaluation, logs = self._evaluate(values, COMMAND, limit, command=command)
        return self._passed(evaluation).results[-1].exit_code, _read(logs / COMMAND_LOG)

    def measure(self, values: Values, limit: float) -> Run:
        evaluation, logs = self._evaluate(values, BENCHMARK, limit)
        if evaluation.outcome is not Outcome.NO_SCORE:
            self._passed(evaluation)
        run, shape = evaluation.measurements[-1], evaluation.calibration.benchmark.shape
        return Run(run.seconds, _read(logs / run.log), shape, evaluation.score, evaluation.reason)

    def glance(self, values: Values, limit: float) -> Profile:
        return self._evaluate(values, ["glance"], limit)[0].profile

    def run_gates(self, values: Values) -> list[Suite]:
        evaluation = self._passed(self._evaluate(values, GATES, is_baseline=True)[0])
        return list(evaluation.calibration.suites.values())

    def _evaluate(
        self, values: Values, stages: Sequence[str], limit: float | None = None, **more: Any
    ) -> tuple[Evaluation, Path]:
        config, head = self.config(values), self.repo.head()
        if limit and "timeout" not in self.given:
            config = config.model_copy(update={"timeout": limit})
        if (key := ascii([config.link, config.python_path])) not in self._specs:
            self._specs[key] = resolve_epoch(self.repo, config, tip=head).spec
        spec, logs = replace(self._specs[key], config=config), self._logs / str(next(self._numbers))
        request = EvaluationRequest.of(spec, stages, Revision(id="trial", commit=head), logs, **more)
        return self._executor.evaluate(request), logs

    @staticmethod
    def _passed(evaluation: Evaluation) -> Evaluation:
        if not (verdict := evaluation.verdict).passed:
            raise Failure(verdict.outcome, verdict.reason, verdict.detail)
        return evaluation


def scored(run: Run) -> Run:
    if run.score is None:
        raise Failure(Outcome.NO_SCORE, run.problem, run.output[-3000:])
    return run


def _read(log: Path) -> str:
    return plain(log.read_text(encoding="utf-8", errors="replace"))
