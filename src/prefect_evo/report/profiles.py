"""The stored profiles of experiments, and two of them side by side."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from prefect_evo.profiling.hot_spots import Profile
from prefect_evo.report.format import command
from prefect_evo.report.sections import Cell, Section, number
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study
from prefect_evo.text import percent

_MOST_SPOTS = 8
_PROCESSES = re.compile(r'^(.*;)?process \d+(:"(.*"|[^;]*))?(;|$)')
"""The frames that py-spy puts above a process. They would split one function into a piece for each run.

The command in one may hold semicolons, or be cut short before its closing quote.
"""
_DEEPEST, _THINNEST = 60, 0.002
"""A flame graph leaves out frames that lie deeper, or have a smaller share."""


def profile_file(study: Study, experiment: str) -> Path:
    return study.folder / experiment / "profile.json"


def stored_profile(study: Study, experiment: str | None) -> Profile | None:
    with contextlib.suppress(OSError, ValueError):
        return Profile.model_validate_json(profile_file(study, experiment or "").read_bytes())
    return None


def profile_section(study: Study, old: Experiment, new: Experiment) -> Section | None:
    """A flame graph of each that has a profile, and the largest hot spots side by side."""
    found = {one.id: stored_profile(study, one.id) for one in (old, new)}
    if not (profiles := {name: profile for name, profile in found.items() if profile and profile.stacks}):
        return None
    shares = [{spot.name: spot.self_share for spot in one.hot_spots} for one in profiles.values()]
    largest = {name: max(side.get(name, 0) for side in shares) for spots in shares for name in spots}
    rows = [
        [Cell(name, "code"), *(number(side.get(name, 0), percent(side.get(name, 0))) for side in shares)]
        for name in sorted(largest, key=lambda name: -largest[name])[:_MOST_SPOTS]
    ]
    sides = {old.id: "Before: ", new.id: "After: "} if old.id != new.id else {old.id: ""}
    graphs = [{"label": f"{sides[name]}{name}", "root": _flame(one.stacks)} for name, one in profiles.items()]
    measure = next(iter(profiles.values())).measure
    lines = [f"Each function's share of {measure or 'the profile'}, in its own experiment's run."]
    missing = [name for name in found if name not in profiles]
    lines += [f"{name} has no profile. {command(study.name, 'profile', name)} takes one." for name in missing]
    return Section("Profile", lines, ["Function", *profiles], rows, {"kind": "flames", "graphs": graphs})


def _flame(stacks: Mapping[str, float]) -> dict[str, Any]:
    """Folded stacks as a tree of frames, each with its share of the whole."""

    def frame(name: str, below: list[tuple[list[str], float]]) -> dict[str, Any]:
        callees = defaultdict(list)
        for stack, share in below:
            if stack:
                callees[stack[0]].append((stack[1:], share))
        total = sum(share for _, share in below)
        wide = [callee for callee in sorted(callees) if sum(one for _, one in callees[callee]) >= _THINNEST]
        children = [frame(callee, callees[callee]) for callee in wide]
        title = f"{name}: {percent(total)}"
        return {"name": name or "?", "value": total, "title": title, "children": children}

    def functions(stack: str) -> list[str]:
        own = _PROCESSES.sub("", stack)
        return own.split(";")[:_DEEPEST] if own else []

    return frame("all", [(functions(stack), share) for stack, share in stacks.items()])
