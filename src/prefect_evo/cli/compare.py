"""`pevo compare`."""

import contextlib
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from prefect_evo.backends.start import open_executor
from prefect_evo.cli.common import emit
from prefect_evo.cli.flows import prefect_for
from prefect_evo.cli.init import proposed_settings
from prefect_evo.cli.live import showing_progress
from prefect_evo.cli.setting_flags import settings_from
from prefect_evo.config.document import read_document, study_tables
from prefect_evo.config.load import load_config, validated
from prefect_evo.config.schema import StudyConfig
from prefect_evo.config.suggest import suggest_for
from prefect_evo.discovery.subfolder import from_root, subfolder_of
from prefect_evo.errors import PevoError
from prefect_evo.execution.executor import Executor, TemporaryExecutor
from prefect_evo.objective import BUILT_IN, WALL_TIME
from prefect_evo.process.supervisor import supervised
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import cache_dir, find_repo
from prefect_evo.report.comparison import as_markdown, as_text, is_regression
from prefect_evo.search.compare import compare_commits
from prefect_evo.text import one_line
from prefect_evo.workspace.files import remove

WORSE = 3


def compare(arguments: Namespace) -> int:
    repo, form = find_repo(Path.cwd()), (arguments.format or "text").lower()
    if form not in ("text", "markdown", "md", "json"):
        raise PevoError(f"--format cannot be {one_line(form, 40)!r}.", "give text, markdown or json.")
    old, new = (_commit(repo, ref) for ref in (arguments.old, arguments.new))
    config = _settings(repo, arguments)
    with contextlib.ExitStack() as stack:
        cache_dir().mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="compare-", dir=cache_dir())).resolve()
        stack.callback(remove, folder)
        stack.enter_context(supervised())
        stack.enter_context(showing_progress())
        executor: Executor = TemporaryExecutor(folder)
        if config.search.backend != "worktree":
            stack.enter_context(prefect_for(config.search.backend))
            executor = stack.enter_context(open_executor(repo, config))
        result = compare_commits(repo, config, old, new, executor, folder / "logs")
    arguments.json = arguments.json or form == "json"
    emit(
        arguments, result, (as_text if form == "text" else as_markdown)(result, arguments.old, arguments.new)
    )
    return WORSE if is_regression(result) else 0


def _commit(repo: Repo, ref: str) -> str:
    if commit := None if ref.startswith("-") else repo.resolve(f"{ref}^{{commit}}"):
        return commit
    raise PevoError(
        f"{one_line(ref, 80)!r} names no commit.",
        "give a branch, a tag or a commit. In a shallow clone, fetch it first.",
    )


def _settings(repo: Repo, arguments: Namespace) -> StudyConfig:
    """The flags over the study's settings, or over those of a benchmark tool that is found.

    Only gates that are given as flags run.
    """
    given, folder = settings_from(arguments), subfolder_of(repo, Path.cwd())
    tables = study_tables(read_document(repo.root) or {})
    known: dict[str, Any] = {}
    if arguments.study or any("benchmark" in table for table in tables.values()):
        known = load_config(repo.root, arguments.study).model_dump(exclude={"gates", "limits"})
    elif "benchmark" not in given:
        given = proposed_settings(repo, suggest_for(repo, folder), gates=False) | given
    if folder:
        given = from_root(repo, folder, given, new=not known)
    values = known | given
    if (values.get("metric") or "").lower() in (WALL_TIME, *BUILT_IN):
        values.setdefault("goal", "min")
    for key in (key for key in ("benchmark", "goal") if key not in values):
        raise PevoError(
            f"--{key} is missing.", 'give both: pevo compare OLD NEW --benchmark "COMMAND" --goal min'
        )
    return validated(StudyConfig, values, "the options")
