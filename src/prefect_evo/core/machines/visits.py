"""An agent's own runs on another machine: `pevo try` and `pevo exec`. None is on one that measures."""

from functools import partial
from pathlib import Path

from pydantic import BaseModel

from prefect_evo.core.errors import Failure
from prefect_evo.core.machines.base import Errand, Machine, Machines
from prefect_evo.core.measure.draft import Draft
from prefect_evo.core.workspace.base import BaseWorkspace
from prefect_evo.core.workspace.workspace import Workspace

OUTPUT = "output.log"


class Visit(BaseModel):
    command: str | None = None
    """Without one, the gates run."""
    benchmark: bool = False


class Answer(BaseModel):
    code: int
    report: str = ""


def pay_visit(machines: Machines, draft: Draft, workspace: Workspace, visit: Visit, logs: Path) -> Answer:
    """On the workspace's files as they lie. A command's output goes to `OUTPUT` in `logs`."""
    if not machines.remote:
        return _perform(draft, visit, workspace, logs)
    try:
        commit = workspace.draft_commit()
    except Failure as failure:
        return Answer(code=1, report=f"{failure}\n{failure.detail}")
    errand = Errand(draft.site, (commit,), logs, purpose="edit")
    return machines.run(errand, partial(_arrive, draft, visit, commit))


def _arrive(draft: Draft, visit: Visit, commit: str, machine: Machine) -> Answer:
    workspace = machine.lease()
    try:
        workspace.materialize(commit, machine.logs)
    except Failure as failure:
        return Answer(code=1, report=f"Not passing: {failure}.\n{failure.detail}")
    return _perform(draft, visit, workspace, machine.logs)


def _perform(draft: Draft, visit: Visit, workspace: BaseWorkspace, logs: Path) -> Answer:
    if visit.command is None:
        passed, report = draft.attempt(workspace, benchmark=visit.benchmark)
        return Answer(code=0 if passed else 1, report=report)
    with workspace.lane(alone=False):
        finished = workspace.run(visit.command, logs / OUTPUT)
    if finished.timeout is not None:
        return Answer(code=124, report=f"The command {finished.problem}.")
    return Answer(code=finished.exit_code if finished.exit_code >= 0 else 128 - finished.exit_code)


def describe_machine(commit: str, machine: Machine) -> str:
    workspace = machine.lease()
    workspace.materialize(commit, machine.logs)
    return workspace.run(
        'echo "$(uname -srm), $(getconf _NPROCESSORS_ONLN) cores"', machine.logs / OUTPUT
    ).output
