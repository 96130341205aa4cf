"""Prefect's server, behind a check of Host and Origin."""

import gc

from prefect.server.api.server import create_app as create_prefect_app
from starlette.types import ASGIApp

from prefect_evo.service.origins import guarded
from prefect_evo.service.patience import patient


def create_app() -> ASGIApp:
    app = guarded(patient(create_prefect_app()))
    gc.freeze()  # Prefect's modules are most of the heap, and each full collection would walk them again.
    return app
