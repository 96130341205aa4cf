"""A profile in words, for briefs and for `pevo profile`."""

from collections.abc import Iterator, Mapping

from prefect_evo.profiling.hot_spots import HotSpot, Profile
from prefect_evo.text import listing

_LEAST = 0.005
_MOST_MOVES = 8


def describe_profile(profile: Profile, before: Profile | None = None, most: int = 10) -> str:
    """The hot spots. If `before`, the parent's profile, is by the same tool, also their shares there."""
    if profile.problem:
        return f"There is no profile: {profile.problem}."
    earlier = {}
    if before and before.tool == profile.tool:
        earlier = {one.name: one.self_share for one in before.hot_spots}
    shown = [one for one in profile.hot_spots[:most] if one.self_share >= _LEAST]
    lines = [*_heading(profile), "", " self  total  function"]
    for spot in shown:
        was = f"  (self was {earlier.get(spot.name, 0):.0%})" if earlier else ""
        lines += [_row(spot) + was, *(f"{'':16}{detail}" for detail in _details(spot))]
    rest = sorted((one for one in profile.hot_spots if one not in shown), key=lambda one: -one.total_share)
    if above := [one for one in rest[: most // 2] if one.total_share >= 0.1]:
        lines += ["", "Their callers with the largest totals:", *map(_row, above)]
    now = {one.name for one in shown}
    gone = [f"{name} {share:.0%}" for name, share in earlier.items() if share >= 0.05 and name not in now]
    if gone:
        lines += ["", f"Hot in the parent, and no longer: {listing(gone)}"]
    return "\n".join(lines)


def describe_difference(before: Profile, after: Profile) -> list[str]:
    """The functions whose self share moved the most, those that grew first."""
    if problem := before.problem or after.problem:
        return [f"There is no profile: {problem}."]
    old, new = ({one.name: one.self_share for one in side.hot_spots} for side in (before, after))
    moves = {name: new.get(name, 0) - old.get(name, 0) for name in old | new}
    largest = sorted((name for name in moves if abs(moves[name]) >= 0.01), key=lambda name: -abs(moves[name]))
    names = sorted(largest[:_MOST_MOVES], key=lambda name: -moves[name])
    rows = [f"{old.get(name, 0):6.0%}  {new.get(name, 0):5.0%}  {name}" for name in names]
    if not rows:
        return [f"By {after.tool}, no function's share of {after.measure} has moved."]
    return [f"Shares of {after.measure}, by {after.tool}:", "before  after  function", *rows]


def describe_function(profile: Profile, wanted: str, source_of: Mapping[str, bytes]) -> str:
    """The self share of each line, in the functions whose name ends with `wanted`."""
    lines = []
    for spot in functions_named(profile, wanted):
        source = source_of.get(spot.file, b"").decode(errors="replace").split("\n")
        shares = f"self {spot.self_share:.1%}, total {spot.total_share:.1%}"
        lines.append(f"{spot.function}, {spot.file}:{spot.line}: {shares}")
        for number, share in sorted(spot.lines.items()):
            lines.append(f"{share:6.1%} {number:5}  {''.join(source[number - 1 : number]).rstrip()[:160]}")
        if not spot.lines:
            lines.append(f"  {profile.tool} gave no shares by line for it.")
    known = listing((one.function for one in profile.hot_spots), 15)
    return "\n".join(lines) or f"The profile has no function {wanted[:80]!r}. It has {known}."


def functions_named(profile: Profile, wanted: str) -> list[HotSpot]:
    return [one for one in profile.hot_spots if f".{one.function}".lower().endswith(f".{wanted.lower()}")][:5]


def _heading(profile: Profile) -> Iterator[str]:
    yield f"Shares of {profile.measure}, by {profile.tool}."
    if profile.editable_share:
        inside = f"{profile.editable_share:.0%} lies in the editable code or below it."
        yield f"{inside} Self includes what a function calls outside that code."
    if profile.import_share >= 0.01:
        yield f"Imports, {profile.import_share:.0%} of the whole command, are left out."


def _row(spot: HotSpot) -> str:
    line = f":{spot.line}" if spot.line else ""
    place = f"  {spot.file}{line}" if spot.file else ""
    return f"{spot.self_share:5.0%}  {spot.total_share:5.0%}  {spot.function}{place}"


def _details(spot: HotSpot) -> Iterator[str]:
    lines = {str(number): share for number, share in spot.lines.items()}
    for title, shares in (("lines", lines), ("from", spot.callers), ("calls", spot.outside)):
        if parts := [f"{name} {share:.0%}" for name, share in shares.items() if share >= 0.01]:
            yield f"{title} {', '.join(parts[:4])}"
