"""Keeping a run's artifacts and checkpoint beside its logs. What cannot be kept is listed there."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from prefect_evo.hooks import locations
from prefect_evo.hooks.secrets import mask
from prefect_evo.leaks.find import Finder, describe
from prefect_evo.text import one_line, plain, roughly
from prefect_evo.workspace.files import remove

ARTIFACTS, CHECKPOINT, LEFT_OUT = "artifacts", "checkpoint", "left-out.txt"
_FREE_SPACE = 1 << 30
_SO_NOT_KEPT = ", so it was not kept"


def artifact_names(declared: Any) -> list[str]:
    """The files that a result or a trace declares, as `{label: path}` or `[{"path": path}]`."""
    if not isinstance(declared, dict | list):
        return []
    entries = declared.values() if isinstance(declared, dict) else declared
    return [str(one.get("path", one.get("uri")) if isinstance(one, dict) else one) for one in entries]


def keep_files(names: Iterable[str], tree: Path, checkpoints: Path, logs: Path, budget: int) -> None:
    """Copy declared files and folders of the workspace, and all that is in the checkpoint folder."""
    wanted = {file: logs / CHECKPOINT / file.relative_to(checkpoints) for file in files_in(checkpoints)}
    left_out = []
    for name in names:
        source = Path(os.path.realpath(tree / plain(name)))
        if source in wanted or source == checkpoints or "://" in name:
            continue
        if source != tree and source.is_relative_to(tree) and os.path.lexists(source):
            wanted |= {file: logs / ARTIFACTS / file.relative_to(tree) for file in files_in(source)}
        else:
            why = "it is not in the workspace, or could not be fetched from there"
            left_out.append(f"{one_line(name)}: {why}")
    remove(logs / CHECKPOINT)
    finder = Finder()
    for source, copy in sorted(wanted.items(), key=lambda item: item[0].stat().st_size):
        size = source.stat().st_size
        if size > budget or (size > 1 << 20 and size > shutil.disk_usage(logs).free - _FREE_SPACE):
            why = f"its {megabytes(size)} are past disk_budget, or the free space"
            left_out.append(f"{one_line(source.name)}: {why}")
            continue
        if leaks := finder.in_file(copy.relative_to(logs).as_posix(), source):
            left_out.append(f"{describe(leaks)}{_SO_NOT_KEPT}")
            continue
        budget -= size
        copy.parent.mkdir(parents=True, exist_ok=True)
        (shutil.move if source.is_relative_to(checkpoints) else shutil.copyfile)(source, copy)
    note_left_out(logs, left_out)


def files_in(path: Path) -> list[Path]:
    found = [path, *path.rglob("*")] if not path.is_symlink() else []
    return [one for one in found if one.is_file() and not one.is_symlink()]


def note_left_out(logs: Path, lines: list[str]) -> None:
    if lines:
        with (logs / LEFT_OUT).open("a", encoding="utf-8") as file:
            file.writelines(f"{mask(line)}\n" for line in lines)


def left_out_for_secrets(logs: Path) -> list[str]:
    lines = dict.fromkeys(locations.read(logs / LEFT_OUT).splitlines())
    return [line for line in lines if line.endswith(_SO_NOT_KEPT)]


def megabytes(size: int) -> str:
    return roughly(size / 1e6, "MB")
