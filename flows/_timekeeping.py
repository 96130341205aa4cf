"""A run's time: the bar to its nearest limit, and the stored account of where the time goes."""

import contextlib
import time
from collections.abc import Iterator
from datetime import UTC, datetime

from prefect_evo.process.threads import repeating
from prefect_evo.progress import Standing, long_step
from prefect_evo.report.limits import Limit, limits_of
from prefect_evo.steering.orders import standing_orders
from prefect_evo.study.database import TROUBLES
from prefect_evo.study.records import Run
from prefect_evo.study.store import Study
from prefect_evo.timesheet import current_timesheet, keeping_time

_SECONDS = 2
_NEAR = 10
"""A time limit of over this many times the run so far says little about when it will end."""


class Forecast:
    """When a search will reach its nearest limit, if it keeps its pace."""

    def __init__(self, time_limit: float, parallel: int) -> None:
        self._time_limit, self._parallel = time_limit, parallel
        self._nearest: Limit | None = None
        self._ends_at: float | None = None

    def note(self, limits: list[Limit], passed: float, searched: float) -> None:
        """`passed` are the run's seconds, and `searched` those in which an experiment was under way."""
        nearest = max(limits, key=lambda limit: limit.share)
        if nearest == self._nearest:
            return
        self._nearest = nearest
        # Until the first experiments have all ended, those that are nearly done would count for nothing.
        if limits[0].used >= self._parallel:
            self._ends_at = passed + searched * (1 - nearest.share) / nearest.share

    def standing(self, passed: float) -> Standing:
        if not ((nearest := self._nearest) and nearest.most):
            return Standing()
        if nearest.share == 1 or passed >= self._time_limit:
            return Standing(1, tally=nearest.text)
        share = max(nearest.share, passed / self._time_limit)
        if self._ends_at and passed < self._ends_at < self._time_limit:
            return Standing(share, self._ends_at - passed, tally=nearest.text)
        if max(self._ends_at or 0, _NEAR * passed) >= self._time_limit:
            return Standing(share, self._time_limit - passed, is_limit=True, tally=nearest.text)
        return Standing(share, tally=nearest.text)


@contextlib.contextmanager
def timekeeping(study: Study, run: Run) -> Iterator[None]:
    search = run.settings["search"]
    forecast, began = Forecast(search["time_limit"], search["parallel"]), time.monotonic()
    late = (datetime.now(UTC) - datetime.fromisoformat(run.started_at)).total_seconds()

    def look() -> None:
        with contextlib.suppress(*TROUBLES):  # The run itself will meet them, and say so.
            sheet.set_paused(standing_orders(study, run.number).paused)
            spent = sheet.so_far()
            study.change(Run, {"number": run.number, "ended_at": None}, time_spent=spent)
            forecast.note(limits_of(study, run), late + time.monotonic() - began, spent["search"])

    with (
        keeping_time() as sheet,
        long_step("The search", standing=lambda passed: forecast.standing(late + passed)),
        repeating(_SECONDS, look),
    ):
        try:
            yield
        finally:
            look()


def store_time(study: Study, run: Run) -> None:
    """The last account, of a run that has ended."""
    study.change(Run, {"number": run.number}, time_spent=current_timesheet.get().so_far())
