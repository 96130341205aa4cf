"""The repository's own formatter and pre-commit hooks, run on a change in a workspace that is thrown away."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from prefect_evo.errors import PevoError
from prefect_evo.process.supervisor import supervised
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import ABSENT, Repo
from prefect_evo.repo.project import workspaces_dir
from prefect_evo.text import tail
from prefect_evo.workspace.local import Workspace
from prefect_evo.workspace.spec import StudySpec

DETECT = "auto"
_SECONDS = 1800
_WEB = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".json", ".css")
_FORMATTERS = (
    ("black -q", (".py",), {"pyproject.toml": b"[tool.black"}),
    ("ruff format", (".py",), {"pyproject.toml": b"[tool.ruff", "ruff.toml": b"", ".ruff.toml": b""}),
    ("prettier --write", _WEB, {"package.json": b'"prettier"', ".prettierrc": b"", ".prettierrc.json": b""}),
    ("gofmt -w", (".go",), {"go.mod": b""}),
    ("cargo fmt --", (".rs",), {"Cargo.toml": b""}),
    ("clang-format -i", (".c", ".h", ".cc", ".cpp", ".hpp"), {".clang-format": b""}),
)
"""Each command, the files that it takes, and the files that show its use by what they hold."""


def formatted(spec: StudySpec, onto: str, tree: str, formatter: str | None, *, hooks: bool) -> str:
    """The tree with what those did to the files that differ from `onto`. Other files stay as they are."""
    repo = spec.repo
    paths = [one.path for one in repo.changes(onto, tree) if one.new_mode != ABSENT]
    commands = _formatters(repo, onto, paths) if formatter == DETECT else [formatter] if formatter else []
    commands += [hook_command(repo, onto)] if hooks else []
    if not (commands and paths):
        return tree
    (home := workspaces_dir(repo, "_formatting")).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home, ignore_cleanup_errors=True) as folder, supervised():
        workspace = Workspace.made(spec, Path(folder))
        workspace.materialize(repo.commit(tree, onto, "To be formatted"), workspace.scratch, setup=False)
        (workspace.path / ".git/HEAD").write_text(f"{onto}\n")  # So the change is staged, as a hook expects.
        if (repo.root / "node_modules").is_dir() and not (workspace.path / "node_modules").exists():
            (workspace.path / "node_modules").symlink_to(repo.root / "node_modules")
        for command in commands:
            _run_until_it_passes(workspace, command)
        mended = [one for one in repo.changes(tree, workspace.snapshot().tree) if one.path in paths]
    return repo.with_entries(tree, {one.path: (one.new_mode, one.new_blob) for one in mended})


def _run_until_it_passes(workspace: Workspace, command: str) -> None:
    root, log = workspace.spec.repo.root, workspace.folder / "log"
    tools = [os.environ["PATH"], str(root / "node_modules/.bin"), str(root / ".venv/bin")]
    env = {"PATH": os.pathsep.join(tools)}
    for _ in range(2):  # A hook that mends a file fails, and passes the next time.
        done = workspace.run(command, log, env=env, timeout=_SECONDS, network=True)
        workspace.run("git add --update", log)
        if not done.problem:
            return
    raise PevoError(
        f"`{command}` {done.problem}, so nothing was shipped:\n{tail(done.output, 1500)}",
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


def _formatters(repo: Repo, onto: str, paths: Sequence[str]) -> list[str]:
    files, commands = repo.files(onto), dict[tuple[str, ...], str]()
    for command, suffixes, signs in _FORMATTERS:
        names = [name for name in signs if name in files]
        contents = zip(names, repo.read(f"{onto}:{name}" for name in names), strict=True)
        taken = [f"./{path}" for path in paths if path.endswith(suffixes)]
        if taken and any(signs[name] in content for name, content in contents):
            commands.setdefault(suffixes, f"{command} {shlex.join(taken)}")
    if not commands:
        raise PevoError(
            "No formatter is set up here for the changed files.",
            'give its command, as in --format "make fmt".',
        )
    return list(commands.values())
