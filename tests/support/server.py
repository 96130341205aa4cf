"""Servers on loopback: a real Prefect server, and the base of our stand-ins."""

import contextlib
import os
import select
import socket
import subprocess
import sys
import threading
import time
from http.server import ThreadingHTTPServer
from pathlib import Path

import certifi
import httpx


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def one_certificate(folder):
    """The path of a bundle with a single root of trust."""
    end = "-----END CERTIFICATE-----\n"
    (path := folder / "root.pem").write_text(certifi.contents().partition(end)[0] + end)
    return str(path)


def wait_until(condition, seconds=120):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


class Loopback(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class Api:
    def __init__(self, url, auth=None):
        self.url = url
        self._auth = auth and tuple(auth.split(":"))

    def post(self, path, json=None, **body):
        response = httpx.post(self.url + path, json=json or body, auth=self._auth, timeout=60)
        return response.raise_for_status().json() if response.status_code != 204 else None

    def get(self, path):
        return httpx.get(self.url + path, auth=self._auth, timeout=60).raise_for_status().json()

    def flow_run(self, run_id):
        return self.get(f"/flow_runs/{run_id}")

    def flow_runs(self, flow):
        return self.post(
            "/flow_runs/filter", flows={"name": {"any_": [flow]}}, sort="EXPECTED_START_TIME_ASC"
        )

    def task_runs(self, run_id):
        return self.post("/task_runs/filter", flow_runs={"id": {"any_": [run_id]}})

    def logs(self, run_id):
        return [log["message"] for log in self.post("/logs/filter", logs={"flow_run_id": {"any_": [run_id]}})]

    def events(self, prefix, repo):
        page = self.post("/events/filter", filter={"event": {"prefix": [prefix]}, "order": "ASC"})
        events = page["events"]
        while page["next_page"]:
            page = self.get(page["next_page"].partition("/api")[2])
            events += page["events"]
        return [event for event in events if event["payload"].get("repo") == str(repo)]


class PrefectServer(Api):
    """It holds its port from the first, and refuses connections until it is started or stands by."""

    def __init__(self, home, port=0):
        self._home = home
        self._env = dict(os.environ)
        self._socket = socket.socket()
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.bind(("127.0.0.1", port))
        self._lock = threading.Lock()
        self._watcher = threading.Thread(target=self._start_when_asked, daemon=True)
        self.process = None
        super().__init__(f"http://127.0.0.1:{self._socket.getsockname()[1]}/api")

    def __enter__(self):
        self._start()
        wait_until(self._answers, 300)
        return self

    def __exit__(self, *error):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stand_by(self):
        """Start only once something connects. That connection waits for its answer."""
        with self._lock:
            if not (self.process or self._watcher.ident):
                self._socket.listen(2048)
                self._watcher.start()

    def _start_when_asked(self):
        with contextlib.suppress(OSError, ValueError):  # It has been started meanwhile.
            while not select.select([self._socket], [], [], 1)[0]:
                pass
        self._start()

    def _start(self):
        from prefect_evo.service.server import SERVER_SETTINGS

        with self._lock:
            if self.process:
                return
            self._home.mkdir(exist_ok=True)
            self._socket.listen(2048)
            command = [sys.executable, "-m", "uvicorn", "--factory", "support.prefect_app:create_app"]
            command += ["--app-dir", Path(__file__).parents[1], "--log-level", "error"]
            own = {"PREFECT_HOME": str(self._home), "PREFECT_API_URL": self.url, "PREFECT_UI_ENABLED": "0"}
            with self._socket, (self._home / "server.log").open("w") as log:
                self.process = subprocess.Popen(
                    [*command, "--fd", str(self._socket.fileno()), "--ws-per-message-deflate", "false"],
                    env={**self._env, **SERVER_SETTINGS, **own, "PYTHONDONTWRITEBYTECODE": ""},
                    cwd=self._home,
                    pass_fds=[self._socket.fileno()],
                    stdout=log,
                    stderr=log,
                )

    def post(self, path, json=None, **body):
        """Prefect's own server answers 503 when two writes collide."""
        for _ in range(10):
            try:
                return super().post(path, json, **body)
            except httpx.HTTPStatusError as error:
                if error.response.status_code != 503:
                    raise
                time.sleep(0.3)
        return super().post(path, json, **body)

    def _answers(self):
        assert self.process.poll() is None, (self._home / "server.log").read_text()
        try:
            return httpx.get(f"{self.url}/health").is_success
        except httpx.TransportError:
            return False
