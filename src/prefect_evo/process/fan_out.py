"""One function on many items, side by side."""

import contextvars
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from prefect_evo.process.supervisor import supervised

T = TypeVar("T")
R = TypeVar("R")


def fan_out(fn: Callable[[T], R], items: Iterable[T], max_workers: int = 8) -> list[R]:
    """The results in the order of the items. An exception, or Ctrl-C, stops the agents of the others."""
    with supervised() as supervisor, ThreadPoolExecutor(max(max_workers, 1)) as pool:
        try:
            futures = [pool.submit(contextvars.copy_context().run, fn, item) for item in items]
            # A Ctrl-C that the kernel hands to another thread would never end a wait without a timeout.
            while wait(futures, 0.2).not_done:
                for future in filter(Future.done, futures):
                    future.result()
            return [future.result() for future in futures]
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            supervisor.stop()
            raise
