"""The agent for a study that names none: the coding agent that is installed, with a budget."""

from typing import Any

from prefect_evo.hosts import hosts_on_path
from prefect_evo.repo.git import Repo

FIRST_BUDGET = 10
"""In dollars, for one run."""


def found_agent(repo: Repo) -> dict[str, Any]:
    """Keys of `[search]`. There are none if no host is installed, or constants are marked for the tuner."""
    hosts = hosts_on_path()
    if not hosts or repo.git("grep", "-lF", "pevo-tune:", "HEAD", check=False):
        return {}
    return {"agent": hosts[0].name} | ({"max_dollars": FIRST_BUDGET} if "dollars" in hosts[0].meters else {})
