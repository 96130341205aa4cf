"""Isolating with a mount namespace, in which all is read-only but what the policy lets a command write.

A file cannot be renamed from `$TMPDIR` into the workspace, since they are different mounts; `mv` and
`shutil.move` work.
"""

import errno
import os

from .files import content_of, make_link, parent_of, write
from .kernel import O_PATH, call, give_up_privileges
from .landlock import keep_signals_inside
from .policy import HIDDEN, WRITABLE, Policy

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 32, 0x1000, 0x4000, 0x40000
_LOCKED = {b"nosuid": os.ST_NOSUID, b"nodev": os.ST_NODEV, b"noexec": os.ST_NOEXEC}
"""The flags that a remount must repeat. `mount` and `statvfs` have the same numbers for them."""
_OUT_OF_REACH = (errno.EACCES, errno.ENOENT, errno.ENOTDIR, errno.EINVAL, errno.ESTALE, errno.ENOTCONN)


def enter(policy: Policy) -> None:
    here, steps = os.getcwd(), policy.steps()
    _leave_namespace()
    _mount("none", "/", _RECURSIVE | _PRIVATE)
    # These stay within reach when a folder above them is covered.
    originals = {path: f"/proc/self/fd/{os.open(path, O_PATH)}" for path, _ in steps}
    for path, access in steps:
        original = originals[path]
        if access != HIDDEN:
            _make_mount_point(path, original)
            _mount(original, path, _BIND | _RECURSIVE)
        elif os.path.isdir(original):
            call("mount", b"tmpfs", os.fsencode(path), b"tmpfs", 0, b"mode=755")
        else:
            _mount(os.devnull, path, _BIND)
    for path, flags in _mounted().items():
        if policy.access(path) != WRITABLE:
            _make_read_only(path, flags)
    for original in originals.values():
        os.close(int(os.path.basename(original)))
    os.chdir(here)  # It was a folder of the mount below.
    give_up_privileges()


def finish(folders: "dict[str, str]") -> None:
    """Show each folder in a second place too, with the same access. No mount is possible after this."""
    for place, source in folders.items():
        try:
            _mount(source, place, _BIND | _RECURSIVE)
        except OSError:  # Such as a network's folder that is out of reach.
            make_link(place, source)
    keep_signals_inside()


def _leave_namespace() -> None:
    """Root needs no user namespace, and in one would lose its rights to other users' files."""
    user, group = os.getuid(), os.getgid()
    try:
        call("unshare", _NEW_MOUNTS)
    except PermissionError:
        call("unshare", _NEW_USERS | _NEW_MOUNTS)
        write("/proc/self/setgroups", b"deny")
        write("/proc/self/uid_map", b"%d %d 1" % (user, user))
        write("/proc/self/gid_map", b"%d %d 1" % (group, group))


def _mount(source: str, target: str, flags: int) -> None:
    call("mount", os.fsencode(source), os.fsencode(target), None, flags, None)


def _make_mount_point(path: str, original: str) -> None:
    """Inside a folder that is covered, it is missing."""
    if os.path.isdir(original):
        os.makedirs(path, exist_ok=True)
    elif not os.path.exists(path):
        os.makedirs(parent_of(path), exist_ok=True)
        write(path, b"")


def _mounted() -> "dict[str, int]":
    """Each mount point, with the flags of the last mount there."""
    found = {}
    for line in content_of("/proc/self/mountinfo").splitlines():
        point, options = line.split(b" ")[4:6]
        for escaped in (b" ", b"\t", b"\n", b"\\"):
            point = point.replace(b"\\%03o" % ord(escaped), escaped)
        found[os.fsdecode(point)] = sum(_LOCKED.get(option, 0) for option in options.split(b","))
    if "/" not in found:
        raise OSError("the root folder is no mount point")
    return found


def _make_read_only(path: str, flags: int) -> None:
    try:
        _mount("none", path, _REMOUNT | _BIND | _READ_ONLY | flags)
    except OSError as error:
        if error.errno not in _OUT_OF_REACH:
            raise
