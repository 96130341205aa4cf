"""How the baseline's score came about, and holding later runs to the same."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pydantic import BaseModel

from prefect_evo.objective import WALL_TIME
from prefect_evo.scores.cases import combine
from prefect_evo.scores.objects import CLOSING_OBJECT
from prefect_evo.scores.read import COMMAND_TIME, LAST_LINE, keywords, read_score
from prefect_evo.scores.reading import RESULT_FILE, NoScore, Output, Reading
from prefect_evo.text import format_number, listing, plain
from prefect_evo.units import Goal, convert

READER = 2
"""The version of today's rules for reading. A shape from an older one goes through `reread`."""

_NOTED_LINES = 1000
_UNCHANGED_SOURCES = (RESULT_FILE, COMMAND_TIME, LAST_LINE, CLOSING_OBJECT)
"""Scores that are read as they always were, and that a log of both streams cannot give back."""

StoredRun = tuple[str, float, Mapping[str, float]]
"""A run's log, with the score and the metrics that were stored for it."""


class ScoreShape(BaseModel):
    """The source, the units and the cases of the baseline's score. Its fields are as in `Reading`."""

    source: str
    unit: str
    mentions: int
    tasks: list[str]
    directions: dict[str, str]
    line: str = ""
    metric_units: dict[str, str] = {}
    task_units: dict[str, str] = {}
    scored: list[str] = []
    summed: bool = False
    goal: Goal | None = None
    warnings: list[str] = []
    unread: list[str] = []
    reader: int = 1

    @classmethod
    def of(cls, reading: Reading) -> "ScoreShape":
        """The shape of the baseline's reading."""
        return cls.model_validate(vars(reading) | {"tasks": list(reading.tasks), "reader": READER})

    def conform(self, reading: Reading) -> Reading:
        """Give a reading the baseline's units, or refuse it if it came about differently."""
        if reading.source != self.source:
            raise NoScore(f"the score came from {reading.source}, but the baseline's came from {self.source}")
        if reading.mentions > self.mentions and (self.mentions == 1 or self.scored):
            what = f"a case in {reading.source}" if self.scored else reading.source
            before = "once" if self.mentions == 1 else f"{self.mentions} times"
            raise NoScore(f"{what} appears {reading.mentions} times, but {before} for the baseline")
        if dropped := [task for task in self.tasks if task not in reading.tasks]:
            raise NoScore(f"it dropped tasks that the baseline reported: {listing(dropped)}")
        task_units = {**reading.task_units, **self.task_units}
        tasks = {}
        for task, value in reading.tasks.items():
            unit = reading.task_units.get(task, "")
            tasks[task] = _converted(f"the unit of {task}", value, unit, task_units.get(task, ""))
        if self.scored:
            figures = {task: (tasks[task], task_units[task]) for task in self.scored}
            score = combine(figures, self.unit, self.summed)
        else:
            score = _converted("its unit", reading.score, reading.unit, self.unit)
        reading = replace(reading, score=score, unit=self.unit, scored=tuple(self.scored))
        return replace(self._conform_metrics(reading), tasks=tasks, task_units=task_units)

    def _conform_metrics(self, reading: Reading) -> Reading:
        metrics, units = {}, {}
        for name, value in reading.metrics.items():
            unit = reading.metric_units.get(name, "")
            to = self.metric_units.get(name, unit)
            # `reread` may have found in the log a unit that the result file never gives.
            converted = value if self.source == RESULT_FILE and not unit else convert(value, unit, to)
            if converted is not None:
                metrics[name], units[name] = converted, to
        return replace(reading, metrics=metrics, metric_units=units)


def reread(
    shape: ScoreShape, metric: str | None, limited: Iterable[str], runs: Sequence[StoredRun]
) -> ScoreShape | str:
    """Today's shape for a study that an older reader scored, or a sentence on what that one misread.

    `runs` has the baseline's run first, then those of the kept experiments.
    """
    limited = [name for name in limited if name != WALL_TIME]
    carried = shape.source in _UNCHANGED_SOURCES
    if not runs and not carried:
        return "the baseline's log is gone, so its score cannot be read again"
    new = shape.model_copy(update={"reader": READER})
    for index, (log, score, metrics) in enumerate(runs):
        whose = "a kept experiment's" if index else "the baseline's"
        try:
            reading = read_score(_logged(log, metric, limited), WALL_TIME if carried else metric, limited)
            if carried:
                reading = replace(reading, score=score, source=shape.source, unit=shape.unit)
            new = new if index else ScoreShape.of(reading)
            reading = new.conform(reading)
        except NoScore as problem:
            return f"{whose} score was read as {format_number(score)}, but is in doubt: {problem}"
        if not math.isclose(reading.score, score, rel_tol=1e-9):
            right = format_number(reading.score, reading.unit)
            return f'{whose} score was read as {format_number(score)}, but is {right}, from "{reading.line}"'
        for name in limited:
            now = reading.metrics.get(name)
            if name not in metrics or (now is None and carried and name not in new.metric_units):
                continue
            if now is None or not math.isclose(now, metrics[name], rel_tol=1e-9):
                right = "in doubt" if now is None else format_number(now, reading.metric_units[name])
                return f"{whose} {name} was read as {format_number(metrics[name])}, but is {right}"
    if new.scored:
        return new
    # A log has no traces, and may have lost its middle.
    mentions = max(shape.mentions, new.mentions)
    return new.model_copy(update={"tasks": shape.tasks, "directions": shape.directions, "mentions": mentions})


def _converted(what: str, value: float, unit: str, to: str) -> float:
    converted = convert(value, unit, to)
    if converted is None:
        raise NoScore(f"{what} is {unit!r}, which cannot be converted to {to!r}; print one unit in every run")
    return converted


def _logged(log: str, metric: str | None, limited: list[str]) -> Output:
    text = plain(log)
    wanted = [word.lower() for word in keywords([*filter(None, [metric]), *limited])]
    noted = [line for line in text.split("\n") if any(word in line.lower() for word in wanted)]
    return Output(text, noted=(noted[-_NOTED_LINES:], []))
