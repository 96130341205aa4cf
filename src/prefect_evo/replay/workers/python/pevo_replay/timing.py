"""The task `time`: what workloads cost."""

from __future__ import annotations

import contextlib
import gc
import io
import os
import random
import threading
import tracemalloc
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from time import perf_counter, process_time, sleep
from typing import Any

from .guard import in_child, limited
from .observing import ATOMS, attributes, drained
from .project import Project
from .steps import make, referred_to, refs_in
from .values import Decoder

_DEEPEST, _MOST_ITEMS, _MOST_READ = 2, 100_000, 10
_LARGE, _ITEMS_IN_LARGE_RESULTS = 20, 300_000
_PATIENCE = 4
"""A workload's `limit` is only checked between steps. It is stopped at about this multiple."""
_MEETING = os.environ.get("PEVO_MEETING")
_PROGRESS = (
    os.open(f"{_MEETING}/progress-{os.environ['PEVO_SIDE']}", os.O_WRONLY | os.O_CREAT) if _MEETING else None
)


def time(job: dict[str, Any], project: Project) -> dict[str, Any]:
    answers = []
    gc.collect()
    gc.freeze()  # The job's own objects must not slow the collector.
    for turn, workload in enumerate(job["workloads"]):
        limit = _PATIENCE * (workload["limit"] + 0.1) + (1 if _MEETING else 0)
        answers.append(next(in_child(partial(_timed, {**workload, "turn": turn}, project, limit), limit)))
    return {"workloads": answers}


def _timed(workload: Any, project: Project, limit: float) -> Iterator[Any]:
    with contextlib.redirect_stdout(io.StringIO()):
        answer = limited(partial(_measure, workload, project), limit)
    yield answer


def _measure(workload: Any, project: Project) -> dict[str, Any]:
    random.seed(0)
    decoder, needed = Decoder(), referred_to(workload["prepare"] + workload["steps"])
    if workload.get("weigh"):
        tracemalloc.start()
    results: list[Any] | None = [] if workload.get("use") else None
    _play(_built(workload["prepare"], decoder), decoder, needed, workload["limit"], None)
    steps = _built(workload["steps"], decoder)
    if workload.get("weigh"):  # What the code keeps of its arguments counts.
        steps = [(step, None) for step in workload["steps"]]
    kept = set(decoder.results)
    gc.collect()
    _wait_for_the_other_side(workload["turn"])
    before, wall, cpu = tracemalloc.get_traced_memory()[0], perf_counter(), process_time()
    done, errors = _play(steps, decoder, needed, workload["limit"], results)
    answer = {"done": done, "errors": errors, "wall": perf_counter() - wall, "cpu": process_time() - cpu}
    answer["threads"] = threading.active_count() - 1
    wall, cpu = perf_counter(), process_time()
    _use_all(results or [], project)
    answer.update(use_wall=perf_counter() - wall, use_cpu=process_time() - cpu)
    if workload.get("weigh"):
        decoder.results = {key: result for key, result in decoder.results.items() if key in kept}
        decoder.called_back.clear()
        gc.collect()
        answer["grown"] = tracemalloc.get_traced_memory()[0] - before - 40 * len(errors)
    return answer


def _wait_for_the_other_side(turn: int) -> None:
    """Two players that share a core start each workload together. A file's size says how far one is."""
    if _PROGRESS is None:
        return
    os.pwrite(_PROGRESS, b".", turn)
    other, deadline = f"{_MEETING}/progress-{1 - int(os.environ['PEVO_SIDE'])}", perf_counter() + 1
    while perf_counter() < deadline and not (os.path.exists(other) and os.path.getsize(other) > turn):
        sleep(0.0005)


def _built(steps: list[Any], decoder: Decoder) -> list[tuple[Any, Any]]:
    """Each step with its arguments, where they do not depend on earlier steps."""
    built = []
    for step in steps:
        arguments = None
        if next(refs_in([step["args"], [*step["options"].values()]]), None) is None:
            with contextlib.suppress(Exception):
                target = None if step["on"]["t"] == "ref" else decoder.decode(step["on"])
                arguments = target, *decoder.arguments(step)
        built.append((step, arguments))
    return built


def _play(
    steps: list[tuple[Any, Any]], decoder: Decoder, needed: set[int], limit: float, results: list[Any] | None
) -> tuple[int, list[int]]:
    deadline, errors = perf_counter() + limit, []
    for position, (step, arguments) in enumerate(steps):
        try:
            target, args, options = arguments or (None, *decoder.arguments(step))
            if target is None:
                target = decoder.decode(step["on"])
            for _ in range(step.get("times", 1)):
                result = make(step, target, args, options)
            if step["id"] in needed:
                decoder.results[step["id"]] = result
            elif hasattr(result, "__next__"):  # Its caller would have run it.
                result = drained(result, _MOST_ITEMS)
            if results is not None:
                results.append(result)
        except (Exception, SystemExit):  # noqa: BLE001 - the answer lists them.
            decoder.results.pop(step["id"], None)
            errors.append(position)
        if perf_counter() > deadline:
            return position + 1, errors
    return len(steps), errors


def _use_all(results: list[Any], project: Project) -> None:
    """Of large collections only the last, since thousands of results may be versions of one."""
    room = _ITEMS_IN_LARGE_RESULTS
    for result in reversed(results):
        length = 0
        with contextlib.suppress(Exception):
            length = len(result) if project.made(result) else 0
        if length > _LARGE:
            if room < 0:
                continue
            room -= length
        _use(result, project, 0)


def _use(value: Any, project: Project, depth: int) -> None:
    """Read a result as a caller might, so that work which was put off gets done."""
    kind = type(value)
    if kind in ATOMS or depth > _DEEPEST:
        return
    parts: list[Any] = []
    with contextlib.suppress(Exception):
        if isinstance(value, Mapping):
            parts = list(islice(value.values(), _MOST_READ))
        elif hasattr(kind, "__iter__"):
            parts = list(islice(value, _MOST_READ if hasattr(kind, "__len__") else _MOST_ITEMS))[:_MOST_READ]
    if project.made(value):
        with contextlib.suppress(Exception):
            if not (depth or len(parts) == _MOST_READ):  # First, since it may fill in attributes.
                str(value)
        for name in attributes(value):
            with contextlib.suppress(Exception):
                parts.append(getattr(value, name))
    for part in parts:
        _use(part, project, depth + 1)
