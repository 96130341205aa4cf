"""A timeout that does not count the time in which this process was suspended."""

import contextlib
import threading
from collections.abc import Callable, Iterator

_TICK_SECONDS = 0.25


@contextlib.contextmanager
def timeout_of(seconds: float, on_expiry: Callable[[], object]) -> Iterator[threading.Event]:
    """Call `on_expiry` if the block lasts that long. The event is set just before."""
    expired, ended = threading.Event(), threading.Event()

    def count_down() -> None:
        left = seconds
        while left > 0:
            if ended.wait(step := min(left, _TICK_SECONDS)):
                return
            left -= step
        expired.set()
        on_expiry()

    threading.Thread(target=count_down, daemon=True).start()
    try:
        yield expired
    finally:
        ended.set()
