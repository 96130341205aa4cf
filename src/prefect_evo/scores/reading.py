"""The values that go into reading a score, and come out of it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from prefect_evo.units import Goal

RESULT_FILE = "the result file"


class NoScore(ValueError):
    """The output holds no score, or one that is in doubt. The message names the cause and the fix."""


@dataclass(frozen=True)
class Output:
    """What one run of a command wrote."""

    stdout: str
    stderr: str = ""
    noted: tuple[list[str], list[str]] = field(default_factory=lambda: ([], []))
    """Each stream's lines that hold one of `keywords`, wherever they stood."""
    result_file: bytes | None = None
    seconds: float = 0.0
    truncated: tuple[bool, bool] = (False, False)
    """Whether the start of stdout, and of stderr, was cut off."""
    measured: Mapping[str, float] = field(default_factory=dict)
    """The built-in metrics that count for this study, whatever the command printed."""
    skipped: Collection[str] = ()
    """The cases that do not count for it."""


@dataclass(frozen=True)
class Case:
    """One result in a benchmark tool's report. Cases of the same name are repeats of one measurement."""

    name: str
    value: float
    unit: str = ""
    goal: Goal | None = None
    metrics: Mapping[str, tuple[float, str]] = field(default_factory=dict)
    """The case's other figures, such as `bytes` and `allocations`, each with its unit."""
    line: str = ""
    """The line that the value came from."""


ScoreFormat = Callable[[str], list[Case]]
"""A reader of one tool's report: its cases, or none if the text is another's. It may raise `NoScore`."""


@dataclass(frozen=True)
class Reading:
    """The score of one run, and the other figures that came with it."""

    score: float
    source: str
    unit: str = ""
    mentions: int = 1
    """How many times the output gave the score."""
    metrics: dict[str, float] = field(default_factory=dict)
    tasks: dict[str, float] = field(default_factory=dict)
    directions: dict[str, str] = field(default_factory=dict)
    artifacts: Any = None
    line: str = ""
    """The line that the score came from, masked. Of several cases, the first one's."""
    goal: Goal | None = None
    """The goal that the format implies."""
    metric_units: dict[str, str] = field(default_factory=dict)
    task_units: dict[str, str] = field(default_factory=dict)
    scored: tuple[str, ...] = ()
    """The cases that make up the score. There are none unless a score format gave it."""
    summed: bool = False
    """Whether the score is the sum of those cases, not their geometric mean."""
    warnings: tuple[str, ...] = ()
    """What the user should hear once, at the baseline: cases left out, or a last figure among many."""
    unread: tuple[str, ...] = ()
    """The lines beside a tool's report that look like results, and that no format read."""
