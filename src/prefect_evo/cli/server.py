"""A Prefect API for one command: the user's if one is configured, else a temporary one.

Prefect's own temporary server takes any request without a password, and outlives a killed parent.
"""

import contextlib
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import IO

import httpx
from prefect import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogHandler
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    get_current_settings,
    temporary_settings,
)

from prefect_evo.core.errors import PevoError
from prefect_evo.core.process.lineage import inherited_mark
from prefect_evo.core.process.locks import first_free
from prefect_evo.core.process.supervisor import supervised
from prefect_evo.core.progress import progress
from prefect_evo.core.project import cache_dir
from prefect_evo.core.text import ending, one_line

SERVER_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    # Recording task runs one by one costs the server five times the CPU.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}
_STARTUP_SECONDS = 300
_DELIVERY_SECONDS = 60


@contextlib.contextmanager
def prefect_api() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if not get_current_settings().api.url:
            progress.info("Starting a temporary Prefect server.")
            url, auth = stack.enter_context(_temporary_server())
            stack.enter_context(temporary_settings({PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: auth}))
        elif problem := _problem():
            raise PevoError(
                f"The Prefect server at {get_current_settings().api.url} cannot be used: {problem}",
                "start it, or correct PREFECT_API_URL and its key or auth string. With no URL set, in the "
                "environment or your Prefect profile, pevo starts a temporary server.",
            )
        try:
            yield
        finally:
            if not _problem():
                APILogHandler().flush()
                EventsWorker.drain_all(timeout=_DELIVERY_SECONDS, at_exit=False)


def _problem() -> str | None:
    """Why the server cannot be used, if it cannot."""
    try:
        with get_client(sync_client=True) as client:
            client.count_flow_runs()
    except (httpx.HTTPError, RuntimeError) as error:
        return one_line(str(error)) or type(error).__name__
    return None


@contextlib.contextmanager
def _temporary_server() -> Iterator[tuple[str, str]]:
    auth = f"pevo:{secrets.token_urlsafe()}"
    with supervised() as supervisor, tempfile.TemporaryFile() as log, contextlib.ExitStack() as stack:
        with first_free([cache_dir() / "locks" / "server-start"]):  # Two would both migrate the database.
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            application = ["--factory", "prefect.server.api.server:create_app", "--log-level", "error"]
            own = {"PREFECT__SERVER_EPHEMERAL": "1", "PREFECT_SERVER_API_AUTH_STRING": auth}
            server = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "uvicorn",
                    *application,
                    "--host",
                    "127.0.0.1",
                    "--port",
                    str(port),
                ],
                env={**os.environ, **SERVER_SETTINGS, **own, **inherited_mark()},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            stack.callback(server.wait)
            stack.enter_context(supervisor.watching(server.pid))
            url = f"http://127.0.0.1:{port}/api"
            _wait_for(server, url, log)
        try:
            yield url, auth
        finally:
            server.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                server.wait(5)


def _wait_for(server: subprocess.Popen[bytes], url: str, log: IO[bytes]) -> None:
    deadline = time.monotonic() + _STARTUP_SECONDS
    with httpx.Client(trust_env=False) as client:
        while server.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(httpx.TransportError):
                if client.get(f"{url}/health").is_success:
                    return
            time.sleep(0.1)
    log.seek(0)
    said = ending(log.read().decode(errors="replace").strip().removesuffix("Exiting."), 500)
    raise PevoError(
        f"The temporary Prefect server did not start. It ended with:\n{said}",
        "if another Prefect version made the database, set PREFECT_HOME to a new folder; "
        "or set PREFECT_API_URL to a running server.",
    )
