"""Text for hosts: directives and verdicts. Each reader gets a letter once, and leaves a receipt."""

from __future__ import annotations

import os
import time

from .locations import Place, names_in, read, write

EVERYONE = "everyone"
"""The box of all conversations. The others are `STUDY.WORKSPACE` and `STUDY.EXPERIMENT`."""
LIFETIME = 24 * 3600
DIRECTIVE, VERDICT = "d-", "v-"
"""How the id of each kind of letter starts."""


def post(place: Place, box: str, letter: str, text: str) -> None:
    write(f"{place.hosts}/mail/{box}/{letter}", text)


def withdraw(place: Place, letter: str) -> None:
    for box in names_in(f"{place.hosts}/mail"):
        if os.path.exists(path := f"{place.hosts}/mail/{box}/{letter}"):
            os.unlink(path)


def collect(place: Place, boxes: list[str], reader: str, kind: str = "") -> list[str]:
    """The texts that this reader has not had yet, oldest first."""
    letters = []
    for box in boxes:
        for letter in names_in(folder := f"{place.hosts}/mail/{box}"):
            if letter.startswith(kind) and not os.path.exists(f"{place.hosts}/receipts/{letter}/{reader}"):
                written = os.stat(f"{folder}/{letter}").st_mtime
                if box != EVERYONE or time.time() - written < LIFETIME:
                    letters.append((written, letter, read(f"{folder}/{letter}")))
    return [text for _, letter, text in sorted(letters) if sign_for(place, letter, reader)]


def sign_for(place: Place, letter: str, reader: str) -> bool:
    """False if it had done so already, as when two hooks of one conversation run at once."""
    try:
        os.makedirs(f"{place.hosts}/receipts/{letter}/{reader}")
    except FileExistsError:
        return False
    return True


def readers(place: Place, letter: str) -> list[str]:
    return names_in(f"{place.hosts}/receipts/{letter}")
