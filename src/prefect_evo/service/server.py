"""Our servers: their ports and passwords, and how other commands find the one of `pevo up`.

With Prefect Cloud, a fast study can exceed a small plan's rate of events, and some plans have no process work
pools.
"""

import contextlib
import os
import secrets
import socket
import urllib.request
from http.client import HTTPException
from pathlib import Path

import psutil

from prefect_evo.errors import PevoError
from prefect_evo.hooks import locations
from prefect_evo.process.locks import first_free, try_lock

SERVER_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    # Recording task runs one by one costs the server five times the CPU.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
}
HEARTBEAT_SECONDS = 30
TAG = "pevo"
DASHBOARD_PORT = 4300
USERS_DATABASE = "PEVO_USERS_DATABASE"
"""The variable that tells the temporary server where the user's own blocks are."""


def state_path(name: str) -> Path:
    return Path(locations.state_dir(), name)


def own_home(name: str) -> dict[str, str]:
    """The variables that give a server a Prefect home in the state directory."""
    home = locations.in_state(name)
    locations.write(profiles := f"{home}/profiles.toml", 'active = "pevo"\n\n[profiles.pevo]\n')
    return {"PREFECT_HOME": home, "PREFECT_PROFILES_PATH": profiles, "PREFECT_PROFILE": "pevo"}


def listen(asked: int | None = None, usual: int = 0, flag: str = "--port") -> socket.socket:
    """A socket on the port that was asked for, or else on the usual one or any.

    Whoever holds it knows that the port is theirs, and so may send a password there.
    """
    refusal = PevoError(f"Port {asked} is in use or cannot be opened.", f"choose another with {flag}.")
    if asked is not None and not 0 < asked < 65536:
        raise refusal
    for port in [usual, 0] if asked is None else [asked]:
        with contextlib.suppress(OSError):
            listener = socket.create_server(("127.0.0.1", port), backlog=2048)
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
            return listener
    raise refusal


def port_of(listener: socket.socket) -> int:
    return int(listener.getsockname()[1])


def api_url(port: int) -> str:
    return f"http://127.0.0.1:{port}/api"


def is_free(port: int) -> bool:
    with contextlib.suppress(PevoError), listen(port):
        return True
    return False


def is_held_by(pid: int, port: int) -> bool:
    with contextlib.suppress(psutil.Error):
        return any(one.laddr.port == port for one in psutil.Process(pid).net_connections("tcp4"))
    return False


def answers(port: int) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError, HTTPException), direct.open(f"{api_url(port)}/health", timeout=1):
        return True
    return False


def new_auth() -> str:
    return f"pevo:{secrets.token_urlsafe()}"


def lasting_auth() -> str:
    """The same after a restart, so that shells and browsers stay logged in."""
    path = state_path("auth")
    auth = os.environ.get("PREFECT_SERVER_API_AUTH_STRING") or locations.read(path).strip() or new_auth()
    locations.write(path, auth)
    return auth


def dashboard_token() -> str:
    """The same after a restart, so that a bookmark keeps working."""
    path = state_path("dashboard-token")
    with first_free([state_path("dashboard-token.lock")]):
        if not locations.read(path).strip():
            locations.write(path, secrets.token_urlsafe())
    return locations.read(path).strip()


def dashboard_url(port: int) -> str:
    return f"http://127.0.0.1:{port}/?token={dashboard_token()}"


def chosen_port(asked: int | None, usual: int, flag: str = "--port") -> int:
    """The one that was asked for, or else the usual one or any."""
    with listen(asked, usual, flag) as listener:
        return port_of(listener)


def last_port() -> int | None:
    text = locations.read(state_path("port")).strip()
    return int(text) if text.isdecimal() else None


def running_server() -> tuple[str, str] | None:
    """The URL and the auth string of the server of `pevo up`. Its lock says that the port is still ours."""
    if not state_path("server.lock").exists():
        return None
    with try_lock(state_path("server.lock"), shared=True) as free:
        port = last_port()
    return None if free or not port else (api_url(port), locations.read(state_path("auth")))
