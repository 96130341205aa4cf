"""The task `run`: what programs do."""

from __future__ import annotations

import contextlib
import io
import os
import random
import sys
from collections.abc import Iterator
from functools import partial
from time import monotonic, perf_counter
from typing import Any

from . import marks
from .guard import Stopped, in_child, limited
from .observing import ATOMS, Observer, shortened
from .project import Project
from .steps import make, referred_to
from .values import Decoder

_MOST_ENTRIES, _FEW_ENTRIES, _LAST_STEPS = 150, 6, 6
"""Only the last steps of a program get a close look."""
_GLANCE_SECONDS = 0.0005
"""For each value of a program that has under a second."""


def run(job: dict[str, Any], project: Project) -> dict[str, Any]:
    deadline = monotonic() + job["seconds"]
    vars(os)["urandom"] = vars(random)["_urandom"] = _seeded_bytes

    def play(programs: list[Any], seed: int) -> Iterator[Any]:
        for program in programs:
            if monotonic() < deadline:
                yield limited(partial(_Run(project, job["limit"]).outcome, program, seed), job["limit"])

    batches = []
    for batch in job["batches"]:
        outcomes: list[Any] = []
        while len(outcomes) < len(batch["programs"]) and monotonic() < deadline:
            outcomes += in_child(
                partial(play, batch["programs"][len(outcomes) :], batch["seed"]), job["limit"]
            )
        batches.append(outcomes[: len(batch["programs"])])
    return {"batches": batches}


def _seeded_bytes(size: int) -> bytes:
    """Keys and ids are then the same on both versions, and waste no time as suspects."""
    return random.getrandbits(8 * size + 8).to_bytes(size + 1, "big")[:size]


class _Run:
    def __init__(self, project: Project, limit: float) -> None:
        self._project, self._decoder = project, Decoder()
        self._observer = Observer(project, _GLANCE_SECONDS) if limit < 1 else Observer(project)
        self._objects: dict[int, tuple[str, Any]] = {}
        self._arguments: list[tuple[str, Any]] = []
        self._seconds = 0.0

    def outcome(self, program: list[Any], seed: int) -> dict[str, Any]:
        random.seed(seed)
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed(seed)
        marks.reached.clear()
        needed, steps = referred_to(program), []
        for position, step in enumerate(program):
            most = _MOST_ENTRIES if position >= len(program) - _LAST_STEPS else _FEW_ENTRIES
            steps.append(self._step(step, position, most, consumes=step["id"] not in needed))
        objects = list(self._objects.values())
        return {
            "steps": steps,
            "state": self._seen_in(objects[:2] + objects[2:][-_LAST_STEPS:], is_state=True),
            "arguments": self._seen_in(self._arguments[:2] + self._arguments[2:][-_LAST_STEPS:]),
            "shared": self._observer.shared[:50],
            "marks": sorted(marks.reached),
            "seconds": self._seconds,
        }

    def _step(self, step: Any, position: int, most: int, *, consumes: bool) -> Any:
        decoder = self._decoder
        try:
            target, (args, options) = decoder.decode(step["on"]), decoder.arguments(step)
        except Exception:  # noqa: BLE001 - an earlier step gave something else.
            decoder.results.pop(step["id"], None)
            return None
        for key, value in (*enumerate(args), *options.items()):
            if type(value) not in ATOMS and not self._project.made(value):
                self._arguments.append((f"a{position}_{key}", value))
        decoder.results.pop(step["id"], None)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            started = perf_counter()
            try:
                for _ in range(step.get("times", 1)):
                    result = make(step, target, args, options)
            except (Stopped, MemoryError):
                raise
            except BaseException as error:  # noqa: BLE001 - it is what a caller would see.
                kinds = [one.__name__ for one in type(error).__mro__[:-2]]
                return {"raised": kinds or ["BaseException"], "message": _message(error)}
            finally:
                self._seconds += perf_counter() - started
            decoder.results[step["id"]], name = result, f"r{position}"
            seen = {}
            if step["do"] != "new":
                seen = self._observer.seen_in(
                    result, name, most, consumes=consumes, is_state=result is target
                )
        is_used_later = step["do"] == "new" or not consumes
        if is_used_later and self._project.made(result):
            self._objects.setdefault(id(result), (name, result))
        if printed.tell():
            seen["printed"] = shortened(repr(printed.getvalue()))
        if decoder.called_back:
            calls = Observer(self._project).seen_in(decoder.called_back, "calls", most)
            seen["callbacks"] = shortened(" ".join(calls.values()))
            decoder.called_back.clear()
        return {"seen": seen}

    def _seen_in(self, named: list[tuple[str, Any]], *, is_state: bool = False) -> dict[str, str]:
        seen = {}
        for name, value in named:
            seen.update(self._observer.seen_in(value, name, _MOST_ENTRIES, is_state=is_state))
        return seen


def _message(error: BaseException) -> str:
    try:
        return shortened(ascii(str(error))[1:-1])[:300]
    except Exception:  # noqa: BLE001 - its own `__str__` has failed.
        return ""
