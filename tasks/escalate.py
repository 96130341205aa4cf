from functools import partial

from prefect_evo.blocks.team import BlockTeam
from prefect_evo.core.control import directives
from prefect_evo.core.errors import Failure, PevoError
from prefect_evo.core.models.tally import Tally
from prefect_evo.core.search.escalation import Escalation
from prefect_evo.core.search.proposal import record_commit
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment
from prefect_evo.core.ultra.pipeline import Pipeline
from prefect_evo.core.ultra.records import Terms, UltraConfig
from prefect_evo.tasks.stage import run_stage
from prefect_evo.tasks.step import step


@step("escalate", "escalate {experiment.id}")
def escalate(
    run: LiveRun, experiment: Experiment, brief: str, team: BlockTeam, config: UltraConfig
) -> Experiment:
    """Propose by ultracode, and pin what it chose as the experiment's commit."""
    study, workshop = run.study, Escalation(run, experiment)
    tally = Tally(partial(run.spend, experiment.id))
    terms = Terms(study.evidence_dir(experiment.id, 1), run.config.search.agent_timeout, tally)
    try:
        result = Pipeline(brief, config, terms, partial(run_stage, team, workshop), workshop).run()
    except PevoError as error:
        return run.fail(experiment, Failure(error.cause))
    directives.note_edited(study, experiment)
    commit = result.commit or workshop.base
    authors = (one for one in result.stages if one.commit and not study.repo.changes(one.commit, commit))
    experiment = study.update(experiment, hypothesis=next((one.output for one in authors), ""))
    return record_commit(study, experiment, study.repo.tree_of(commit))
