"""A study's report, as an artifact."""

import contextlib
from typing import Any

from prefect.artifacts import create_markdown_artifact

from prefect_evo.core.project import find_repo
from prefect_evo.core.report.contents import contents
from prefect_evo.core.report.events import title
from prefect_evo.core.report.exhibits import key_of
from prefect_evo.core.report.formats import render
from prefect_evo.core.store.catalog import find_study
from prefect_evo.flows.display import name_run
from prefect_evo.flows.support import discreet_flow, folder_of


@discreet_flow(name="report")
def report(repo: str, *, study: str | None = None) -> dict[str, Any]:
    """Keep the study's report as an artifact, and return what `pevo report --json` shows.

    Args:
        repo: The absolute path of the repository, on the machine that runs the flow.
        study: The study's name, if it is not the current one.
    """
    with contextlib.closing(find_study(find_repo(folder_of(repo)), study)) as opened:
        name_run(f"{title(opened)}, report")
        create_markdown_artifact(render(opened, "markdown"), f"{key_of(opened)}-report", "The study's report")
        return contents(opened)
