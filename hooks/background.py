"""What a hook leaves to another process."""

from __future__ import annotations

import json
import os
import subprocess

from . import buffer
from .dispatch import start_sender
from .locations import Place, locate, read


def main(name: str, *arguments: str) -> None:
    os.closerange(3, 256)  # Whatever else the host left open.
    os.chdir("/")
    if name == "deliver":
        from .sender import deliver

        deliver(stay="--stay" in arguments)
    else:
        report_edits(*json.loads(arguments[0]))


def report_edits(resource: dict[str, str], payload: dict[str, object], workspaces: list[str]) -> None:
    """Emit an event for each of a conversation's workspaces that changed since its last verdict."""
    place = locate(str(payload["repo"]))
    for study, _, workspace in (name.partition(".") for name in workspaces):
        if place and _has_edits(place, read(place.pointer(study, workspace))):
            buffer.append("pevo.host.edited", resource, {**payload, "study": study, "workspace": workspace})
    start_sender()


def _has_edits(place: Place, folder: str) -> bool:
    if not folder or not os.path.isdir(tree := f"{folder}/tree"):
        return False
    env = {**os.environ, "GIT_DIR": place.git_dir, "GIT_WORK_TREE": tree, "GIT_INDEX_FILE": f"{folder}/index"}
    git = ["git", "-c", "core.fsmonitor=false"]
    command = [*git, "ls-files", "--modified", "--others", "--exclude-standard", "--exclude=__pycache__"]
    return bool(subprocess.run(command, cwd=tree, env=env, capture_output=True, timeout=60).stdout)
