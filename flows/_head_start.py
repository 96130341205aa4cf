"""Letting the search begin in a thread of its own, while the flow's thread calibrates the baseline."""

import contextlib
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Self

from prefect_evo.errors import Interrupted
from prefect_evo.process.supervisor import current_supervisor
from prefect_evo.search.runs import RunState
from prefect_evo.search.stopping import Stop
from prefect_evo.steering.orders import POLL_SECONDS, stopped_when


class HeadStart:
    """Leaving its block stops a search that is still at work. Finished edits wait for the next run."""

    def __init__(self, run: RunState, search: Callable[[], Stop]) -> None:
        self._run, self._search = run, search
        self._context = contextvars.copy_context()
        """The flow's, so that no experiment is a part of the baseline's task."""
        self._thread = ThreadPoolExecutor(1)
        self._future: Future[Stop] | None = None
        self._is_over = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._is_over.set()
        self._thread.shutdown()

    @property
    def has_begun(self) -> bool:
        return self._future is not None

    def begin(self) -> None:
        if not self._future:
            self._future = self._thread.submit(self._context.run, self._search_in_time)

    def result(self) -> Stop:
        assert self._future
        while not wait([self._future], POLL_SECONDS).done:
            current_supervisor().raise_if_stopped()
        current_supervisor().raise_if_stopped()
        return self._future.result()

    def _search_in_time(self) -> Stop:
        with stopped_when(self._is_over.is_set), contextlib.suppress(Interrupted), self._run.time_limited():
            return self._search()
        return self._run.rules.out_of_time
