from prefect_evo.blocks.crew import Jury
from prefect_evo.core.measure.job import Evidence
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.search.verdict import give_verdict
from prefect_evo.core.store.records import Experiment
from prefect_evo.tasks.step import step


@step("judge", "judge {experiment.id}")
def judge(
    run: LiveRun, jury: Jury, experiment: Experiment, evidence: Evidence, *, repair: bool
) -> Experiment:
    """Store the evidence and give the verdict. With `repair`, one that has earned it stays running."""
    verifier = jury.verifier.advise if jury.verifier else None
    return give_verdict(run, experiment, evidence, verifier, repair=repair)
