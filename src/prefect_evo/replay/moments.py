"""Other dates, times and durations than the recorded ones. Each is stored as the arguments that make it."""

import random

from prefect_evo.replay.programs import Value, kind_of, with_parts

_DAY, _CLOCK = [(1, 9999), (1, 12), (1, 31)], [(0, 23), (0, 59), (0, 59), (0, 999_999)]
_RANGES = {
    "datetime": _DAY + _CLOCK,
    "date": _DAY,
    "time": _CLOCK,
    "timedelta": [(-800, 800), (0, 86_399), (0, 999_999)],
}
_OFFSETS = ([0, 0, 0], [0, 0, 0], [0, 19_800, 0], [-1, 84_600, 0], [-1, 57_600, 0], [0, 3601, 0])
"""UTC, +05:30, -00:30, -08:00, and one with seconds."""
_LEAP_CYCLE = 4


def mutated_moment(value: Value, rng: random.Random) -> Value:
    """With one field at an end of its range or anywhere in it, or in another time zone."""
    if kind_of(value) == "timezone":
        return _zone(rng)
    fields, ranges = [*value["v"]], _RANGES[kind_of(value)]
    if len(fields) > len(ranges) and rng.random() < 0.3:
        fields[-1] = rng.choice([None, _zone(rng), _zone(rng)])
        return with_parts(value, fields)
    at = rng.randrange(len(ranges))
    low, high = ranges[at]
    short = rng.randint(low, high) // 10 ** rng.randint(1, 3)
    fields[at] = rng.choice([low, high, rng.randint(low, high), rng.randint(low, high), max(short, low)])
    return with_parts(value, fields)


def nudged_moment(value: Value, salt: int) -> Value:
    """A little later, and as valid as before."""
    kind, fields = kind_of(value), [*value["v"]]
    if kind in ("datetime", "date"):
        fields[0] += _LEAP_CYCLE * (1 + salt % 12)
    elif kind == "time":
        fields[1] = (fields[1] + 1 + salt % 59) % 60
    elif kind == "timedelta":
        fields[0] += 1 + salt % 50
    return with_parts(value, fields)


def _zone(rng: random.Random) -> Value:
    return {"t": "timezone", "v": [{"t": "timedelta", "v": rng.choice(_OFFSETS)}]}
