from prefect_evo.core.errors import Failure
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment
from prefect_evo.core.workspace.workspace import Workspace
from prefect_evo.tasks.step import step


@step("materialize workspace", "materialize workspace {experiment.id}")
def materialize_workspace(run: LiveRun, experiment: Experiment, workspace: Workspace, *, setup: bool) -> None:
    """Fill an agent's workspace with the parent's commit or, for a repair, with the failed attempt."""
    commit = experiment.commit or run.study.get(experiment.parent).commit
    assert commit
    logs = run.study.evidence_dir(experiment.id, experiment.attempt)
    try:
        workspace.materialize(commit, logs, setup=setup)
    except Failure:  # The set-up may be the very thing to repair.
        workspace.materialize(commit, logs, setup=False)
