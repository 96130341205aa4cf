"""A profile from production, and how like it a benchmark's profile is."""

from collections import defaultdict
from pathlib import Path

from prefect_evo.errors import PevoError
from prefect_evo.profiling.formats import read_profile
from prefect_evo.profiling.hot_spots import Profile, Sources, summarize
from prefect_evo.text import listing, one_line

_LARGEST = 256 * 1024 * 1024
_FIX = "give a profile of this project's code as pprof, speedscope's JSON or folded stacks."
ALIKE = 0.5
"""A benchmark that is less like production than this optimizes something else."""


def read_target(file: Path, sources: Sources) -> Profile:
    if not file.is_file() or file.stat().st_size > _LARGEST:
        raise PevoError(f"{file} is not a file of at most 256 MB.", _FIX)
    try:
        samples = [
            (tuple(map(sources.placed, stack)), weight) for stack, weight in read_profile(file.read_bytes())
        ]
    except ValueError as error:
        raise PevoError(f"{file} cannot be read: {one_line(str(error))}.", _FIX) from None
    target = summarize(samples, sources, "your profile", "what it recorded", imports=True)
    if not target.stacks:
        raise PevoError(f"{file} holds no samples.", _FIX)
    if not target.editable_share:
        raise PevoError(f"No function in {file} is one of this repository's editable code.", _FIX)
    return target


def likeness(target: Profile, profile: Profile) -> float:
    """The part of their cost that two profiles have in the same functions, from 0 to 1."""
    theirs, ours = _shares(target), _shares(profile)
    return sum(min(share, ours.get(name, 0)) for name, share in theirs.items())


def describe_likeness(target: Profile, profile: Profile) -> str:
    if profile.problem:
        return f"How like your profile the benchmark is, is not known: {profile.problem}."
    said = f"The benchmark is {likeness(target, profile):.0%} like your profile."
    theirs, ours = _shares(target), _shares(profile)
    missed = [
        f"{name}: {share:.0%} there, {ours.get(name, 0):.0%} here"
        for name, share in theirs.items()
        if share >= 0.05 and ours.get(name, 0) < share / 2
    ]
    return f"{said} It has too little of {listing(missed)}." if missed else said


def _shares(profile: Profile) -> dict[str, float]:
    shares = defaultdict[str, float](float)
    for spot in profile.hot_spots:
        if spot.file:
            shares[spot.name] += spot.self_share / profile.editable_share
    return shares
