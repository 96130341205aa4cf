"""A workspace's stand-in for the home folder.

It has a link to each of the user's own entries, which are read-only, and to the shared caches.
Where a folder can be mounted, that takes the link's place, since `find`, `tar` and others stop at a link.
What a command adds to it stays with the workspace.

An overlay would spare the stand-in, but Landlock and the sandbox of macOS have none.
"""

import os

from . import caches
from .credentials import SETTINGS, without_keys
from .files import (
    ancestors_of,
    clear,
    content_of,
    is_link_to,
    is_within,
    make_folder,
    make_link,
    moved,
    names_in,
    write,
)
from .policy import Policy

_OPEN = (".config", ".local/bin", ".local/lib", ".local/share", ".local/state")
"""Folders to which programs add, like the home folder itself."""
_FOLLOW_HOME = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
_MOST_MOUNTS = 500
"""Each adds to the start of every command."""


class StandIn:
    """Without a mount namespace the user's folders stay links, at which `find` and `rmtree` stop."""

    def __init__(self, folder: str, real: str, shared: str, policy: Policy, *, can_mount: bool) -> None:
        """`real` is the user's home, and `shared` the folder of the caches."""
        self.folder, self.real, self.shared = folder, real, shared
        self._policy = policy
        self.mounts = self._folders() if can_mount else {}
        """Folders by the places at which the launcher must mount them."""

    def furnish(self, settings: "dict[str, bytes]", stamp: str) -> None:
        """Put back whatever is missing. `settings` are files of which it gets copies."""
        record = f"{self.folder}/.pevo-furnished"
        if content_of(record) != self._state(stamp):
            write(record, b"")
            self._fill(settings)
            write(record, self._state(stamp))

    def _state(self, stamp: str) -> bytes:
        """It changes when an entry comes or goes, in the stand-in or in the user's own home."""
        folders = [root + name for root in (self.folder, self.real) for name in ("", "/.config", "/.local")]
        times = [os.stat(one).st_mtime_ns for one in folders if os.path.isdir(one)]
        return ascii([stamp, list(self.mounts), times]).encode()

    def _folders(self) -> "dict[str, str]":
        """The main cache, and the user's folders that are not furnished apart. Hidden ones come last."""
        apart = {name.partition("/")[0] for name in (*_OPEN, *caches.IN_HOME.split(), *SETTINGS.split())}
        found = {} if self._is_lent("/.cache") else {f"{self.folder}/.cache": f"{self.shared}/.cache"}
        for name in sorted(set(names_in(self.real)) - apart, key=lambda name: (name.startswith("."), name)):
            path = f"{self.real}/{name}"
            is_folder = os.path.isdir(path) and not os.path.islink(path)
            if is_folder and self._policy.may_read(path) and len(found) < _MOST_MOUNTS:
                found[f"{self.folder}/{name}"] = path
        return found

    def _fill(self, settings: "dict[str, bytes]") -> None:
        cached = {f"/{name}" for name in caches.IN_HOME.split()}
        copied = {f"/{name}": content for name, content in settings.items()}
        above = {folder for name in (*cached, *copied) for folder in ancestors_of(name)}
        opened = {folder for name in _OPEN for folder in ancestors_of(f"/{name}/x")} | above
        opened = {name.rstrip("/") for name in opened - cached}
        for name in sorted(opened):
            if not self._is_ours(name or "/"):
                continue
            if name and self._is_lent(name):
                make_link(self.folder + name, self.real + name)
            else:
                self._open(name, own={*opened, *cached, *copied})
        for name in filter(self._is_ours, cached):
            self._link_cache(name)
        for name in filter(self._is_ours, copied):
            self._copy(name, copied[name])

    def variables(self) -> "dict[str, str]":
        found = {"HOME": self.folder}
        for name in _FOLLOW_HOME:
            if is_within(os.environ.get(name, ""), self.real):
                found[name] = self.folder + os.environ[name][len(self.real) :]
        programs, path = f"{self.real}/.local/bin", os.environ.get("PATH", "").split(":")
        if programs in path:
            path.insert(path.index(programs), f"{self.folder}/.local/bin")
            found["PATH"] = ":".join(path)
        # Java asks the system for the home folder.
        found["GRADLE_USER_HOME"] = os.environ.get("GRADLE_USER_HOME") or f"{self.folder}/.gradle"
        if " " not in self.folder:
            found["MAVEN_OPTS"] = f"-Duser.home={self.folder} {os.environ.get('MAVEN_OPTS', '')}".strip()
        return found

    def resolved(self, path: str) -> str:
        """Where a real path leads, if it lies in a folder that is mounted here."""
        return moved(path, self.mounts) or path

    def meant_by(self, path: str) -> str:
        """The user's own path, for one in the stand-in. Empty for any other."""
        return moved(path, {self.folder: self.real})

    def _is_lent(self, name: str) -> bool:
        """Whether the user lets commands write to their own."""
        return self._policy.may_write(os.path.realpath(self.real + name))

    def _is_ours(self, name: str) -> bool:
        """Whether the folder that holds it is not one that the user has lent."""
        return not any(os.path.islink(self.folder + above) for above in ancestors_of(name)[:-1])

    def _open(self, name: str, own: "set[str]") -> None:
        make_folder(self.folder + name)
        real = os.path.realpath(self.real + name)
        present, theirs = set(names_in(self.folder + name)), set(names_in(real))
        for entry in present | theirs:
            path, source = f"{self.folder}{name}/{entry}", f"{real}/{entry}"
            if f"{name}/{entry}" in own:
                continue
            if path in self.mounts:
                make_folder(path)
            elif entry not in theirs or not self._policy.may_read_any_of(source):
                if is_link_to(path, source):
                    clear(path)
            elif entry not in present or not name or self._policy.may_write(source):
                make_link(path, source)

    def _link_cache(self, name: str) -> None:
        if self.folder + name in self.mounts:
            make_folder(self.folder + name)
        else:
            make_link(self.folder + name, (self.real if self._is_lent(name) else self.shared) + name)

    def _copy(self, name: str, content: bytes) -> None:
        path, source = self.folder + name, os.path.realpath(self.real + name)
        if self._policy.may_read(source):
            content = content_of(source)
        elif without_keys(content_of(path)) != content_of(path):  # It is from a time when they were allowed.
            clear(path)
        # What a command has changed, as `git config --global` does, stays until the user's own file changes.
        changed = os.stat(source).st_ctime if os.path.exists(source) else 0
        if os.path.islink(path) or not os.path.exists(path) or os.stat(path).st_mtime < changed:
            clear(path)
            write(path, content)
