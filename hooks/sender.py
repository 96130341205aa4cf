"""Delivering the buffer to Prefect.

A server answers before it has stored an event, so a batch is deleted only once it can be read back.
Prefect stores an id once, however often it is sent.
"""

from __future__ import annotations

import base64
import fcntl
import json
import os
import time
import urllib.parse
import urllib.request
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError

from . import buffer
from .dispatch import sender_lock
from .locations import in_state

LONGEST_OUTAGE = 15 * 60
"""How long a sender that a hook started outlasts an outage. The next hook starts another."""
_CHUNK = 50
_READ_BACK_AFTER, _RESEND_AFTER, _MOST_SENDS = 2, 20, 5
_KEPT_SECONDS = 7 * 86400 - 3600
"""How far back a query looks. Servers keep events for 7 days, and Prefect Cloud limits a query to 14."""

Events = list[dict[str, Any]]


def is_local(url: str) -> bool:
    return urllib.parse.urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")


class Server:
    def __init__(self, env: Mapping[str, str] = os.environ) -> None:
        self._url = env["PREFECT_API_URL"].rstrip("/")
        self._headers = {"Content-Type": "application/json"}
        if auth := env.get("PREFECT_API_AUTH_STRING"):
            self._headers["Authorization"] = f"Basic {base64.b64encode(auth.encode()).decode()}"
        elif key := env.get("PREFECT_API_KEY"):
            self._headers["Authorization"] = f"Bearer {key}"
        self.is_local = is_local(self._url)
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({} if self.is_local else None))

    def send(self, events: Events) -> None:
        try:
            self._post("/events", events)
        except HTTPError as error:
            if error.code not in (413, 422):
                raise
            for event in events if len(events) > 1 else ():  # A damaged one must not hold up the rest.
                self.send([event])

    def missing(self, events: Events) -> Events:
        since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - _KEPT_SECONDS))
        query = {"id": {"id": [event["id"] for event in events]}, "occurred": {"since": since}}
        found = json.loads(self._post("/events/filter", {"filter": query, "limit": _CHUNK}))["events"]
        stored = {event["id"] for event in found}
        return [event for event in events if event["id"] not in stored]

    def _post(self, path: str, body: object) -> bytes:
        request = urllib.request.Request(self._url + path, json.dumps(body).encode(), self._headers)
        with self._opener.open(request, timeout=10) as response:
            return bytes(response.read())


def deliver(*, stay: bool = False) -> None:
    """Work until the buffer is empty or, with `stay`, for good."""
    server, deadline = Server(), time.monotonic() + LONGEST_OUTAGE
    with open(sender_lock(), "w") as duty:
        while stay or (buffer.size() and time.monotonic() < deadline):
            fcntl.flock(duty, fcntl.LOCK_SH)
            try:
                _round(server)
                deadline = time.monotonic() + LONGEST_OUTAGE
                time.sleep(0.2 if server.is_local else 5)  # Prefect Cloud counts each request.
            except (OSError, HTTPException, ValueError, KeyError) as error:
                asked = error.headers.get("Retry-After", "") if isinstance(error, HTTPError) else ""
                time.sleep(min(int(asked), 300) if asked.isdecimal() else 1 if server.is_local else 10)
            if not (stay or buffer.size()):
                fcntl.flock(duty, fcntl.LOCK_UN)  # Then look once more, for what a hook left to us.


def _round(server: Server) -> None:
    with open(os.path.join(in_state(), "round.lock"), "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        # In an outage one batch waits and the rest gathers in the open file, so that files do not pile up.
        if not any(batch.endswith(".0") for batch in buffer.batches()):
            buffer.seal()
        for batch in sorted(buffer.batches(), key=lambda batch: not batch.endswith(".0")):
            _advance(server, batch)


def _advance(server: Server, batch: str) -> None:
    stem, _, count = batch.rpartition(".")
    sends, age = int(count), abs(time.time() - os.stat(batch).st_mtime)
    if sends and age < _READ_BACK_AFTER:
        return
    events = buffer.events_in(batch)
    chunks = [events[start : start + _CHUNK] for start in range(0, len(events), _CHUNK)]
    if sends:
        chunks = [missing for chunk in chunks if (missing := server.missing(chunk))]
        if not chunks or sends >= _MOST_SENDS:  # A server drops what is older than it keeps.
            os.unlink(batch)
            return
        if age < _RESEND_AFTER:
            return
    for chunk in chunks:
        server.send(chunk)
    os.utime(batch)
    os.rename(batch, f"{stem}.{sends + 1}")
