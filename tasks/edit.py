import functools

from prefect_evo.blocks.crew import Crew
from prefect_evo.core.control import directives
from prefect_evo.core.errors import Failure
from prefect_evo.core.search.assignment import ExperimentAssignment
from prefect_evo.core.search.proposal import commit_edit, edit_label
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment
from prefect_evo.core.workspace.workspace import Workspace
from prefect_evo.tasks.step import step


@step("edit", "edit {experiment.id}")
def edit(
    run: LiveRun, experiment: Experiment, brief: str, workspace: Workspace, crew: Crew
) -> Failure | None:
    """Have the agent edit, and pin what it left as a commit, even if it failed. Returns how it failed."""
    failure, relief = None, functools.partial(crew.roster.has_relief_for, experiment.agent)
    try:
        assignment = ExperimentAssignment(run, experiment, brief, workspace, relief)
        with assignment.within_reach():
            crew.agent_for(experiment).edit(assignment)
        if not workspace.receipt.exists():
            workspace.receipt.write_text(edit_label(experiment))
        directives.note_edited(run.study, experiment)
    except Failure as error:
        failure = error
    try:
        commit_edit(run.study, experiment, workspace)
    except Failure as error:
        failure = failure or error
    return failure
