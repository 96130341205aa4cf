"""Running functions in other threads, under the caller's supervisor."""

import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from prefect_evo.process.supervisor import supervised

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


@contextlib.contextmanager
def repeating(seconds: float, act: Callable[[], object]) -> Iterator[None]:
    """Call `act` at this interval while the block lasts. The block's end waits for a call under way."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            act()

    thread = threading.Thread(target=contextvars.copy_context().run, args=(repeat,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
