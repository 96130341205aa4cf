from prefect_evo.blocks.crew import Crew
from prefect_evo.core.errors import Rejection
from prefect_evo.core.measure.trial import Evidence
from prefect_evo.core.progress import progress
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment, Status
from prefect_evo.tasks.step import step


@step("judge", "judge {experiment.id}")
def judge(run: LiveRun, crew: Crew, experiment: Experiment, evidence: Evidence) -> Experiment:
    """Store the evidence and give the verdict. One that has earned a repair stays running."""
    run.record(evidence)
    if evidence.better and crew.verifier:
        from prefect_evo.core.models.verifier import verify

        try:
            evidence.caveats += verify(crew.verifier.connect, run, experiment, evidence.reason)
        except Rejection as rejection:
            evidence.failure, evidence.standing = rejection, None
    failure = evidence.failure
    if not failure:
        status = Status.KEPT if evidence.better else Status.DISCARDED
        return run.conclude(experiment, status, evidence.reason, detail="", **evidence.figures())
    if (
        failure.repairable
        and experiment.attempt == 1
        and crew.agent.reads_output
        and not run.rules.budget_spent()
    ):
        progress.info(f"{experiment.id}  gets one repair: {failure}")
        return run.study.update(
            experiment, attempt=2, tree=None, reason=failure.reason, detail=failure.detail
        )
    return run.fail(experiment, failure, **evidence.figures())
