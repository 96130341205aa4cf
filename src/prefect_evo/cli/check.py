"""`pevo check` and `pevo try`: measuring that stores nothing."""

import tempfile
from argparse import Namespace
from pathlib import Path

from prefect_evo.cli.common import emit, remark
from prefect_evo.cli.live import showing_progress
from prefect_evo.core.config.load import load_config
from prefect_evo.core.discovery.proposal import attempt_proposal
from prefect_evo.core.errors import PevoError
from prefect_evo.core.measure.draft import Draft
from prefect_evo.core.process.supervisor import supervised
from prefect_evo.core.project import find_repo
from prefect_evo.core.search.epochs import examine_base
from prefect_evo.core.search.plan import make_plan
from prefect_evo.core.text import fenced
from prefect_evo.core.workspace.slots import lease_slot


def check(arguments: Namespace) -> None:
    repo = find_repo(Path.cwd())
    config = load_config(repo.root, arguments.study).model_copy(update={"check": True})
    plan = make_plan(repo, config, None, allow_dirty=arguments.allow_dirty)
    for warning in plan.warnings:
        remark(f"Warning: {warning}")
    with (
        supervised(),
        showing_progress(),
        lease_slot(plan.site, "measure") as workspace,
        tempfile.TemporaryDirectory() as logs,
    ):
        evidence = examine_base(plan, workspace, "baseline", Path(logs, "logs"))
    ruler, warnings = evidence.calibration.benchmark, [*plan.warnings, *evidence.calibration.warnings]
    data = {"score": evidence.score, "noisy": ruler.noisy, "spread": ruler.spread, "warnings": warnings}
    emit(arguments, data, ["The benchmark measures the workspace. Next: pevo optimize"])


def attempt(arguments: Namespace) -> int:
    found = Draft.around(Path.cwd())
    if not found:
        raise PevoError(
            "pevo try works only inside an agent's workspace.", "in your checkout, use pevo check."
        )
    draft, workspace = found
    with supervised():
        act = draft.attempt if draft.ruler else attempt_proposal
        passed, report = act(workspace, benchmark=not arguments.gates_only)
    emit(arguments, {"passed": passed, "report": report}, [report if passed else fenced(report)])
    return 0 if passed else 1
