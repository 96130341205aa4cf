"""The hook's part in `pevo doctor`: it sends a real event, and hands the model a word from a file."""

from __future__ import annotations

from . import buffer
from .locations import read, write
from .protocols import Report

WORD, HEARD = "word", "heard"
"""The files in the probe's folder. The second gets the event's id."""
NO_ROOM = "no room"


def answer_probe(folder: str, report: Report) -> None:
    if report.kind in ("started", "prompted") and not report.deaf:
        event = buffer.append(
            "pevo.doctor.probe", {"prefect.resource.id": "pevo.doctor"}, {"host": report.host}
        )
        write(f"{folder}/{HEARD}", event or NO_ROOM)
        print(report.answer(f"[pevo] The probe's word is {read(f'{folder}/{WORD}')}"), flush=True)
