"""The registry of host conversations: a folder each, whose files say what it is and where it has worked."""

from __future__ import annotations

import json
import os
import time

from .locations import Place, is_first, names_in, read, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

QUIET = 2 * 3600
"""A conversation that has been silent this long no longer counts as live. Hosts that crash say no goodbye."""


class Conversation:
    def __init__(self, place: Place, key: str) -> None:
        self.key = key
        self.folder = f"{place.hosts}/conversations/{key}"

    def heard(self, host: str, *, ended: bool) -> None:
        about = {"host": host, "ended": ended}
        if read(path := f"{self.folder}/about.json") == json.dumps(about):
            os.utime(path)
        else:
            write(path, json.dumps(about))

    def first_time(self, name: str) -> bool:
        """Leave a mark, and say whether it is new."""
        return is_first(f"{self.folder}/{name}")

    def visit(self, workspace: str) -> None:
        self.first_time(f"workspaces/{workspace}")

    @property
    def workspaces(self) -> list[str]:
        """Those that it has worked in, as `STUDY.WORKSPACE`."""
        return names_in(f"{self.folder}/workspaces")

    @property
    def last_words(self) -> str:
        """What its model said at its last stop, if the user shares text."""
        return read(f"{self.folder}/last-words")

    def said(self, words: str) -> None:
        write(f"{self.folder}/last-words", words.encode(errors="replace").decode())

    def view(self) -> dict[str, Any] | None:
        if not (text := read(path := f"{self.folder}/about.json")):
            return None
        about, silent = json.loads(text), time.time() - os.stat(path).st_mtime
        return {
            "id": self.key,
            "host": about["host"],
            "live": not about["ended"] and silent < QUIET,
            "silent_seconds": round(silent),
            "workspaces": self.workspaces,
        }


def conversations(place: Place) -> list[dict[str, Any]]:
    views = (Conversation(place, key).view() for key in names_in(f"{place.hosts}/conversations"))
    return [view for view in views if view]
