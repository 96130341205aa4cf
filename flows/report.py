"""A study's report, as an artifact."""

from typing import Any

from prefect.artifacts import create_markdown_artifact

from prefect_evo.flows._display import name_run
from prefect_evo.flows._runtime import folder_of, masked_flow
from prefect_evo.repo.project import find_repo
from prefect_evo.report.artifacts import key_of
from prefect_evo.report.events import title
from prefect_evo.report.render import contents, render
from prefect_evo.sharing.clone import in_clone
from prefect_evo.study.store import find_study


@masked_flow(name="report")
@in_clone()
def report(repo: str, *, study: str | None = None) -> dict[str, Any]:
    """Keep the study's report as an artifact, and return what `pevo report --json` shows.

    Args:
        repo: The absolute path of the repository on the machine that runs the flow, or its git URL.
        study: The study's name, if it is not the current one.
    """
    with find_study(find_repo(folder_of(repo)), study) as opened:
        name_run(f"{title(opened)}, report")
        create_markdown_artifact(render(opened, "markdown"), f"{key_of(opened)}-report", "The study's report")
        return contents(opened)
