from prefect_evo.core.search.frontier import choose_parent
from prefect_evo.core.search.roster import Roster
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment
from prefect_evo.tasks.step import step


@step("select frontier", "select frontier by {run.config.search.strategy}")
def select_frontier(run: LiveRun, roster: Roster) -> Experiment:
    """Choose a kept experiment by the study's strategy, and start a child of it for one of the agents."""
    rng = run.rng("frontier", run.study.last_number())
    parent = choose_parent(run.study, run.config.search, rng)
    agent = roster.choose(run.rng("agent", run.study.last_number()))
    run.rules.note_start()
    return run.study.branch_from(parent, agent=agent, run=run.number)
