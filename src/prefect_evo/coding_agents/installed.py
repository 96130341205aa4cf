"""The agent for a study that names none."""

from prefect_evo.coding_agents.tuner import marked_files
from prefect_evo.hosts import hosts_on_path
from prefect_evo.repo.git import Repo


def found_agent(repo: Repo) -> str | None:
    """The first host that is installed, unless constants are marked for the tuner."""
    hosts = hosts_on_path()
    if not hosts or marked_files(repo, "HEAD"):
        return None
    return hosts[0].name
