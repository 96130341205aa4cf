"""The tasks of the discover flow. Each raises a `Failure` that says what the agent should mend."""

from prefect_evo.coding_agents.base import Agent
from prefect_evo.discovery.discovery import Checked, Discovery
from prefect_evo.errors import Failure
from prefect_evo.tasks.base import step


@step("explore", "explore, round {number}")
def explore(discovery: Discovery, number: int, agent: Agent, objection: Failure | None) -> None:
    """Have the agent write a benchmark, or mend the one that was turned down."""
    agent.metered_edit(discovery.edit_request(number, objection))


@step("review", "check and review, round {number}")
def review(discovery: Discovery, number: int, reviewer: Agent) -> Checked:
    """Put the proposal through `pevo check` and the benchmark reviewer."""
    checked = discovery.check(number)
    discovery.review(number, checked, reviewer)
    return checked
