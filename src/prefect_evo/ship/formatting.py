"""The repository's own formatter and pre-commit hooks, run on a change in a clone that is thrown away."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from prefect_evo.errors import PevoError
from prefect_evo.process.command import run_command
from prefect_evo.process.shell import shell_argv
from prefect_evo.process.supervisor import supervised
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import ABSENT, Repo, run_git
from prefect_evo.text import tail
from prefect_evo.workspace.environment import inherited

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


def formatted(repo: Repo, onto: str, tree: str, formatter: str | None, *, hooks: bool) -> str:
    """The tree with what those did to the files that differ from `onto`. Other files stay as they are."""
    paths = [one.path for one in repo.changes(onto, tree) if one.new_mode != ABSENT]
    commands = _formatters(repo, onto, paths) if formatter == DETECT else [formatter] if formatter else []
    commands += [hook_command(repo, onto)] if hooks else []
    if not (commands and paths):
        return tree
    with tempfile.TemporaryDirectory(prefix="pevo-") as scratch, supervised():
        clone, log = Path(scratch, "clone"), Path(scratch, "log")
        repo.git("clone", "-q", "--shared", "--no-checkout", "--", str(repo.git_dir), str(clone))
        run_git("update-ref", "--no-deref", "HEAD", onto, cwd=clone)
        run_git("read-tree", "--reset", "-u", tree, cwd=clone)
        if (repo.root / "node_modules").is_dir() and not (clone / "node_modules").exists():
            (clone / "node_modules").symlink_to(repo.root / "node_modules")
        tools = [os.environ["PATH"], *(str(repo.root / one) for one in ("node_modules/.bin", ".venv/bin"))]
        env = inherited(for_agent=False) | {"PATH": os.pathsep.join(tools), "PWD": str(clone)}
        names = b"".join(os.fsencode(f":(literal){path}\0") for path in paths)
        for command in commands:
            for _ in range(2):  # A hook that mends a file fails, and passes the next time.
                done = run_command(shell_argv(command), cwd=clone, env=env, timeout=_SECONDS, log=log)
                run_git("add", "-f", "--pathspec-from-file=-", "--pathspec-file-nul", cwd=clone, stdin=names)
                if not done.problem:
                    break
            else:
                raise PevoError(
                    f"`{command}` {done.problem}, so nothing was shipped:\n{tail(done.output, 1500)}",
                    "install or mend it, or ship without --format and --hooks.",
                )
        result = Repo(clone, clone / ".git")
        mended = result.changes(tree, result.text("write-tree"))
        mended = [one for one in mended if one.path in paths]
        blobs = map(repo.blob, result.read(one.new_blob for one in mended))
        entries = {one.path: (one.new_mode, blob) for one, blob in zip(mended, blobs, strict=True)}
    return repo.with_entries(tree, entries)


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
