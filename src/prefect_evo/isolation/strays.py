"""Stray writes: those that a command aims outside its workspace, and that are refused or kept apart."""

import os

from .caches import Caches
from .files import is_within, parent_of, real_folder
from .home import StandIn
from .policy import Policy, users_home
from .watch import MAKE, OPEN, RELABEL, REMOVE, TRUNCATE

CHANGE, ADD = "change", "add"
"""It would alter or remove something of the user's, or only add to it. The third kind is RELABEL."""
_MOST = 100
_OF_MANY_TOOLS = ("/", "~", "~/.cache", "~/.config", "~/.local", "~/.local/share", "~/.local/state")


class Strays:
    def __init__(
        self, policy: Policy, home: "StandIn | None", caches: Caches, *, is_installing: bool
    ) -> None:
        self._policy, self._home, self._caches, self._is_installing = policy, home, caches, is_installing
        self._users_home = home.real if home else users_home()
        # It is opened now, since a process that watches can open nothing for writing.
        self._record = os.open(caches.record, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.found = {}  # type: dict[tuple[str, str], str]
        """The first path of each kind in each folder."""

    def allows(self, effect: str, path: str, flags: int) -> bool:
        """Note a call if it strays. Only what Landlock would let through is refused here."""
        if path.startswith(("/dev/", "/proc/")) or "/__pycache__" in path:
            return True
        path = self._resolved(path, follows=effect in (OPEN, TRUNCATE, RELABEL))
        is_refused = not self._policy.may_write(path)
        meant = self._home.meant_by(path) if self._home else ""
        if is_within(path, self._caches.folder):
            self._look_at_cache(effect, path, flags)
        elif (meant or is_refused) and not (effect == MAKE and os.path.lexists(path)):
            self._note(effect, meant or path, flags)
        return not (is_refused and effect == RELABEL)

    def _resolved(self, path: str, *, follows: bool) -> str:
        folder, name = os.path.split(path.rstrip("/") or "/")
        path = os.path.normpath(os.path.join(real_folder(folder), name))
        if follows and os.path.islink(path):
            path = os.path.realpath(path)
        return self._home.resolved(path) if self._home else path

    def _look_at_cache(self, effect: str, path: str, flags: int) -> None:
        """Tools do as they like there, short of removing another tool's cache or writing over the user's."""
        caches = self._caches
        if effect == REMOVE and parent_of(path) == f"{caches.folder}/.cache" and os.path.isdir(path):
            self._note(effect, caches.original_of(path), flags)
        elif _overwrites(effect, flags) and not self._is_installing and caches.is_copy(path):
            self._note(effect, caches.original_of(path), flags)
            if path not in caches.overwritten:
                caches.overwritten.add(path)
                os.write(self._record, os.fsencode(path) + b"\0")

    def _note(self, effect: str, path: str, flags: int) -> None:
        exists = os.path.lexists(path)
        if not exists and (effect in (REMOVE, RELABEL) or path.endswith(".lock")):
            return
        # SQLite and others open a file for both reading and writing, and make do with reading.
        only_opens = effect == OPEN and not flags & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND)
        kind = CHANGE if exists and effect != MAKE and not only_opens else ADD
        if effect == RELABEL:
            kind = RELABEL
        if is_within(path, self._users_home):
            path = "~" + path[len(self._users_home) :]
        if len(self.found) < _MOST or (kind != ADD and len(self.found) < 2 * _MOST):
            self.found.setdefault((kind, place_of(path)), path)


def _overwrites(effect: str, flags: int) -> bool:
    return effect == TRUNCATE or (effect == OPEN and bool(flags & (os.O_TRUNC | os.O_APPEND)))


def place_of(path: str) -> str:
    """What to allow so that a command can write this path: its folder, unless many tools share that."""
    return path if parent_of(path) in _OF_MANY_TOOLS else parent_of(path)
