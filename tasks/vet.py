from prefect_evo.blocks.agents.base import Agent
from prefect_evo.core.discovery.quest import Quest
from prefect_evo.core.discovery.vetting import Checked, check_proposal, review_proposal
from prefect_evo.core.errors import Failure
from prefect_evo.tasks.step import step


@step("vet", "check and review, round {number}")
def vet(quest: Quest, number: int, reviewer: Agent) -> Checked | Failure:
    """Put the proposal through `pevo check` and the benchmark reviewer."""
    try:
        checked = check_proposal(quest, number)
        review_proposal(quest, number, checked, reviewer.advise)
    except Failure as failure:
        return failure
    return checked
