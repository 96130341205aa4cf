"""Waiting out a subscription's usage limit."""

import time
from collections.abc import Callable
from typing import TypeVar

from prefect_evo.core.errors import UsageLimit
from prefect_evo.core.process.supervisor import current_supervisor
from prefect_evo.core.progress import progress

T = TypeVar("T")

FIRST_PAUSE, LONGEST_PAUSE = 60, 15 * 60
"""Between tries, where a host does not say when its limit ends."""
PATIENCE = 24 * 3600


def patiently(act: Callable[[], T], give_up: Callable[[], bool]) -> T:
    """Raises the `UsageLimit` once `give_up` says so, or if it would last past a day."""
    supervisor, deadline, pause = current_supervisor(), time.time() + PATIENCE, FIRST_PAUSE
    while True:
        try:
            return act()
        except UsageLimit as limit:
            until = limit.ends(pause)
            if until > deadline or give_up():
                raise
            progress.warning(f"{limit} Trying again at {time.strftime('%H:%M', time.localtime(until))}.")
            while time.time() < until:  # By the wall clock, which runs on while a laptop sleeps.
                supervisor.stopped.wait(0.3)
                supervisor.raise_if_stopped()
                if give_up():
                    raise
            pause = min(2 * pause, LONGEST_PAUSE)
