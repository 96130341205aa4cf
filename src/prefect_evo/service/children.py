"""The processes of our servers: starting them, keeping them running and ending them."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil

from prefect_evo.errors import PevoError
from prefect_evo.hooks import locations
from prefect_evo.process.lineage import inherited_mark
from prefect_evo.process.threads import wait_until
from prefect_evo.progress import progress
from prefect_evo.service.server import SERVER_SETTINGS, answers, port_of, state_path
from prefect_evo.text import tail

STARTUP_SECONDS = 300
LARGEST_LOG = 10 * 1024 * 1024
_STEADY_SECONDS, _LONGEST_PAUSE = 60, 30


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

    def interrupt_children(self, grace: float) -> None:
        """Send Ctrl-C to the commands that it has started, and give them `grace` seconds to end."""
        children = []
        if self._process:
            with contextlib.suppress(psutil.Error):
                children = psutil.Process(self._process.pid).children()
        for child in children:
            with contextlib.suppress(psutil.Error):
                child.send_signal(signal.SIGINT)
        wait_until(lambda: all(map(_has_ended, children)), every=0.1, timeout=grace)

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


def _has_ended(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return bool(process.status() == psutil.STATUS_ZOMBIE)
    return True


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
