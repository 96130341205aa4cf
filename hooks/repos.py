"""The repositories that the user has registered. An event can name no other."""

from __future__ import annotations

import fcntl
import json
import os

from .locations import in_state, read, state_dir, write


def registered() -> dict[str, dict[str, bool]]:
    """The root of each registered repository, with what the user allows for it."""
    return dict(json.loads(read(os.path.join(state_dir(), "repos.json")) or "{}"))


def register(root: str, *, share_text: bool | None = None, remove: bool = False) -> None:
    with open(os.path.join(in_state(), "repos.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        repos = registered()
        allowed = repos.setdefault(root, {"share_text": False})
        if share_text is not None:
            allowed["share_text"] = share_text
        if remove:
            del repos[root]
        write(os.path.join(state_dir(), "repos.json"), json.dumps(repos, indent=2))
