"""How many experiments are in flight: `parallel` with an agent, and as many again with their verdict."""

import contextlib
import threading
from collections.abc import Iterator

from prefect_evo.process.supervisor import current_supervisor
from prefect_evo.study.store import Study

_QUICK_EDIT = 5
"""An agent that needs fewer seconds loses nothing by waiting, and then builds on the latest verdict."""


class Places:
    """Like a semaphore, but with a limit that may be steered, and a wait that a stop ends."""

    def __init__(self) -> None:
        self._taken = 0
        self._freed = threading.Condition()

    @contextlib.contextmanager
    def one_of(self, most: int) -> Iterator[None]:
        with self._freed:
            while self._taken >= most:
                self._freed.wait(0.2)
                current_supervisor().raise_if_stopped()
            self._taken += 1
        try:
            yield
        finally:
            with self._freed:
                self._taken -= 1
                self._freed.notify()


def keeps_agents_busy(parallel: int, edit_seconds: float | None) -> bool:
    """Whether agents should not wait for measuring. With `parallel = 1`, each builds on the last verdict."""
    return parallel > 1 and (edit_seconds or 0) >= _QUICK_EDIT


def has_room(study: Study, parallel: int, in_flight: int, edit_seconds: float | None) -> bool:
    """Whether another experiment may start."""
    if in_flight < parallel:
        return True
    if in_flight >= 2 * parallel or not keeps_agents_busy(parallel, edit_seconds):
        return False
    return sum(one.phase.awaits_edit for one in study.unfinished()) < parallel
