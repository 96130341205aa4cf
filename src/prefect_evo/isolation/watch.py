"""Seeing what a command tries to write, even if it ignores the refusal.

Linux hands us each call that would change a file, before it runs. That takes some tens of microseconds.

Since that slows each write, only the first run of a benchmark is watched. On macOS a refused write shows only
if the command fails.
"""

import errno
import os
import select
from _struct import pack, unpack

from .kernel import address_of, call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

OPEN, MAKE, REMOVE, REPLACE, TRUNCATE, RELABEL = "open", "make", "remove", "replace", "truncate", "relabel"
"""What a call does to a path. To relabel is to change its mode or owner."""

_AT, _PLAIN = True, False
_CALLS = {
    "open": (2, None, [(OPEN, 0, _PLAIN)]),
    "openat": (257, 56, [(OPEN, 1, _AT)]),
    "creat": (85, None, [(TRUNCATE, 0, _PLAIN)]),
    "truncate": (76, 45, [(TRUNCATE, 0, _PLAIN)]),
    "mkdir": (83, None, [(MAKE, 0, _PLAIN)]),
    "mkdirat": (258, 34, [(MAKE, 1, _AT)]),
    "symlink": (88, None, [(MAKE, 1, _PLAIN)]),
    "symlinkat": (266, 36, [(MAKE, 2, _AT)]),
    "rmdir": (84, None, [(REMOVE, 0, _PLAIN)]),
    "unlink": (87, None, [(REMOVE, 0, _PLAIN)]),
    "unlinkat": (263, 35, [(REMOVE, 1, _AT)]),
    "rename": (82, None, [(REMOVE, 0, _PLAIN), (REPLACE, 1, _PLAIN)]),
    "renameat": (264, 38, [(REMOVE, 1, _AT), (REPLACE, 3, _AT)]),
    "renameat2": (316, 276, [(REMOVE, 1, _AT), (REPLACE, 3, _AT)]),
    "chmod": (90, None, [(RELABEL, 0, _PLAIN)]),
    "fchmodat": (268, 53, [(RELABEL, 1, _AT)]),
    "chown": (92, None, [(RELABEL, 0, _PLAIN)]),
}
"""Each call's numbers on x86-64 and on ARM. Then, for each of its paths, the effect and which argument it is.

The argument before a path marked `_AT` is the folder from which it starts.
"""
_MACHINES = {"x86_64": (0xC000003E, 317), "aarch64": (0xC00000B7, 277)}
"""The kernel's code for each, and the number of its `seccomp` call."""

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _ASK = 0x7FFF0000, 0x7FC00000
_KEEP_SPEED, _LISTEN, _OUTLAST_SIGNALS = 4, 8, 32
_RECEIVE, _ANSWER, _GO_ON = 0xC0502100, 0xC0182101, 1
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
_HERE, _LONGEST_PATH, _OPEN_PROCESS = -100, 4096, 434


class Watch:
    """Once made, it must be served for as long as a child lives, and this process must write no path."""

    def __init__(self) -> None:
        """Raises `OSError` where the system cannot do it."""
        system = os.uname()
        version = tuple(int(part) for part in system.release.split("-")[0].split(".")[:2])
        if system.sysname != "Linux" or system.machine not in _MACHINES or version < (5, 8):
            raise OSError("it needs Linux 5.8 or later, on x86-64 or ARM")
        machine, seccomp = _MACHINES[system.machine]
        self._paths = {on_x86: paths for on_x86, _, paths in _CALLS.values()}
        if system.machine == "aarch64":
            self._paths = {on_arm: paths for _, on_arm, paths in _CALLS.values() if on_arm}
        steps = bytearray(self._filter(machine))
        program = pack("HP", len(steps) // 8, address_of(steps))
        flags = _KEEP_SPEED | _LISTEN | (_OUTLAST_SIGNALS if version >= (5, 19) else 0)
        self._listener = call("syscall", seccomp, 1, flags, program)
        self.calls = 0

    def serve(self, child: int, allows: "Callable[[str, str, int], bool]") -> None:
        """Until the child ends. `allows` gets an effect, an absolute path and the flags of an `open`."""
        ended = call("syscall", _OPEN_PROCESS, child, 0)
        while ended not in select.select([self._listener, ended], [], [])[0]:
            try:
                self._answer_one(allows)
            except OSError:  # The caller was interrupted or killed.
                pass

    def _answer_one(self, allows: "Callable[[str, str, int], bool]") -> None:
        request = bytearray(80)
        call("ioctl", self._listener, _RECEIVE, address_of(request))
        key, process, _, number, _, _, *arguments = unpack("QIIiIQ6Q", request)
        self.calls += 1
        answer = pack("QqiI", key, 0, 0, _GO_ON)
        try:
            for effect, place, is_at in self._paths[number]:
                folder = unpack("ii", pack("Q", arguments[place - 1]))[0] if is_at else _HERE
                if not allows(effect, _path_in(process, arguments[place], folder), arguments[place + 1]):
                    answer = pack("QqiI", key, 0, -errno.EACCES, 0)
        except (OSError, OverflowError):  # It gave no path that we can read. The isolation holds anyway.
            pass
        call("ioctl", self._listener, _ANSWER, answer)

    def _filter(self, machine: int) -> bytes:
        """A program for the kernel: each step has two distances to jump, for yes and for no."""
        allow, ask = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _ASK)
        steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, machine), allow, (_LOAD, 0, 0, 0)]
        for number, paths in self._paths.items():
            effect, place, _ = paths[0]
            body = [ask]
            if effect == OPEN:
                body = [(_LOAD, 0, 0, 16 + 8 * (place + 1)), (_IF_ANY_BIT, 0, 1, _WRITING), ask, allow]
            steps += [(_IF_EQUAL, 0, len(body), number), *body]
        return b"".join(pack("HBBI", *step) for step in [*steps, allow])


def _path_in(process: int, address: int, folder: int) -> str:
    memory = os.open(f"/proc/{process}/mem", os.O_RDONLY)
    try:
        path = os.fsdecode(os.pread(memory, _LONGEST_PATH, address).partition(b"\0")[0])
    finally:
        os.close(memory)
    if path.startswith("/"):
        return path
    start = os.readlink(f"/proc/{process}/cwd" if folder == _HERE else f"/proc/{process}/fd/{folder}")
    return f"{start}/{path}"
