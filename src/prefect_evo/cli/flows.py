"""Running a flow from the command line. Prefect is loaded only here."""

import importlib
import logging
import os
from typing import Any

from prefect_evo.core.errors import Interrupted, PevoError
from prefect_evo.core.text import one_line


class ServerLost(PevoError):
    """The flow may still have done its work."""


def run_flow(name: str, /, **parameters: Any) -> Any:
    os.environ["DO_NOT_TRACK"] = "1"  # Prefect reports its use on import otherwise.
    import httpx

    from prefect_evo.cli.server import prefect_api

    flow = getattr(importlib.import_module(f"prefect_evo.flows.{name}"), name)
    # Prefect's own lines still reach its UI. Here they would bury ours, and repeat errors as tracebacks.
    for logger in (None, "prefect._internal"):
        logging.getLogger(logger).handlers = [logging.NullHandler()]
    with prefect_api():
        try:
            state = flow(**parameters, return_state=True)
            if state.is_cancelled():
                raise Interrupted
            return state.result()
        except httpx.HTTPError as error:
            cause = f"The Prefect server stopped answering ({one_line(str(error))})."
            raise ServerLost(cause, "start it again, then run the command again.") from None
