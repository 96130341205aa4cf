"""A Prefect API for one command: the configured one, that of `pevo up`, or a temporary one.

Prefect's own temporary server takes any request without a password, and outlives a killed parent.
"""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
from prefect import get_client, tags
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
from prefect_evo.prefect_internals import deliver_events
from prefect_evo.process.locks import first_free
from prefect_evo.process.supervisor import supervised
from prefect_evo.process.threads import wait_until
from prefect_evo.progress import progress
from prefect_evo.repo.project import cache_dir
from prefect_evo.service import server
from prefect_evo.service.children import prefect_server
from prefect_evo.text import one_line

_DELIVERY_SECONDS = 60
_DATABASE_VARIABLES = ("PREFECT_SERVER_DATABASE_CONNECTION_URL", "PREFECT_API_DATABASE_CONNECTION_URL")
_IF_SLOW = "try again when the machine is less busy, or keep one running with pevo up."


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
                deliver_events(_DELIVERY_SECONDS)


def configured_server() -> tuple[dict[str, str], dict[str, str]] | None:
    """The variables that lead to the user's server, and its URLs. One that was `pevo up`'s does not count."""
    settings, port = get_current_settings(), server.last_port()
    if not (url := settings.api.url):
        return None
    if port and _same(url, server.api_url(port)) and server.is_free(port):
        return None
    _require_usable()
    given = {"PREFECT_API_KEY": settings.api.key, "PREFECT_API_AUTH_STRING": settings.api.auth_string}
    client = {name: secret.get_secret_value() for name, secret in given.items() if secret}
    return {**client, "PREFECT_API_URL": url}, {"api": url, "ui": settings.ui_url or ""}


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
    """Its database is its own: a start migrates it, which would lock an older Prefect out of the user's."""
    auth, env = server.new_auth(), server.own_home("temporary-server")
    database, users = Path(env["PREFECT_HOME"], "prefect.db"), get_current_settings().server.database
    env |= dict.fromkeys(_DATABASE_VARIABLES, f"sqlite+aiosqlite:///{database}")
    env[server.USERS_DATABASE] = users.connection_url.get_secret_value() if users.connection_url else ""
    env["PREFECT_SERVER_DATABASE_MIGRATE_ON_START"] = "true"
    env["PREFECT_SERVER_REGISTER_BLOCKS_ON_START"] = "false"  # Saving a block registers its type.
    with supervised(), tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        # Two starts would both migrate the database. Our copy of the socket is closed after the start,
        # so that a request fails, and does not hang, if the server dies.
        with first_free([cache_dir() / "locks" / "server-start"]), server.listen() as listener:
            url = server.api_url(server.port_of(listener))
            child = prefect_server(listener, auth, env, temporary_log=Path(folder, "log"))
            stack.callback(child.stop, 5)
            try:
                wait_until(child.tend, every=0.1)
            except PevoError as error:
                fix = f"if a newer Prefect made {database}, move that away; or set PREFECT_API_URL."
                raise PevoError(error.cause, _IF_SLOW if child.is_running else fix) from None
        yield url, auth
