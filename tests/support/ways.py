"""Run a command on a poorer system: python ways.py USER LACKING... -- COMMAND...

It may lack `mounts`, as a container or stock Ubuntu does, or `landlock`, as an older kernel does.
USER is a number, which only root can become.
"""

import ctypes
import errno
import os
import platform
import struct
import sys

UNSHARE = {"x86_64": 272, "aarch64": 97}
LANDLOCK = 444


def refuse(number, error):
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (6, 0, 0, 0x50000 | error), (6, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(38, 1, 0, 0, 0) == 0
    assert prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0


def lacking(*ways, user=None):
    """The words to put before a command."""
    return [sys.executable, __file__, str(os.getuid() if user is None else user), *ways, "--"]


if __name__ == "__main__":
    user, end = int(sys.argv[1]), sys.argv.index("--")
    if user != os.getuid():
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
    if "mounts" in sys.argv[2:end]:
        refuse(UNSHARE[platform.machine()], errno.EPERM)
    if "landlock" in sys.argv[2:end]:
        refuse(LANDLOCK, errno.ENOSYS)
    os.execvp(sys.argv[end + 1], sys.argv[end + 1 :])
