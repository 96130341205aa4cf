from prefect_evo.core.search.agenda import Agenda
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment
from prefect_evo.tasks.step import step


@step("select frontier", "select frontier by {run.config.search.strategy}")
def select_frontier(run: LiveRun, agenda: Agenda) -> Experiment:
    """Start a merge or a refinement if one is due, and else a child of the strategy's choice."""
    return agenda.next()
