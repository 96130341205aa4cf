"""A Prefect API for one command: the configured one, that of `pevo up`, or a temporary one.

Prefect's own temporary server takes any request without a password, and outlives a killed parent.
"""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from typing import IO, Any

import httpx
from prefect import get_client, tags
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogHandler
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    PREFECT_FLOWS_HEARTBEAT_FREQUENCY,
    PREFECT_UI_ENABLED,
    get_current_settings,
    temporary_settings,
)

from prefect_evo.errors import PevoError
from prefect_evo.hooks import secrets
from prefect_evo.process.lineage import inherited_mark
from prefect_evo.process.locks import first_free
from prefect_evo.process.supervisor import supervised
from prefect_evo.progress import progress
from prefect_evo.repo.project import cache_dir
from prefect_evo.service import server
from prefect_evo.text import one_line, tail

_DELIVERY_SECONDS = 60


@contextlib.contextmanager
def prefect_api() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        configured, found = get_current_settings().api.url, server.running_server()
        changes: dict[Any, object] = {PREFECT_FLOWS_HEARTBEAT_FREQUENCY: server.HEARTBEAT_SECONDS}
        if not configured and not found:
            progress.info("Starting a temporary Prefect server.")
            found = stack.enter_context(_temporary_server())
            changes[PREFECT_UI_ENABLED] = False
        if found and (not configured or _same(configured, found[0])):
            changes |= {PREFECT_API_URL: found[0], PREFECT_API_AUTH_STRING: found[1]}
            secrets.register(found[1])
        stack.enter_context(temporary_settings(changes))
        _require_usable()
        stack.enter_context(tags(server.TAG))
        try:
            yield
        finally:
            if not _problem():
                APILogHandler().flush()
                EventsWorker.drain_all(timeout=_DELIVERY_SECONDS, at_exit=False)


def configured_server() -> tuple[dict[str, str], dict[str, str]] | None:
    """The variables that lead to the user's server, and its URLs. One that was `pevo up`'s does not count."""
    settings, port = get_current_settings(), server.last_port()
    if not settings.api.url or (
        port and _same(settings.api.url, server.api_url(port)) and server.is_free(port)
    ):
        return None
    _require_usable()
    given = {"PREFECT_API_KEY": settings.api.key, "PREFECT_API_AUTH_STRING": settings.api.auth_string}
    client = {name: secret.get_secret_value() for name, secret in given.items() if secret}
    return {**client, "PREFECT_API_URL": settings.api.url}, {
        "api": settings.api.url,
        "ui": settings.ui_url or "",
    }


def _same(configured: str, ours: str) -> bool:
    return configured.rstrip("/").replace("//localhost:", "//127.0.0.1:") == ours


def _require_usable() -> None:
    if problem := _problem():
        raise PevoError(
            f"The Prefect server at {get_current_settings().api.url} cannot be used: {problem}",
            "start it, or correct PREFECT_API_URL and its key or auth string. With no URL set, in the "
            "environment or your Prefect profile, pevo starts a server of its own.",
        )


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
    auth = server.new_auth()
    with supervised() as supervisor, tempfile.TemporaryFile() as log, contextlib.ExitStack() as stack:
        with first_free([cache_dir() / "locks" / "server-start"]):  # Two would both migrate the database.
            listener = server.listen()
            port = server.port_of(listener)
            process = subprocess.Popen(
                server.command(listener),
                env={
                    **os.environ,
                    **server.settings(port, auth),
                    "PREFECT__SERVER_EPHEMERAL": "1",
                    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",  # Saving a block registers its type.
                    **inherited_mark(),
                },
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                pass_fds=[listener.fileno()],
            )
            listener.close()  # So that a request fails, and does not hang, if the server dies.
            stack.callback(process.wait)
            stack.enter_context(supervisor.watching(process.pid))
            _wait_for(process, server.api_url(port), log)
        try:
            yield server.api_url(port), auth
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)


def _wait_for(process: subprocess.Popen[bytes], url: str, log: IO[bytes]) -> None:
    deadline = time.monotonic() + server.STARTUP_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if server.answers(url):
            return
        time.sleep(0.1)
    if process.poll() is None:
        raise PevoError(
            f"The temporary Prefect server did not answer within {server.STARTUP_SECONDS} s.",
            "try again when the machine is less busy, or keep one running with pevo up.",
        )
    log.seek(0)
    said = tail(log.read().decode(errors="replace").strip().removesuffix("Exiting."), 500)
    raise PevoError(
        f"The temporary Prefect server did not start. It ended with:\n{said}",
        "if another Prefect version made the database, set PREFECT_HOME to a new folder; "
        "or set PREFECT_API_URL to a running server.",
    )
