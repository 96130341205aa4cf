"""Our servers: their processes, ports and passwords, and how other commands find the one of `pevo up`."""

import contextlib
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from http.client import HTTPException
from pathlib import Path

import psutil

from prefect_evo.errors import PevoError
from prefect_evo.hooks import locations
from prefect_evo.process.lineage import inherited_mark
from prefect_evo.process.locks import first_free, try_lock
from prefect_evo.progress import progress
from prefect_evo.text import tail

SERVER_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    # Recording task runs one by one costs the server five times the CPU.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
}
STARTUP_SECONDS = 300
HEARTBEAT_SECONDS = 30
TAG = "pevo"
DASHBOARD_PORT = 4300
LARGEST_LOG = 10 * 1024 * 1024
_STEADY_SECONDS, _LONGEST_PAUSE = 60, 30


def state_path(name: str) -> Path:
    return Path(locations.state_dir(), name)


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


class Child:
    """A server, or another process of `pevo up`. One that dies is started again, ever more slowly."""

    def __init__(
        self,
        name: str,
        argv: Sequence[str],
        env: Mapping[str, str],
        answers: Callable[[int], bool],
        fds: Sequence[int] = (),
        log: Path | None = None,
    ) -> None:
        """Unless it is given a `log`, it runs in the state directory and logs there."""
        self.name = name
        self.log = log or state_path("logs") / f"{name}.log"
        self._folder = None if log else locations.state_dir()
        self._argv = argv
        self._env = {**os.environ, **env, **inherited_mark()}
        self._answers, self._fds = answers, fds
        self._process: subprocess.Popen[bytes] | None = None
        self._ready = self._ever_ready = False
        self._started = self._not_before = self._pause = 0.0
        locations.write(self.log, "")

    @property
    def is_running(self) -> bool:
        return bool(self._process and self._process.poll() is None)

    def tend(self) -> bool:
        """Keep it running, and say whether it is ready. Raises a `PevoError` if its first start fails."""
        now = time.monotonic()
        if self._process and not self.is_running:
            if not self._ever_ready:
                raise self._failed_start()
            steady = now - self._started > _STEADY_SECONDS
            self._pause = 0.5 if steady else min(2 * self._pause + 0.5, _LONGEST_PAUSE)
            progress.warning(f"The {self.name} ended (see {self.log}), and is started again.")
            self._process, self._ready, self._not_before = None, False, now + self._pause
        if not self._process and now >= self._not_before:
            self._start()
        if self._process and not self._ready:
            self._ready = self._answers(self._process.pid)
            self._ever_ready |= self._ready
            if not self._ever_ready and now - self._started > STARTUP_SECONDS:
                raise self._failed_start()
        with contextlib.suppress(FileNotFoundError):
            if self.log.stat().st_size > LARGEST_LOG:
                os.truncate(self.log, 0)
        return self._ready

    def stop(self, grace: float) -> None:
        """Ask it to end, and after `grace` seconds end it and its process group."""
        process, self._process, self._ready = self._process, None, False
        if process and process.poll() is None:
            process.terminate()
            try:
                process.wait(grace)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def _start(self) -> None:
        self._started = time.monotonic()
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self._argv,
                cwd=self._folder,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                pass_fds=self._fds,
            )

    def _failed_start(self) -> PevoError:
        if self.is_running:
            return PevoError(
                f"The {self.name} did not answer within {STARTUP_SECONDS} s.",
                f"try again when the machine is less busy. Its log is {self.log}.",
            )
        said = tail(self.log.read_text(errors="replace").strip().removesuffix("Exiting."), 600)
        return PevoError(f"The {self.name} did not start. It ended with:\n{said}", f"see {self.log}.")


def prefect_server(
    listener: socket.socket, auth: str, env: Mapping[str, str], *, temporary_log: Path | None = None
) -> Child:
    """A Prefect server on a socket that we hold. With a `temporary_log`, it serves only one command."""
    port = port_of(listener)
    name, app = "server", "create_app"
    if temporary_log:
        name, app = "temporary Prefect server", "create_temporary_app"
    argv = [sys.executable, "-P", "-m", "uvicorn", "--factory", f"prefect_evo.service.guard:{app}"]
    argv += ["--log-level", "error", "--fd", str(listener.fileno()), "--timeout-graceful-shutdown", "1"]
    argv += ["--ws-per-message-deflate", "false"]  # Events arrive over loopback.
    env = {
        **env,
        **SERVER_SETTINGS,
        "PREFECT_SERVER_API_AUTH_STRING": auth,
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"http://127.0.0.1:{port}",
    }
    return Child(name, argv, env, lambda pid: answers(port), [listener.fileno()], temporary_log)
