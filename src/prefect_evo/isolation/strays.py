"""Stray writes: those that a command aims outside its workspace, and that are refused or kept apart."""

import os

from .files import is_within, parent_of
from .home import StandIn
from .policy import Policy
from .watch import MAKE, OPEN, RELABEL, REMOVE, TRUNCATE

CHANGE, ADD = "change", "add"
"""It would alter or remove something of the user's, or only add to what they have."""
_MOST = 100


class Strays:
    def __init__(self, policy: Policy, home: "StandIn | None") -> None:
        self._policy, self._home = policy, home
        self._real_folders = {}  # type: dict[str, str]
        self.found = {}  # type: dict[tuple[str, str], str]
        """The first path of each kind in each folder."""

    def allows(self, effect: str, path: str, flags: int) -> bool:
        """Note a call if it strays. Only what Landlock would let through is refused here."""
        if path.startswith(("/dev/", "/proc/")) or "/__pycache__" in path:
            return True
        folder, name = os.path.split(path.rstrip("/") or "/")
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder)
        path = os.path.normpath(os.path.join(self._real_folders[folder], name))
        home = self._home
        is_cached = bool(home and is_within(path, home.shared))
        if effect in (OPEN, TRUNCATE, RELABEL) and os.path.islink(path):
            path = os.path.realpath(path)
        is_refused = not self._policy.may_write(path)
        meant = home.meant_by(path) if home else ""
        if home and is_cached:  # Tools do as they like in a cache, short of removing another tool's.
            if effect == REMOVE and parent_of(meant) == f"{home.real}/.cache" and os.path.isdir(path):
                self._note(effect, meant, flags)
        elif (meant or is_refused) and not (effect == MAKE and os.path.lexists(path)):
            self._note(effect, meant or path, flags)
        return not (is_refused and effect == RELABEL)

    def _note(self, effect: str, path: str, flags: int) -> None:
        exists = os.path.lexists(path)
        if effect in (REMOVE, RELABEL) and not exists:
            return
        # SQLite and others open a file for both reading and writing, and make do with reading.
        only_opens = effect == OPEN and not flags & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND)
        kind = CHANGE if exists and effect != MAKE and not only_opens else ADD
        if self._home and is_within(path, self._home.real):
            path = "~" + path[len(self._home.real) :]
        if len(self.found) < _MOST or (kind == CHANGE and len(self.found) < 2 * _MOST):
            self.found.setdefault((kind, place_of(path)), path)


def place_of(path: str) -> str:
    """What to allow so that a command can write this path: its folder, unless that is a whole home."""
    return path if parent_of(path) in ("~", "/") else parent_of(path)
