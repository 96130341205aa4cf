"""The log of every run of a command that one evaluation makes."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.flakes import Tally
from prefect_evo.evaluation.purposes import QUICK
from prefect_evo.study.records import GateResult, Measurement


class OutOfRuns(Exception):
    """The evaluation has made all the runs of benchmarks that it may."""


@dataclass
class RunLog:
    """Every run of a command that one evaluation made."""

    measurements: list[Measurement] = field(default_factory=list)
    gates: list[GateResult] = field(default_factory=list)
    gate_scores: dict[str, float] = field(default_factory=dict)
    """The gates whose output reads as a score, with that score."""
    tallies: defaultdict[tuple[str, str], Tally] = field(default_factory=lambda: defaultdict(Tally))
    """By the revision's id and the command's name."""
    first_read: dict[str, Baseline] = field(default_factory=dict)
    """For a command that had not run before: how its first run was read, by the command's name."""
    figures: dict[str, float] = field(default_factory=dict)
    """The candidate's memory, times, metrics and cases, on the baseline's scale."""
    rng: random.Random = field(default_factory=random.Random)
    """The source of their seeds."""
    _numbers: dict[str, Iterator[int]] = field(default_factory=dict)

    def new_file(self, folder: Path, stem: str) -> str:
        """A file name that no run has used, not even before a restart."""
        numbers = self._numbers.setdefault(stem, itertools.count(1))
        names = (f"{stem}.log" if number == 1 else f"{stem}.{number}.log" for number in numbers)
        return next(name for name in names if not (folder / name).exists())


def counted(runs: Iterable[Measurement]) -> list[Measurement]:
    """Those that count towards `max_benchmark_runs`."""
    return [run for run in runs if run.purpose != QUICK]
