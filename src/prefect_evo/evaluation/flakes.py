"""Flaky commands: which failures get another try, and whether one side fails more often."""

import math
import re
from dataclasses import dataclass, field

from prefect_evo.errors import Failure
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.suites import failed_tests
from prefect_evo.outcome import Outcome

MAY_BE_CHANCE = {Outcome.GATE_FAILED, Outcome.BENCHMARK_FAILED, Outcome.NO_SCORE, Outcome.TIMEOUT}
_TRANSIENT = re.compile(
    r"connection (reset|refused|aborted|timed out)|address already in use|temporar(y failure|ily unavailable)"
    r"|rate.?limit|too many requests|service unavailable|bad gateway|overloaded|database is locked"
    r"|\b(ECONNRESET|ECONNREFUSED|EADDRINUSE|ETIMEDOUT)\b",
    re.IGNORECASE,
)


@dataclass
class Tally:
    """How one command has fared on one revision, in one evaluation."""

    passes: int = 0
    failures: list[Failure] = field(default_factory=list)
    failed_traced: bool = False
    """Whether its first failure came after one under the line tracer, and so was a second try already."""

    @property
    def runs(self) -> int:
        return self.passes + len(self.failures)

    @property
    def tests(self) -> list[str]:
        """The tests that its failures named."""
        return failed_tests("\n".join(one.detail for one in self.failures))[:10]


def tries_allowed(name: str, tally: Tally, calibration: Calibration, *, trusted: bool, noisy: bool) -> int:
    """How many failures in a row stand, given the latest. A parent and a baseline are `trusted`."""
    failure = tally.failures[-1]
    if failure.outcome not in MAY_BE_CHANCE:
        return 1
    if failure.outcome is Outcome.TIMEOUT:
        return 1 + (trusted or name in calibration.flaky)
    if tally.passes or name in calibration.flaky:
        return 3
    if tally.failed_traced:
        return 1
    # After the 1st, 2nd, 4th, 8th... edit on which it failed, a second try looks for chance.
    is_spot_check = calibration.failures.get(name, 0).bit_count() == 1
    return 1 + bool(trusted or noisy or is_spot_check or _TRANSIENT.search(failure.detail))


def fails_more_often(ours: Tally, theirs: Tally) -> bool:
    """Whether chance alone would put so many of all failures on our side less than 4% of the time."""
    failed, share = len(ours.failures), ours.runs / (ours.runs + theirs.runs)
    total = failed + len(theirs.failures)
    chances = (math.comb(total, k) * share**k * (1 - share) ** (total - k) for k in range(failed, total + 1))
    return sum(chances) < 0.04
