"""Using Prefect from the command line. It is loaded only when it is needed."""

import contextlib
import gc
import importlib
import os
from collections.abc import Iterator
from typing import Any

from prefect_evo.errors import Interrupted, PevoError
from prefect_evo.progress import long_step
from prefect_evo.registry import needs_prefect
from prefect_evo.text import one_line
from prefect_evo.timesheet import keeping_time


class ServerLost(PevoError):
    """The flow may still have done its work."""


@contextlib.contextmanager
def with_prefect(*, server: bool = True) -> Iterator[None]:
    os.environ["DO_NOT_TRACK"] = "1"  # Prefect reports its use on import otherwise.
    with contextlib.ExitStack() as stack:
        with long_step("Loading Prefect"), _loading():
            from prefect_evo.cli.server import prefect_api
            from prefect_evo.prefect_internals import silence_console

        # Prefect's own lines still reach its UI. Here they would bury ours, and repeat errors as tracebacks.
        silence_console()
        if server:
            with long_step("Waiting for the Prefect server"):
                stack.enter_context(prefect_api())
        yield


def prefect_for(*specs: str | None) -> contextlib.AbstractContextManager[None]:
    """A Prefect server, if one of these agents or backends needs one. It is for commands that are no flow."""
    return with_prefect() if any(map(needs_prefect, filter(None, specs))) else contextlib.nullcontext()


def run_flow(name: str, /, **parameters: Any) -> Any:
    import httpx

    # A run of the search counts the start of Prefect among its time.
    with keeping_time() if name == "optimize" else contextlib.nullcontext(), with_prefect():
        with long_step("Loading Prefect"), _loading():
            flow = getattr(importlib.import_module(f"prefect_evo.flows.{name}"), name)
        try:
            state = flow(**parameters, return_state=True)
            if state.is_cancelled():
                raise Interrupted
            return state.result()
        except httpx.HTTPError as error:
            cause = f"The Prefect server stopped answering ({one_line(str(error))})."
            raise ServerLost(cause, "start it again, then run the command again.") from None


@contextlib.contextmanager
def _loading() -> Iterator[None]:
    """Import with the garbage collector off. It would walk Prefect's modules again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
