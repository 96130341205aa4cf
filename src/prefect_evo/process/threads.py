"""Threads under the caller's supervisor, polling and timeouts."""

import contextlib
import contextvars
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from prefect_evo.process.supervisor import supervised

T = TypeVar("T")

_TICK_SECONDS = 0.25


def in_background(act: Callable[..., object], *arguments: object) -> threading.Thread:
    """Start a thread that shares our context, and does not keep the process alive."""
    thread = threading.Thread(target=contextvars.copy_context().run, args=(act, *arguments), daemon=True)
    thread.start()
    return thread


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


def wait_until(is_done: Callable[[], object], *, every: float, timeout: float = math.inf) -> bool:
    """Ask at this interval until the answer is yes. False if the time ran out first."""
    deadline = time.monotonic() + timeout
    while not is_done():
        if time.monotonic() > deadline:
            return False
        time.sleep(every)
    return True


@contextlib.contextmanager
def repeating(seconds: float, act: Callable[[], object]) -> Iterator[None]:
    """Call `act` at this interval while the block lasts. The block's end waits for a call under way."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            act()

    thread = in_background(repeat)
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextlib.contextmanager
def timeout_of(seconds: float, on_expiry: Callable[[], object]) -> Iterator[threading.Event]:
    """Call `on_expiry` if the block lasts that long, not counting a suspension. The event is set first."""
    expired, ended = threading.Event(), threading.Event()

    def count_down() -> None:
        left = seconds
        while left > 0:
            if ended.wait(step := min(left, _TICK_SECONDS)):
                return
            left -= step
        expired.set()
        on_expiry()

    in_background(count_down)
    try:
        yield expired
    finally:
        ended.set()
