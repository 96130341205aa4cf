"""Finding a way of isolating that works on this machine, by trying to get past each."""

import os
import sys

from .files import content_of, write
from .policy import Policy

WAYS = ("seatbelt",) if sys.platform == "darwin" else ("mounts", "landlock")
"""The modules that can enforce a policy, the best first."""


def enter(way: str, policy: Policy) -> None:
    __import__(f"{__package__}.{way}", fromlist=["enter"]).enter(policy)


def main(folder: str) -> None:
    """Print the first way that holds, and the names of this machine's variables. Or exit with the reasons."""
    reasons = []
    for way in WAYS:
        reading, writing = os.pipe()
        child = os.fork()
        if not child:
            os.write(writing, os.fsencode(_problem_with(way, os.path.realpath(f"{folder}/{way}"))))
            os._exit(0)
        os.close(writing)
        problem = os.fsdecode(os.read(reading, 1000))
        if os.waitpid(child, 0)[1] == 0 and not problem:
            print(way, *(name for name in os.environ if name.isidentifier()))
            return
        reasons.append(f"{way}: {problem or 'the system ended it'}")
    sys.exit("; ".join(reasons))


def _problem_with(way: str, folder: str) -> str:
    from contextlib import suppress

    own, theirs, secret = f"{folder}/own", f"{folder}/theirs", f"{folder}/secret"
    policy = Policy()
    policy.writes[own], policy.reads[secret] = True, False
    try:
        os.makedirs(f"{own}/inner")
        write(theirs, b"whole")
        write(secret, b"key")
        enter(way, policy)
        write(f"{own}/file", b"")
        os.rename(f"{own}/file", f"{own}/inner/file")
    except OSError as error:
        return error.strerror or str(error)
    with suppress(OSError):
        write(theirs, b"")
    with suppress(OSError):
        os.truncate(theirs, 0)
    with suppress(OSError):
        os.unlink(theirs)
    if content_of(theirs) != b"whole":
        return "it let a write through"
    return "it let a hidden file be read" if content_of(secret) else ""
