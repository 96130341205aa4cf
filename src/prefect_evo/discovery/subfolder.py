"""Settings that were given in a subfolder of a repository, rewritten to start from its root."""

import glob
import posixpath
import re
import shlex
from pathlib import Path
from typing import Any

from prefect_evo.config.schema import SETTINGS
from prefect_evo.paths import named_files, within
from prefect_evo.repo.git import Repo
from prefect_evo.workspace.spec import is_manifest, python_roots


def subfolder_of(repo: Repo, folder: Path) -> str:
    """The folder's path from the root. It is empty at the root, and outside the checkout."""
    return "/".join(folder.relative_to(repo.root).parts) if folder.is_relative_to(repo.root) else ""


def from_root(repo: Repo, folder: str, values: dict[str, Any], *, new: bool) -> dict[str, Any]:
    """The values with commands that `cd` into the folder, and paths that lead through it.

    What exists only as seen from the root stays as it is. A `new` study of a project with its own
    manifest is also confined to the folder.
    """
    files = repo.files(repo.head())
    inside = {path.removeprefix(f"{folder}/"): mode for path, mode in files.items() if within(path, {folder})}
    has_manifest = any(is_manifest(path) or path.lower() == "makefile" for path in inside if "/" not in path)
    leads_here = re.compile(rf"""(?:\bcd|\s-C)\s+["']?{re.escape(folder)}\b|(?<![\w/]){re.escape(folder)}/""")

    def runs_here(command: str, otherwise: bool) -> bool:
        if leads_here.search(command) or "{worktree}" in command:
            return False
        return bool(named_files(command, inside)) or (otherwise and not named_files(command, files))

    is_project = runs_here(values["benchmark"], has_manifest) if "benchmark" in values else has_manifest

    def command_from_root(command: str) -> str:
        if command.strip() and runs_here(command, is_project):
            return f"cd {shlex.quote(folder)} && {command}"
        return command

    def gate_from_root(gate: str | dict[str, str]) -> str | dict[str, str]:
        if isinstance(gate, str):
            return command_from_root(gate)
        return gate | {"command": command_from_root(gate["command"])}

    def path_from_root(path: str) -> str:
        here, at_root = (
            bool(glob.glob(path, root_dir=base, recursive=True))  # noqa: PTH207 - it takes any text.
            for base in (repo.root / folder, repo.root)
        )
        if not (here or (is_project and not at_root)):
            return path
        is_anywhere = "/" not in path.rstrip("/") and re.search(r"[*?\[]", path)  # As in .gitignore.
        return posixpath.normpath(posixpath.join(folder, "**" if is_anywhere else "", path))

    moved = dict(values)
    for key in values.keys() & SETTINGS.keys():
        if key == "gates":
            moved[key] = [*map(gate_from_root, values[key])]
        elif SETTINGS[key].takes == "CMD" or key == "case_command":
            moved[key] = command_from_root(values[key])
        elif SETTINGS[key].takes in ("GLOB", "PATH"):
            moved[key] = [*map(path_from_root, values[key])]
    if new and is_project:
        if has_manifest:
            moved.setdefault("edit", [folder])
        if roots := [posixpath.normpath(f"{folder}/{root}") for root in python_roots(inside)]:
            moved["python_path"] = [*roots, *python_roots(files)]
    return moved
