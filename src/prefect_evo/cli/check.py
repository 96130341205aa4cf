"""`pevo check`: measuring that stores nothing."""

import tempfile
from argparse import Namespace
from pathlib import Path

from prefect_evo.backends.start import open_executor
from prefect_evo.cli.common import emit, remark
from prefect_evo.cli.flows import prefect_for
from prefect_evo.cli.live import showing_progress
from prefect_evo.config.load import load_config
from prefect_evo.process.supervisor import supervised
from prefect_evo.repo.project import find_repo
from prefect_evo.search.baseline import evaluate_base, warnings_of
from prefect_evo.search.epochs import resolve_epoch


def check(arguments: Namespace) -> None:
    repo = find_repo(Path.cwd())
    config = load_config(repo.root, arguments.study, {"backend": arguments.backend}).model_copy(
        update={"check": True}
    )
    epoch = resolve_epoch(repo, config, None, allow_dirty=arguments.allow_dirty)
    for warning in epoch.warnings:
        remark(f"Warning: {warning}")
    with (
        supervised(),
        showing_progress(),
        prefect_for(config.search.backend),
        open_executor(repo, config) as executor,
        tempfile.TemporaryDirectory() as logs,
    ):
        evaluation = evaluate_base(epoch, executor, "baseline", Path(logs, "logs"))
    model, warnings = evaluation.calibration.benchmark, [*epoch.warnings, *warnings_of(evaluation)]
    data = {"score": evaluation.score, "noisy": model.noisy, "spread": model.spread, "warnings": warnings}
    assert model.shape
    data |= model.shape.model_dump(include={"source", "line", "unit", "metric_units", "task_units"})
    data |= {key: evaluation.figures()[key] for key in ("metrics", "tasks")}
    emit(arguments, data, ["The benchmark measures the workspace. Next: pevo optimize"])
