"""`pevo discover`."""

from argparse import Namespace
from pathlib import Path

from prefect_evo.cli.common import agrees, budget_from, emit, remark
from prefect_evo.cli.flows import run_flow
from prefect_evo.cli.live import showing_progress
from prefect_evo.discovery.discovery import describe_proposal, discovery_config, require_discoverable
from prefect_evo.repo import user_repo
from prefect_evo.repo.project import find_repo


def discover(arguments: Namespace) -> None:
    repo = find_repo(Path.cwd())
    goal = arguments.goal
    require_discoverable(repo, goal)
    chosen = {"agent": arguments.agent, "model": arguments.model, "confine": arguments.confine}
    chosen |= budget_from(arguments)
    timeout = discovery_config(timeout=arguments.agent_timeout, **chosen).search.agent_timeout
    with showing_progress():
        found = run_flow("discover", repo=str(repo.root), goal=goal, agent_timeout=timeout, **chosen)
    branch = found["branch"]
    remark("\n".join(describe_proposal(found)))
    if merged := arguments.yes or agrees("Merge it into your checkout?"):
        user_repo.fast_forward(repo, branch, f"run git merge {branch} yourself, and then pevo optimize.")
    line = "Merged. Next: pevo optimize" if merged else f"To use it: git merge {branch} && pevo optimize"
    emit(arguments, {**found, "merged": merged}, [line])
