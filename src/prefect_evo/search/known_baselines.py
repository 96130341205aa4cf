"""Baselines that this machine has measured lately, so that check, discover, a run and ship share one.

One serves for the same files, settings, data and environment. What no digest can cover, such as a service
that the benchmark calls, is left to a day's limit and to one fresh run, which must agree with it.
"""

import contextlib
import hashlib
import json
import re
import shutil
import socket
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel

from prefect_evo.config.document import FILE_NAME
from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.artifacts import ARTIFACTS, CHECKPOINT
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.pipeline import BENCHMARK
from prefect_evo.evaluation.plan import Plan
from prefect_evo.evaluation.stored import StoredEvaluation
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest, Sample, StageResult
from prefect_evo.execution.executor import Executor
from prefect_evo.hooks import locations
from prefect_evo.hooks.secrets import mask_json
from prefect_evo.isolation.installs import python_on_path
from prefect_evo.repo.project import data_dir
from prefect_evo.search.epochs import EpochSpec
from prefect_evo.workspace.environment import inherited
from prefect_evo.workspace.files import emptied, remove

_LASTS = 24 * 3600
_KEPT = 6
_FILE, _LOGS = "baseline.json", "logs"
_CONFIRMING = "confirming"
_NOT_OF_A_BASELINE = {"search", "llm", "ultracode", "automation", "name", "check"}
_PASSING = re.compile(r"_|PWD|SHLVL|COLUMNS|LINES|DO_NOT_TRACK|(TERM|TMUX|SSH|PREFECT|PEVO)\w*")
"""Variables that tell terminals and our own commands apart, and that no score depends on."""
_SPREADS, _DRIFT = 4, 2


class _Stored(BaseModel):
    evaluation: StoredEvaluation
    samples: Sequence[Sample]
    is_sparing: bool
    is_checked: bool

    def as_evaluation(self, name: str) -> Evaluation:
        """That of a baseline with this name."""
        found = self.evaluation.as_evaluation().with_result(StageResult(samples=self.samples))
        runs = [replace(run, experiment=name, subject=name) for run in found.measurements]
        return replace(found, measurements=runs, gates=[replace(run, experiment=name) for run in found.gates])


def remember(epoch: EpochSpec, evaluation: Evaluation, logs: Path) -> None:
    """Keep a baseline, unless it has faults that its owner may mend without a commit."""
    known, config = evaluation.calibration, epoch.spec.config
    has_faults = known.flaky or any(suite.failing for suite in known.suites.values())
    if has_faults or known.benchmark.is_object:
        return
    folder = emptied(_folder(epoch))
    shutil.copytree(logs, folder / _LOGS, ignore=shutil.ignore_patterns(ARTIFACTS, CHECKPOINT))
    stored = _Stored(
        evaluation=StoredEvaluation.of(evaluation),
        samples=evaluation.samples,
        is_sparing=_is_sparing(config, known.benchmark),
        is_checked=config.check,
    )
    locations.write(folder / _FILE, json.dumps(mask_json(stored.model_dump(mode="json"))))
    with contextlib.suppress(FileNotFoundError):  # Another command may be clearing up too.
        for old in sorted(folder.parent.iterdir(), key=lambda one: -one.stat().st_mtime)[_KEPT:]:
            remove(old)


def forget(epoch: EpochSpec) -> None:
    remove(_folder(epoch))


def recall(epoch: EpochSpec, request: EvaluationRequest, executor: Executor) -> Evaluation | None:
    """What the request would show, with the fresh run as its last measurement, and with its logs in place."""
    folder, config = _folder(epoch), epoch.spec.config
    try:
        age = time.time() - (folder / _FILE).stat().st_mtime
        stored = _Stored.model_validate_json((folder / _FILE).read_bytes())
    except (OSError, ValueError):
        return None
    found, known = stored.as_evaluation(request.candidate.id), stored.evaluation.calibration
    if age > _LASTS or (config.check and not stored.is_checked):
        return None
    if stored.is_sparing and not _is_sparing(config, known.benchmark):
        return None
    fresh = executor.evaluate(
        request.but(spec=known.applied_to(request.spec), stages=BENCHMARK, calibration=known)
    )
    if not (fresh.verdict.passed and _agrees(fresh, found, config)):
        forget(epoch)
        emptied(request.logs)
        return None
    runs = [*found.measurements]
    for run in fresh.measurements:
        log = (request.logs / run.log).rename(request.logs / f"{_CONFIRMING}-{run.log}")
        runs.append(replace(run, purpose=_CONFIRMING, log=log.name))
    shutil.copytree(folder / _LOGS, request.logs, dirs_exist_ok=True)
    return replace(found, measurements=runs)


def _agrees(fresh: Evaluation, found: Evaluation, config: StudyConfig) -> bool:
    model, now, then = found.calibration.benchmark, fresh.samples[0], found.samples[0]
    if not model.noisy:
        return now.repeats(then, model)
    usual = found.score or 0
    if abs(now.score - usual) <= _SPREADS * model.spread:
        return True
    # A busy machine stretches a timing, which is only ever compared in fresh pairs, but not its CPU time.
    if not (model.may_drift(vars(config)) and now.usage):
        return False
    return model.cpu_seconds / _DRIFT <= now.usage.cpu_seconds <= model.cpu_seconds * _DRIFT


def _is_sparing(config: StudyConfig, model: Baseline) -> bool:
    """Whether runs are so costly that a calibration leaves some out."""
    return config.is_metered or bool(Plan.of(config, model))


def _folder(epoch: EpochSpec) -> Path:
    """It has the held-out runs, so it lies with the store, and not near any workspace."""
    repo, config = epoch.spec.repo, epoch.spec.config
    entries = repo.text("ls-tree", epoch.base).splitlines()
    variables = inherited(for_agent=False, passed=config.pass_env)
    about = (
        version("prefect-evo"),
        socket.gethostname(),
        [entry for entry in entries if not entry.endswith(f"\t{FILE_NAME}")],
        epoch.fingerprint,
        config.model_dump(exclude=_NOT_OF_A_BASELINE),
        config.search.backend,
        sorted(item for item in variables.items() if not _PASSING.fullmatch(item[0])),
        sorted(
            one.name for one in Path(python_on_path()).parent.parent.glob("lib/python*/*-packages/*-info")
        ),
    )
    return data_dir(repo) / "baselines" / hashlib.sha256(ascii(about).encode()).hexdigest()[:16]
