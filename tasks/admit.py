from prefect_evo.core.search import proposal
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment
from prefect_evo.tasks.step import step


@step("admit", "admit {experiment.id}")
def admit(run: LiveRun, experiment: Experiment) -> Experiment:
    """Turn away an edit that is empty, out of scope or already measured. An admitted one stays running."""
    return proposal.admit(run, experiment)
