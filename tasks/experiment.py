from typing import Any

from prefect.client.schemas.objects import State
from prefect.context import TaskRunContext
from prefect.runtime import task_run
from prefect.states import Completed

from prefect_evo.blocks.crew import Crew, Jury
from prefect_evo.core.control.orders import abortable
from prefect_evo.core.errors import Aborted, AgentFailure, Failure, MachineLost, UsageLimit, WorkspaceLost
from prefect_evo.core.measure.job import Evidence
from prefect_evo.core.search import retrying
from prefect_evo.core.search.proposal import admit, drop_repair, is_fruitless
from prefect_evo.core.search.run import COMBINE, ULTRACODE, LiveRun
from prefect_evo.core.store.records import Experiment, Status
from prefect_evo.core.text import one_line
from prefect_evo.core.workspace.slots import lease_slot
from prefect_evo.tasks.edit import edit
from prefect_evo.tasks.escalate import escalate
from prefect_evo.tasks.ideate import ideate
from prefect_evo.tasks.judge import judge
from prefect_evo.tasks.materialize_workspace import materialize_workspace
from prefect_evo.tasks.measure import measure
from prefect_evo.tasks.step import RETRIES, step


@step("experiment", "{experiment.id} from {experiment.parent}", leases=True)
def run_experiment(run: LiveRun, crew: Crew, experiment: Experiment) -> State[Any]:
    """Take one experiment from wherever the store says it is to its verdict, which names the final state."""
    experiment, evidence = run.study.get(experiment.id), None
    repair = crew.agent_for(experiment).reads_output and experiment.agent not in (retrying.AGENT, COMBINE)
    try:
        with abortable(run.study, experiment):
            while experiment.status is Status.RUNNING:  # A second round is the repair.
                if not experiment.tree:
                    experiment = _propose(run, crew, experiment, evidence)
                if experiment.status is Status.RUNNING:
                    experiment, evidence = assess(run, crew, experiment, repair=repair)
    except Aborted:
        experiment = run.abort(experiment)
    except MachineLost as lost:
        experiment = run.give_up(experiment, lost)
    except WorkspaceLost:
        if task_run.run_count <= RETRIES:
            raise
        experiment = run.fail(experiment, Failure(f"its workspace was deleted {RETRIES + 1} times"))
    _show_hypothesis(experiment)
    return Completed(name=experiment.status.title(), message=f"{experiment.hypothesis}: {experiment.reason}")


def assess(
    run: LiveRun, jury: Jury, experiment: Experiment, *, repair: bool = False
) -> tuple[Experiment, Evidence | None]:
    """From a commit to its verdict."""
    experiment = admit(run, experiment)
    if experiment.status is not Status.RUNNING:
        return experiment, None
    machines = run.machines  # First: should the backend be steered now, the job must know of both.
    evidence = measure(run.job(experiment, run.study.get(experiment.parent)), machines)
    decide = judge if evidence.better else judge.fn  # Nothing is left to weigh in one that lost.
    return decide(run, jury, experiment, evidence, repair=repair), evidence


def _show_hypothesis(experiment: Experiment) -> None:
    """The name reaches the server with the task's next state."""
    if (context := TaskRunContext.get()) and experiment.hypothesis:
        context.task_run.name = (
            f"{experiment.id} from {experiment.parent}: {one_line(experiment.hypothesis, 80)}"
        )


def _propose(run: LiveRun, crew: Crew, experiment: Experiment, last: Evidence | None) -> Experiment:
    """The proposing half, which ends in a pinned commit. `last` is the evidence that called for a repair."""
    reads = crew.agent_for(experiment).reads_output
    brief = ideate(run, experiment, None if experiment.agent == ULTRACODE else crew.ideas, read=reads)
    if crew.last_resort and experiment.agent == ULTRACODE and not last:
        return escalate(run, experiment, brief, *crew.last_resort)
    with lease_slot(run.plan.site, "edit") as workspace:
        materialize_workspace(run, experiment, workspace, setup=reads)
        failure = edit(run, experiment, brief, workspace, crew)
    edited = run.study.get(experiment.id)
    if last and (isinstance(failure, AgentFailure) or is_fruitless(run, experiment, edited)):
        edited = drop_repair(run, experiment, last)
    elif isinstance(failure, UsageLimit):
        run.rules.note_given_up()
        edited = run.conclude(edited, Status.INTERRUPTED, failure.reason)
    elif failure:
        edited = run.fail(edited, failure)
    if not last:  # An agent may well have nothing to say to a repair.
        crew.roster.note(experiment.agent, failure if isinstance(failure, AgentFailure) else None)
    return edited
