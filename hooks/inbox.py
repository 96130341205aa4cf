"""Text for hosts: directives and verdicts. Each reader gets a message once, and leaves a receipt."""

from __future__ import annotations

import os
import time

from .locations import Place, is_first, names_in, read, write

EVERYONE = "everyone"
"""The box of all conversations. The others are `STUDY.WORKSPACE` and `STUDY.EXPERIMENT`."""
LIFETIME = 24 * 3600
DIRECTIVE, VERDICT = "d-", "v-"
"""How the id of each kind of message starts."""


def post(place: Place, box: str, message: str, text: str) -> None:
    write(f"{place.hosts}/mail/{box}/{message}", text)


def withdraw(place: Place, message: str) -> None:
    for box in names_in(f"{place.hosts}/mail"):
        if os.path.exists(path := f"{place.hosts}/mail/{box}/{message}"):
            os.unlink(path)


def collect(place: Place, boxes: list[str], reader: str, kind: str = "") -> list[str]:
    """The texts that this reader has not had yet, oldest first."""
    messages = []
    for box in boxes:
        for message in names_in(folder := f"{place.hosts}/mail/{box}"):
            if message.startswith(kind) and not os.path.exists(f"{place.hosts}/receipts/{message}/{reader}"):
                written = os.stat(f"{folder}/{message}").st_mtime
                if box != EVERYONE or time.time() - written < LIFETIME:
                    messages.append((written, message, read(f"{folder}/{message}")))
    return [text for _, message, text in sorted(messages) if claim(place, message, reader)]


def claim(place: Place, message: str, reader: str) -> bool:
    """Record that a reader has a message. False if it had it already, as when two hooks run at once."""
    return is_first(f"{place.hosts}/receipts/{message}/{reader}")


def readers(place: Place, message: str) -> list[str]:
    return names_in(f"{place.hosts}/receipts/{message}")
