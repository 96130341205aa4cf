"""A profile from production as the target of a study."""

from pathlib import Path

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.baseline import Baseline, Calibration
from prefect_evo.evaluation.pipeline import PROFILE
from prefect_evo.evaluation.values import EvaluationRequest, Revision
from prefect_evo.execution.executor import Executor
from prefect_evo.profiling.hot_spots import Profile, Sources
from prefect_evo.profiling.likeness import read_target
from prefect_evo.repo.git import Repo
from prefect_evo.scope import Scope
from prefect_evo.search.epochs import EpochSpec


def target_in(repo: Repo, file: Path) -> Profile:
    head = repo.head()
    scope = Scope(repo, head, StudyConfig.without_benchmark())
    sources = Sources(scope.files, scope.editable_files, lambda path: repo.read([f"{head}:{path}"])[0])
    return read_target(file, sources)


def profile_of(epoch: EpochSpec, executor: Executor, logs: Path) -> Profile:
    """That of the benchmark on the base commit."""
    known, base = Calibration(benchmark=Baseline(kind="speed")), Revision(id="baseline", commit=epoch.base)
    return executor.evaluate(EvaluationRequest.of(epoch.spec, PROFILE, base, logs, calibration=known)).profile
