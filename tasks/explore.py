from prefect_evo.blocks.agents.base import Agent
from prefect_evo.core.discovery.quest import Quest
from prefect_evo.core.errors import Failure
from prefect_evo.tasks.step import step


@step("explore", "explore, round {number}")
def explore(quest: Quest, number: int, agent: Agent, objection: Failure | None) -> Failure | None:
    """Have the agent write a benchmark, or mend the one that was turned down. Returns how it failed."""
    try:
        agent.edit(quest.assignment(number, objection))
    except Failure as failure:
        return failure
    return None
