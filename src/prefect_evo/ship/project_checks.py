"""The project's own formatter, linter, type checker and hooks, run on a change in a throwaway workspace."""

import contextlib
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

from prefect_evo.conventions.tools import Tool, is_tool_config, project_tools
from prefect_evo.errors import Failure, PevoError
from prefect_evo.findings import Finding, State
from prefect_evo.process.command import Finished
from prefect_evo.process.supervisor import supervised
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import ABSENT, SUBMODULE, SYMLINK, Repo
from prefect_evo.repo.project import workspaces_dir
from prefect_evo.ship.complaints import compared, finding, is_missing, not_installed, not_run
from prefect_evo.text import tail
from prefect_evo.workspace.local import Workspace
from prefect_evo.workspace.spec import StudySpec

DETECT, OFF = "auto", "none"
_SECONDS = 1800
_READ_IMPORTS = ("mypy", "pyright", "pylint", "eslint", "tsc", "go vet", "cargo clippy")
"""The tools that need what set-up installs or generates."""


class ProjectChecks:
    """Each tree is judged against the commit `onto`, and by the tools' settings there."""

    def __init__(self, spec: StudySpec, onto: str, formatter: str | None, *, hooks: bool) -> None:
        self._spec, self._repo, self._onto = spec, spec.repo, onto
        self._formatter, self._hooks = formatter, hooks
        self._own_command = formatter if formatter not in (DETECT, OFF) else None
        self._cleanup = contextlib.ExitStack()
        self._runs: dict[tuple[str, Tool], tuple[Finished, str]] = {}
        self._wants_setup = self._setup_failed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def commands(self, paths: Iterable[str]) -> list[str]:
        """What is run on a change to these files."""
        commands = [tool.command for tool in self._tools(paths)]
        return [self._own_command, *commands] if self._own_command else commands

    def formatted(self, tree: str) -> str:
        """The tree with what the formatter and the hooks did to the changed files, and to no other."""
        if not (paths := self._changed(tree)):
            return tree
        formatters = [tool for tool in self._tools(paths) if tool.kind == "formatter"]
        if self._formatter == DETECT and not formatters:
            fix = 'give its command, as in --format "make fmt".'
            raise PevoError("No formatter is set up here for the changed files.", fix)
        for tool in formatters:
            run, tree = self._format(tool, tree)
            if run.problem and self._formatter == DETECT:
                raise _refusal(tool.command, run)
        if self._own_command:
            tree = self._mended_by(self._own_command, tree)
        if self._hooks:
            tree = self._mended_by(hook_command(self._repo, self._onto), tree)
        return tree

    def findings(self, tree: str) -> list[Finding]:
        """One for each tool that the project uses on the changed files."""
        return [self._finding(tool, tree) for tool in self._tools(self._changed(tree))]

    def _finding(self, tool: Tool, tree: str) -> Finding:
        if tool.kind == "formatter":
            run, tidy = self._format(tool, tree)
            if tidy != tree:
                diff = self._repo.diff(tree, tidy, "-U1").decode(errors="replace")
                return finding(tool, State.HELD, "would format the change differently", diff)
            _, whole = self._run(tool, self._with_old_config(tree))
            if not run.problem and self._taking(tree, whole, self._sources(tree)) != tree:
                return finding(tool, State.PASSED, "failed before, so the project's own layout was kept")
        else:
            run, _ = self._run(tool, self._with_old_config(tree))
        if not run.problem:
            return finding(tool, State.PASSED, "passes")
        if is_missing(run):
            return not_run(tool, run)
        before, _ = self._before(tool, tree)
        return compared(tool, before, run, self._workspace.path)

    def _format(self, tool: Tool, tree: str) -> tuple[Finished, str]:
        """The formatter's run, and the tree in which it has changed only the change's own lines."""
        paths = self._sources(tree)
        run, after = self._run(tool, self._with_old_config(tree))
        tidy = self._taking(tree, after, paths)
        if run.problem or tidy == tree:
            return run, tree
        before, tidy_before = self._before(tool, tree)
        untidy = paths.intersection(one.path for one in self._repo.changes(self._onto, tidy_before))
        if before and before.problem:
            return before, tree
        if not untidy:
            return run, tidy
        # The project does not keep these files formatted. Its own lines come back by a merge, which counts
        # only where it has no conflict, and formats to the same text.
        merged, conflicts = self._repo.merge(self._taking(self._onto, tidy_before, untidy), tidy, self._onto)
        merged = self._taking(merged, tree, conflicts)
        _, again = self._run(tool, self._with_old_config(merged))
        unsound = untidy.intersection(one.path for one in self._repo.changes(tidy, again))
        return run, self._taking(merged, tree, unsound)

    def _before(self, tool: Tool, tree: str) -> tuple[Finished | None, str]:
        """The tool's run at `onto`, on those of the changed files that are there."""
        old = {one.path for one in self._repo.changes(self._onto, tree) if one.old_mode != ABSENT}
        for same in self._tools(path for path in self._changed(tree) if path in old):
            if same.name == tool.name:
                return self._run(same, self._onto)
        return None, self._onto

    def _tools(self, paths: Iterable[str]) -> list[Tool]:
        sources = [path for path in paths if not is_tool_config(path)]
        tools = project_tools(self._repo, self._onto, sources, must_format=self._formatter == DETECT)
        if self._formatter == OFF or self._own_command:
            return [tool for tool in tools if tool.kind != "formatter"]
        return tools

    def _changed(self, tree: str) -> list[str]:
        changes = self._repo.changes(self._onto, tree)
        return [one.path for one in changes if one.new_mode not in (ABSENT, SYMLINK, SUBMODULE)]

    def _sources(self, tree: str) -> set[str]:
        return {path for path in self._changed(tree) if not is_tool_config(path)}

    def _taking(self, tree: str, source: str, paths: Iterable[str]) -> str:
        """The tree in which these paths are as in `source`."""
        wanted = set(paths)
        return self._repo.with_files_of(tree, source, lambda path: path in wanted)

    def _with_old_config(self, tree: str) -> str:
        return self._repo.with_files_of(tree, self._onto, is_tool_config)

    def _run(self, tool: Tool, tree: str) -> tuple[Finished, str]:
        """A tool's run on a tree, and the tree that it leaves. Set-up runs only once a tool needs it."""
        if (tree, tool) not in self._runs:
            self._wants_setup |= tool.name in _READ_IMPORTS
            self._hold(tree)
            run = self._execute(["sh", "-c", tool.command])  # Its file names hold no placeholders.
            if run.problem and self._spec.config.setup and not self._wants_setup:
                self._wants_setup = True
                return self._run(tool, tree)
            left = self._workspace.snapshot().tree if tool.kind == "formatter" else tree
            self._runs[tree, tool] = run, left
        return self._runs[tree, tool]

    def _mended_by(self, command: str, tree: str) -> str:
        self._hold(tree)
        (self._workspace.path / ".git/HEAD").write_text(f"{self._onto}\n")  # A hook expects a staged change.
        for _ in range(2):  # A hook that mends a file fails, and passes the next time.
            run = self._execute(command, network=True)
            self._execute("git add --update")
            if not run.problem:
                return self._taking(tree, self._workspace.snapshot().tree, self._changed(tree))
        raise _refusal(command, run)

    @cached_property
    def _workspace(self) -> Workspace:
        (home := workspaces_dir(self._repo, "_checks")).mkdir(parents=True, exist_ok=True)
        folder = tempfile.TemporaryDirectory(dir=home, ignore_cleanup_errors=True)
        return Workspace.made(self._spec, Path(self._cleanup.enter_context(folder)))

    def _hold(self, tree: str) -> None:
        workspace = self._workspace
        commit = self._repo.commit(self._repo.tree_of(tree), self._onto, "To be checked")
        setup = self._wants_setup and not self._setup_failed
        try:
            with supervised():
                workspace.materialize(commit, workspace.scratch, setup=setup)
        except Failure:  # The user's own tools may still serve.
            self._setup_failed = True
        theirs, ours = self._repo.root / "node_modules", workspace.path / "node_modules"
        if theirs.is_dir() and not os.path.lexists(ours):
            ours.symlink_to(theirs)

    def _execute(self, command: str | list[str], *, network: bool = False) -> Finished:
        workspace = self._workspace
        env = {"PATH": _search_path(workspace.path, self._repo.root)}
        with supervised():
            return workspace.run(
                command, workspace.folder / "log", env=env, timeout=_SECONDS, network=network
            )


def missing_tools(spec: StudySpec, commit: str, paths: Iterable[str]) -> list[str]:
    """A warning for each tool that these files need, and that is not here. Set-up may install any."""
    if spec.config.setup:
        return []
    tools, path = project_tools(spec.repo, commit, paths), _search_path(spec.repo.root)
    return [not_installed(tool) for tool in tools if not shutil.which(tool.name.split()[0], path=path)]


def _search_path(*roots: Path) -> str:
    places = [str(root / folder) for root in roots for folder in (".venv/bin", "node_modules/.bin")]
    return os.pathsep.join([*places, os.environ.get("PATH", os.defpath)])


def _refusal(command: str, run: Finished) -> PevoError:
    return PevoError(
        f"`{command}` {run.problem}, so nothing was shipped:\n{tail(run.output, 1500)}",
        "install or mend it, or ship without --format and --hooks.",
    )


def hook_command(repo: Repo, onto: str) -> str:
    """The hook that git would run before a commit or, where none is installed, pre-commit's checks."""
    hook = user_repo.hooks_folder(repo) / "pre-commit"
    if hook.is_file() and os.access(hook, os.X_OK):
        return shlex.quote(str(hook))
    if ".pre-commit-config.yaml" in repo.files(onto):
        return "prek run" if shutil.which("prek") and not shutil.which("pre-commit") else "pre-commit run"
    raise PevoError(
        "This repository has no pre-commit hook and no .pre-commit-config.yaml.", "leave out --hooks."
    )
