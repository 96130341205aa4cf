"""Servers on loopback: a real Prefect server, and the base of our stand-ins."""

import os
import socket
import subprocess
import sys
import threading
import time
from http.server import ThreadingHTTPServer

import httpx


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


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
    def __init__(self, home, port):
        super().__init__(f"http://127.0.0.1:{port}/api")
        self._home = home
        self._port = port

    def __enter__(self):
        from prefect_evo.service.server import SERVER_SETTINGS

        self._home.mkdir(exist_ok=True)
        command = [sys.executable, "-m", "uvicorn", "--factory", "prefect.server.api.server:create_app"]
        own = {"PREFECT_HOME": str(self._home), "PREFECT_API_URL": self.url, "PREFECT_UI_ENABLED": "0"}
        with (self._home / "server.log").open("w") as log:
            self.process = subprocess.Popen(
                [*command, "--host", "127.0.0.1", "--port", str(self._port), "--log-level", "error"],
                env={**os.environ, **SERVER_SETTINGS, **own},
                cwd=self._home,
                stdout=log,
                stderr=log,
            )
        wait_until(self._answers, 300)
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()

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
