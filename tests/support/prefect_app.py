"""Prefect's own server, made quicker to start. Uvicorn calls `create_app`."""

import contextlib
import gc
import os
import sqlite3
from importlib.resources import files
from pathlib import Path


def create_app():
    gc.disable()
    from prefect.server.api import server

    if not (file := Path(os.environ["PREFECT_HOME"], "prefect.db")).exists():
        with contextlib.closing(sqlite3.connect(file)) as database:
            database.executescript((files("prefect_evo.service") / "prefect-schema.sql").read_text())
    app = server.create_app()
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    return app
