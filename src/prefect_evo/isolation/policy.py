"""What a command may write and read. Each way of isolating enforces the same policy."""

import os
import sys

from .credentials import SETTINGS, search, well_known, without_keys
from .files import ancestors_of, content_of, is_within, parent_of, paths_in, real_path, write

HIDDEN, READ_ONLY, WRITABLE = "hidden", "read-only", "writable"


class Options:
    """The launcher's arguments: words such as `name=value`, of which many may be repeated.

    way         how to isolate
    folder      the workspace's folder, which holds `tree`, `scratch` and `installed`
    home        the folder of the stand-in for the user's home
    logins      the command is a host, which must be able to read credentials
    caches      the folder of the caches that a repository's workspaces share
    stamp       the user's caches and credentials are looked at again whenever this changes
    temp        the command's own temporary folder
    write       another path that it may write
    read        a path that it may read, although that holds a credential
    keep        a path of the user's that must stay whole and readable, even in /tmp
    checkout    the same, for a folder whose `.env` files are hidden
    hide        a path that it may not read
    withhold    a variable that it does not get
    installs    the command may install things
    report      a file for the writes that it tries elsewhere
    try         in place of all this: find a way that works, with this folder to try it in
    ctype       the caller's LC_CTYPE, which Python may have changed
    """

    def __init__(self, words: "list[str]") -> None:
        self._pairs = [word.partition("=")[::2] for word in words]

    def all(self, name: str) -> "list[str]":
        return [value for key, value in self._pairs if key == name]

    def one(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def paths(self, name: str) -> "list[str]":
        return [real_path(os.path.expanduser(path)) for path in self.all(name)]


class Policy:
    """Two sets of rules, each from a real path to yes or no. The rule nearest above a path decides.

    Whatever they say, a command may write to a device that it may read, and cannot replace one.
    """

    def __init__(self) -> None:
        self.writes = {"/": False}
        self.reads = {"/": True}

    def may_write(self, path: str) -> bool:
        return _decide(self.writes, path)

    def may_read(self, path: str) -> bool:
        return _decide(self.reads, path)

    def may_read_any_of(self, path: str) -> bool:
        return self.may_read(path) or any(yes and is_within(one, path) for one, yes in self.reads.items())

    def access(self, path: str) -> str:
        if not self.may_read(path):
            return HIDDEN
        return WRITABLE if self.may_write(path) else READ_ONLY

    def steps(self) -> "list[tuple[str, str]]":
        """Each path whose access is not its parent's, with that access. Parents come first."""
        paths = sorted(path for path in {*self.writes, *self.reads} if os.path.exists(path))
        return [(one, self.access(one)) for one in paths if self.access(one) != self.access(parent_of(one))]


def _decide(rules: "dict[str, bool]", path: str) -> bool:
    while path not in rules:
        path = parent_of(path)
    return rules[path]


def users_home() -> str:
    return real_path(os.path.expanduser("~"))


def safe_settings() -> "dict[str, bytes]":
    """The user's files of settings with their keys left blank, by their paths in the home folder."""
    home = users_home()
    contents = {name: content_of(f"{home}/{name}") for name in SETTINGS.split()}
    return {name: without_keys(content) for name, content in contents.items() if content}


def policy_for(options: Options, *, shares_machine: bool = True) -> Policy:
    """Unless it `shares_machine`, it has a /dev and a /proc of its own, and may not write to /tmp."""
    policy, home, folder = Policy(), users_home(), options.paths("folder")[0]
    own = [f"{folder}/{name}" for name in ("tree", "scratch", "installed")]
    writable = own + [path for name in ("home", "caches", "temp", "write") for path in options.paths(name)]
    kept = [*options.paths("keep"), *options.paths("checkout"), *_environments()]
    secret = []
    if not options.one("logins"):
        secret = [*map(real_path, well_known(home)), *_found_by_search(options)]
    if shares_machine:
        policy.writes["/proc"] = True
        if os.getuid() == 0:
            policy.writes["/proc/sys"] = False
            secret += filter(_is_writable_disk, paths_in("/dev"))
        for shared in _temporary_folders():
            policy.writes.update(_rules_in(shared, [home, folder, *kept, *options.paths("hide")]))
    for path in writable:
        _make(path)
        _allow_whole(policy.writes, path)
    policy.reads.update(dict.fromkeys([folder, *kept], True))
    policy.reads.update(dict.fromkeys(secret, False))
    for path in options.paths("read"):
        _allow_whole(policy.reads, path)
    policy.reads.update(dict.fromkeys(writable, True))
    policy.reads.update(dict.fromkeys(options.paths("hide"), False))
    return policy


def _found_by_search(options: Options) -> "list[str]":
    """A large home takes a while, so the workspace keeps the result for as long as the stamp stays."""
    home, file = users_home(), f"{options.one('folder')}/credentials"
    key = f"{options.one('stamp')} {home}"
    stored, *found = os.fsdecode(content_of(file)).split("\0")
    if stored == key:
        return found
    found = search(home, options.paths("checkout"))
    for name, safe in safe_settings().items():
        if safe != content_of(f"{home}/{name}"):
            found.append(f"{home}/{name}")
    found = [real_path(path) for path in found]
    write(f"{file}.{os.getpid()}", os.fsencode("\0".join([key, *found])))
    os.replace(f"{file}.{os.getpid()}", file)
    return found


def _allow_whole(rules: "dict[str, bool]", path: str) -> None:
    for inner in [one for one in rules if is_within(one, path)]:
        del rules[inner]
    rules[path] = True


def _environments() -> "list[str]":
    """Where the user's programs are installed."""
    named = [os.environ.get(name, "") for name in ("VIRTUAL_ENV", "CONDA_PREFIX")]
    paths = [*os.environ.get("PATH", "").split(":"), *named, parent_of(parent_of(sys.executable))]
    return [real_path(path) for path in set(paths) if path.startswith("/") and os.path.isdir(path)]


def _temporary_folders() -> "list[str]":
    folders = ["/tmp", "/var/tmp", "/dev/shm", "/dev/mqueue"]
    if sys.platform == "darwin":  # Apple's tools ask the system for these two, whatever TMPDIR is.
        folders += [os.confstr(65537) or "", os.confstr(65538) or ""]
    return [real_path(folder) for folder in folders if os.path.isdir(folder)]


def _rules_in(shared: str, precious: "list[str]") -> "dict[str, bool]":
    """A temporary folder is writable, except for each of its entries that holds something precious."""
    rules = {shared: shared not in precious}
    for path in precious:
        for entry in (path, *ancestors_of(path)):
            if parent_of(entry) == shared:
                rules[entry] = False
    return rules


def _is_writable_disk(path: str) -> bool:
    is_disk = os.lstat(path).st_mode & 0o170000 == 0o060000
    return is_disk and os.access(path, os.W_OK)


def _make(path: str) -> None:
    """A rule needs something to hold on to. A name with a suffix is taken for a file's."""
    if os.path.exists(path):
        return
    if os.path.splitext(path)[1]:
        os.makedirs(parent_of(path), exist_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o666))
    else:
        os.makedirs(path, exist_ok=True)
