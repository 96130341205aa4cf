"""`pevo gate check`: the gates alone, on a stored experiment. Nothing is recorded."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from prefect_evo.core.config.schema import Gate
from prefect_evo.core.errors import Failure, PevoError
from prefect_evo.core.machines.base import Errand, Machine
from prefect_evo.core.measure.bench import Bench, Ledger
from prefect_evo.core.measure.ruler import Calibration
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment, GateResult
from prefect_evo.core.workspace.workspace import Workspace

Checked = tuple[list[GateResult], str]
"""Each gate's result, and what went wrong if anything did."""


def check_gates(run: LiveRun, subject: Experiment, draft: Workspace | None) -> Checked:
    """With `draft`, on its files as they lie."""
    if not (draft or subject.commit):
        raise PevoError(f"{subject.id} has no commit to check.", "run this inside its workspace.")
    work, site = partial(_check, subject.id, run.gates(subject), run.calibration()), run.plan.site
    with tempfile.TemporaryDirectory() as logs:
        if draft and not run.machines.remote:
            return work(None, Machine(site, Path(logs), lambda: draft))
        commit = draft.draft_commit() if draft else str(subject.commit)
        return run.machines.run(Errand(site, (commit,), Path(logs)), partial(work, commit))


def _check(
    name: str, gates: Sequence[Gate], calibration: Calibration, commit: str | None, machine: Machine
) -> Checked:
    workspace, ledger = machine.lease(), Ledger(name, 1, machine.logs)
    bench = Bench(workspace, name, ledger, draft=not commit)
    try:
        if commit:
            workspace.materialize(commit, ledger.logs)
        bench.gates(gates, "before", calibration.tests)
        if any(gate.phase == "after" for gate in gates):  # They read what the benchmark wrote.
            with workspace.lane(alone=False) as number:
                bench.score("check", calibration.benchmark, number)
            bench.gates(gates, "after", calibration.tests)
    except Failure as failure:
        return ledger.gates, f"{failure}\n{failure.detail}".strip()
    return ledger.gates, ""
