"""`pevo optimize`."""

import contextlib
import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prefect_evo.cli.common import agrees, emit, remark
from prefect_evo.cli.flows import ServerLost, run_flow
from prefect_evo.cli.live import showing_progress
from prefect_evo.coding_agents.installed import found_agent
from prefect_evo.config.load import load_config
from prefect_evo.config.schema import Search
from prefect_evo.config.write import write_study
from prefect_evo.errors import PevoError
from prefect_evo.progress import progress
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import find_repo
from prefect_evo.report.status import describe
from prefect_evo.report.summary import Summary, summarize
from prefect_evo.search.consent import own_last_run
from prefect_evo.search.epochs import resolve_epoch
from prefect_evo.search.outlook import outlook
from prefect_evo.sharing.clone import pushing_meanwhile
from prefect_evo.study.store import Study
from prefect_evo.text import one_line


def optimize(arguments: Namespace) -> None:
    given = {key: value for key, value in vars(arguments).items() if value is not None}
    search = {key: given[key] for key in Search.model_fields if key in given}
    start = {"rebase": arguments.rebase, "allow_dirty": arguments.allow_dirty, "follow": arguments.follow}
    repo = find_repo(Path.cwd())
    search = _with_agent(repo, arguments.study, search)
    with contextlib.ExitStack() as stack:
        if arguments.keep_pushing:
            study = stack.enter_context(Study(repo, load_config(repo.root, arguments.study, search).name))
            stack.enter_context(pushing_meanwhile(study))
        summary = run_study(repo, arguments.study, search, check=arguments.check, **start)
    emit(arguments, asdict(summary), describe(summary))


def _with_agent(repo: Repo, name: str | None, search: dict[str, Any]) -> dict[str, Any]:
    """Add the installed agent if the study names none. A yes at the terminal is kept in pevo.toml."""
    config = load_config(repo.root, name, search)
    with Study(repo, config.name) as study:
        last = own_last_run(study)
    is_resumed = last and last.stop in (None, "interrupted") and "experiments" not in search
    if config.search.agent or config.llm.model or is_resumed or not (agent := found_agent(repo)):
        return search
    remark(f"The study names no agent, and {agent} is installed.")
    found = {"agent": agent}
    if sys.stdin.isatty():
        remark(outlook(load_config(repo.root, name, found | search)))
        if not agrees("Use it, now and from now on?"):
            fix = "choose an agent with --agent; pevo optimize --help lists them."
            raise PevoError("Nothing was run.", fix)
        write_study(repo.root, config.name, {"search": found}, make_current=False)
    return found | search


def run_study(
    repo: Repo,
    name: str | None,
    search: dict[str, Any],
    *,
    check: bool = True,
    follow: str | None = None,
    **start: Any,
) -> Summary:
    """Run the flow with live progress. What can be refused without Prefect is refused before it loads."""
    config = load_config(repo.root, name, search)
    with Study(repo, config.name) as study:
        with study.locked():
            if not follow:
                resolve_epoch(repo, config, study, **start)
        parameters = {**start, **{key: getattr(config.search, key) for key in search}}
        with showing_progress(study):
            progress.info(f"Study {config.name}: {one_line(config.aim)}")
            _run_flow(study, repo=str(repo.root), study=config.name, check=check, follow=follow, **parameters)
        return summarize(study)


def _run_flow(study: Study, /, **parameters: Any) -> None:
    before = study.last_run()
    try:
        run_flow("optimize", **parameters)
    except ServerLost as lost:
        run = study.last_run()
        if not run or run == before or run.stop in ("error", "interrupted"):
            why = f" The run ended because {run.stop_reason}." if run and run != before else ""
            fix = "start it again, then run pevo optimize. No result is lost."
            raise PevoError(lost.cause + why, fix) from None
        progress.warning(f"{lost.cause} The run finished without it, and all its results are stored.")
