"""Events on disk, one a line, until a Prefect server has stored them. Writers never wait."""

from __future__ import annotations

import fcntl
import json
import os
import re
import time

from .locations import in_state, names_in

LIMIT = 16 * 1024 * 1024
"""Past this, new events are dropped. Frequent ones get half of it, so that they crowd out no other."""
OPEN = "open.jsonl"
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def folder() -> str:
    return in_state("events")


def append(name: str, resource: dict[str, str], payload: dict[str, object], *, frequent: bool = False) -> str:
    """Return the event's id, or nothing if there was no room for it."""
    digits, now = os.urandom(16).hex(), time.time()
    event_id = f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-a{digits[17:20]}-{digits[20:]}"
    occurred = time.strftime(f"%Y-%m-%dT%H:%M:%S.{int(now % 1 * 1e6):06d}Z", time.gmtime(now))
    event = {"id": event_id, "occurred": occurred, "event": name, "resource": resource, "payload": payload}
    line = f"\n{json.dumps(event)}\n".encode()  # The first break ends a line that a crash cut off.
    if size() + len(line) > (LIMIT // 2 if frequent else LIMIT):
        return ""
    path = os.path.join(folder(), OPEN)
    for _ in range(100):
        with open(path, "ab", buffering=0) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                if os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                    file.write(line)
                    return event_id
            except (BlockingIOError, FileNotFoundError):
                pass  # It was sealed just now, and the next try starts a new file.
    return ""


def size() -> int:
    total, inside = 0, folder()
    for name in names_in(inside):
        try:
            total += os.stat(os.path.join(inside, name)).st_size
        except FileNotFoundError:
            continue
    return total


def seal() -> None:
    """Make a batch of what has been written. Its name ends in how often a server has accepted it."""
    if os.path.exists(path := os.path.join(folder(), OPEN)):
        os.rename(path, os.path.join(folder(), f"{time.time_ns()}.0"))


def batches() -> list[str]:
    return [os.path.join(folder(), name) for name in names_in(folder()) if name != OPEN]


def events_in(batch: str) -> list[dict[str, object]]:
    with open(batch, "rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # Whoever opened it before it was sealed finishes first.
        lines = file.read().split(b"\n")
    events = []
    for line in lines:
        try:
            event = json.loads(line)
        except ValueError:
            continue
        if isinstance(event, dict) and re.fullmatch(_UUID, str(event.get("id"))):
            events.append(event)
    return events
