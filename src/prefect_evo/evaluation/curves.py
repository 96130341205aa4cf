"""Learning curves: reading one as it is written, and stopping a run whose curve is hopeless."""

import contextlib
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean, median

from prefect_evo.errors import Failure, Interrupted
from prefect_evo.outcome import Outcome
from prefect_evo.process.supervisor import current_supervisor, supervised
from prefect_evo.text import decoded, format_number

Curve = Sequence[tuple[int, float]]
MOST_POINTS, _LARGEST_FILE = 200, 16 * 1024 * 1024
_WARM_UP, _POLL_SECONDS = 0.15, 0.05
_CATCH_UP = 0.25
"""The share of its parent's remaining progress by which a slow starter may lag."""


def read_curve(file: Path) -> list[tuple[int, float]]:
    """The whole lines that hold a step and a value, by step."""
    points = {}
    if file.is_file() and not file.is_symlink() and file.stat().st_size <= _LARGEST_FILE:
        for line in decoded(file.read_bytes()).split("\n")[:-1]:
            with contextlib.suppress(ValueError):
                step, value = line.replace(",", " ").split()
                points[abs(int(step))] = float(value)
    return sorted(points.items())


def thinned(curve: Curve) -> list[tuple[int, float]]:
    finite = [point for point in curve if math.isfinite(point[1])]
    return finite[::-1][:: math.ceil(len(finite) / MOST_POINTS) or 1][::-1]


def hopeless_against(references: Sequence[Curve], spread: float) -> Callable[[Curve], str | None]:
    """A judge of curves, which says why one is hopeless: it is behind the median bar at two steps in a row.

    A bar is a parent's curve less a margin, since half of all equal runs are below a median.
    """
    sign = 1 if fmean(one[-1][1] - one[0][1] for one in references) > 0 else -1
    warm_up = _WARM_UP * max(one[-1][0] for one in references)
    bars, theirs = defaultdict[int, list[float]](list), dict[int, float]()
    for one in references:
        for step, value in one:
            bars[step].append(sign * value - 2 * spread - _CATCH_UP * abs(one[-1][1] - value))
            theirs[step] = value

    def judge(curve: Curve) -> str | None:
        best, behind = -math.inf, 0
        for step, value in (point for point in curve if point[0] in bars):
            best = max(best, sign * value)
            behind = behind + 1 if step > warm_up and best < median(bars[step]) else 0
            if behind == 2:
                figures = f"{format_number(value)}, and its parent {format_number(theirs[step])}"
                return f"at step {step} it had {figures}"
        return None

    return judge


@contextlib.contextmanager
def stopping_if_hopeless(file: Path, judge: Callable[[Curve], str | None]) -> Iterator[None]:
    """End the commands of the block, with a `Failure`, once the curve in the file is hopeless."""
    ended, reasons = threading.Event(), list[str]()

    def watch() -> None:
        pause = _POLL_SECONDS
        while not ended.wait(pause := min(2, pause * 1.01)):
            with contextlib.suppress(OSError):
                if reason := judge(read_curve(file)):
                    reasons.append(reason)
                    supervisor.stop()
                    return

    try:
        with supervised() as supervisor:
            threading.Thread(target=watch, daemon=True).start()
            yield
    except Interrupted:
        current_supervisor().raise_if_stopped()
        reason = f"stopped early, since its learning curve was hopeless: {reasons[0]}"
        raise Failure(Outcome.SCREENED_OUT, reason) from None
    finally:
        ended.set()
