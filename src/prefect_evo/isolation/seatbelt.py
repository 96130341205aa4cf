"""Isolating with the sandbox of macOS, the one behind `sandbox-exec`."""

import os

from .kernel import address_of, call
from .policy import HIDDEN, WRITABLE, Policy

_START = """\
(version 1)
(allow default)
(deny file-write*)
(allow file-write* (subpath "/dev"))
(deny signal)
(allow signal (target same-sandbox))
"""


def enter(policy: Policy) -> None:
    complaint = bytearray(8)
    call("sandbox_init", os.fsencode(profile_of(policy)), 0, address_of(complaint))


def profile_of(policy: Policy) -> str:
    """Of the rules that match a path, the last decides."""
    lines = []
    for path, access in policy.steps():
        place = '(subpath "{}")'.format(path.replace("\\", "\\\\").replace('"', '\\"'))
        reading = "deny" if access == HIDDEN else "allow"
        writing = "allow" if access == WRITABLE else "deny"
        lines.append(f"({reading} file-read-data {place})")
        lines.append(f"({reading} network-outbound (remote unix-socket {place}))")
        lines.append(f"({writing} file-write* {place})")
    return _START + "\n".join(lines)
