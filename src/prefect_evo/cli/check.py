"""`pevo check`: measuring that stores nothing."""

import tempfile
from argparse import Namespace
from pathlib import Path

from prefect_evo.cli.common import emit, remark
from prefect_evo.cli.flows import open_machines
from prefect_evo.cli.live import showing_progress
from prefect_evo.core.config.load import load_config
from prefect_evo.core.process.supervisor import supervised
from prefect_evo.core.project import find_repo
from prefect_evo.core.search.epochs import examine_base
from prefect_evo.core.search.plan import make_plan


def check(arguments: Namespace) -> None:
    repo = find_repo(Path.cwd())
    config = load_config(repo.root, arguments.study, {"backend": arguments.backend}).model_copy(
        update={"check": True}
    )
    plan = make_plan(repo, config, None, allow_dirty=arguments.allow_dirty)
    for warning in plan.warnings:
        remark(f"Warning: {warning}")
    with (
        supervised(),
        showing_progress(),
        open_machines(repo, config) as machines,
        tempfile.TemporaryDirectory() as logs,
    ):
        evidence = examine_base(plan, machines, "baseline", Path(logs, "logs"))
    ruler, warnings = evidence.calibration.benchmark, [*plan.warnings, *evidence.calibration.warnings]
    data = {"score": evidence.score, "noisy": ruler.noisy, "spread": ruler.spread, "warnings": warnings}
    emit(arguments, data, ["The benchmark measures the workspace. Next: pevo optimize"])
