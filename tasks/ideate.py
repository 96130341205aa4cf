from prefect_evo.core.search.brief import hand_out_brief
from prefect_evo.core.search.ideas import Ideas
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment
from prefect_evo.tasks.step import step


@step("ideate", "ideate {experiment.id}")
def ideate(run: LiveRun, experiment: Experiment, ideas: Ideas | None, *, read: bool) -> str:
    """Gather what the study has learnt into a brief, with one of the ideator's ideas if it is their turn."""
    idea = ideas.take(run, experiment) if ideas and read else ""
    return hand_out_brief(run, experiment, read=read, idea=idea)
