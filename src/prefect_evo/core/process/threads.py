"""Running two functions at once, each under the caller's supervisor."""

import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from prefect_evo.core.process.supervisor import supervised

T = TypeVar("T")


def side_by_side(first: Callable[[], T], second: Callable[[], T]) -> tuple[T, T]:
    """If the second raises, the commands of the first are ended."""
    with ThreadPoolExecutor(1) as thread, supervised() as supervisor:
        future = thread.submit(contextvars.copy_context().run, first)
        try:
            last = second()
            return future.result(), last
        except BaseException:
            supervisor.stop()
            raise
