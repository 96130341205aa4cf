"""For a repository without a benchmark: an agent writes one, and the user decides whether to use it."""

from typing import Any

from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import State
from prefect.states import Cancelled

from prefect_evo.blocks.agents.base import Agent
from prefect_evo.blocks.crew import agent_from
from prefect_evo.core.discovery.quest import ROUNDS, Quest, open_quest
from prefect_evo.core.discovery.terms import terms
from prefect_evo.core.discovery.vetting import Checked
from prefect_evo.core.discovery.wording import describe_proposal
from prefect_evo.core.errors import AgentFailure, Interrupted, PevoError
from prefect_evo.core.models.adviser import adviser_spec
from prefect_evo.core.process.supervisor import supervised
from prefect_evo.core.progress import progress
from prefect_evo.core.project import find_repo
from prefect_evo.core.text import fenced, one_line
from prefect_evo.flows.display import name_run
from prefect_evo.flows.support import discreet_flow, folder_of, obeying_cancel, untagged
from prefect_evo.hooks.secrets import mask_json
from prefect_evo.tasks.explore import explore
from prefect_evo.tasks.vet import vet


@discreet_flow(name="discover")
def discover(
    repo: str,
    goal: str,
    *,
    agent: str | None = None,
    model: str | None = None,
    agent_timeout: float | None = None,
    confine: bool = False,
) -> dict[str, Any] | State[Any]:
    """Put a benchmark, gates, a held-out check and pevo.toml on a new branch. Merging it confirms them.

    Args:
        repo: The absolute path of the repository, on the machine that runs the flow.
        goal: What should get better, in words.
        agent: Who writes them, as for optimize. If empty: the model, or else the first host on PATH.
        model: PROVIDER:NAME of the benchmark reviewer. If empty, the agent reviews in a fresh context.
        agent_timeout: The most seconds for one agent call.
        confine: Run the agent and its commands under bubblewrap.
    """
    settings = terms(agent, model, agent_timeout, confine=confine)
    explorer, reviewer = agent_from(settings.agents[0]), agent_from(str(adviser_spec(settings)))
    for member in (explorer, reviewer):
        member.prepare(None)
    try:
        with (
            open_quest(find_repo(folder_of(repo)), goal, settings) as quest,
            supervised(),
            obeying_cancel(),
            untagged(),
        ):
            name_run(f"{quest.repo.root.name}: {quest.goal}")
            checked = _rounds(quest, explorer, reviewer)
            found = mask_json(
                {**checked.view(), "branch": quest.branch(checked.commit), "spent": quest.tally.view()}
            )
    except (Interrupted, KeyboardInterrupt):
        return Cancelled(message="Interrupted. No branch was made.")
    text = "\n".join([*describe_proposal(found), f"To use it: git merge {found['branch']}"])
    create_markdown_artifact(fenced(text, "text"), description="The proposed study")
    return dict(found)


def _rounds(quest: Quest, explorer: Agent, reviewer: Agent) -> Checked:
    objection = None
    for number in range(1, ROUNDS + 1):
        progress.info(f"Round {number} of {ROUNDS}: {one_line(explorer.label, 60)} is writing a benchmark.")
        outcome = explore(quest, number, explorer, objection) or vet(quest, number, reviewer)
        if isinstance(outcome, Checked):
            return outcome
        if isinstance(outcome, AgentFailure):
            raise PevoError(
                f"No study was proposed: {outcome}",
                f"see that the agent is logged in and has time enough. The logs are in {quest.logs}",
            )
        progress.info(f"Turned down: {(objection := outcome)}")
    raise PevoError(
        f"The proposal was turned down {ROUNDS} times. The last time: {objection}",
        f"say more in the goal, or use pevo init. To read it: git show refs/pevo/_discoveries/{quest.name}",
    )
