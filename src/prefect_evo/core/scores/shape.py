"""What the baseline taught us about a benchmark, and holding later runs to it."""

from dataclasses import replace

from pydantic import BaseModel

from prefect_evo.core.scores.read import NoScore, Reading
from prefect_evo.core.text import listing

_SCALES = (
    {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ms": 1e-3, "min": 60.0, "h": 3600.0}
    | dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0)
    | {"nsec": 1e-9, "usec": 1e-6, "msec": 1e-3},
    {"b": 1.0, "bytes": 1.0, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2.0**10, "mib": 2.0**20, "gib": 2.0**30},
    {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9},
)


class ScoreShape(BaseModel):
    source: str
    unit: str
    mentions: int
    tasks: list[str]
    directions: dict[str, str]

    def conform(self, reading: Reading) -> Reading:
        """Refuse a reading that came about differently from the baseline's; else give it the same unit."""
        if reading.source != self.source:
            raise NoScore(f"the score came from {reading.source}, but the baseline's came from {self.source}")
        if self.mentions == 1 and reading.mentions > 1:
            raise NoScore(f"{reading.source} appears {reading.mentions} times, but once for the baseline")
        if dropped := [task for task in self.tasks if task not in reading.tasks]:
            raise NoScore(f"it dropped tasks that the baseline reported: {listing(dropped)}")
        ours, theirs = self.unit.lower(), reading.unit.lower()
        for scale in _SCALES:
            if ours != theirs and ours in scale and theirs in scale:
                return replace(reading, score=reading.score * scale[theirs] / scale[ours], unit=self.unit)
        if ours.removesuffix("s") != theirs.removesuffix("s") or (ours == "s") != (theirs == "s"):
            raise NoScore(f"its unit is {reading.unit!r}, which cannot be converted to {self.unit!r}")
        return reading

    @classmethod
    def of(cls, reading: Reading) -> "ScoreShape":
        names = ("source", "unit", "mentions", "directions")
        return cls(tasks=list(reading.tasks), **{name: getattr(reading, name) for name in names})
