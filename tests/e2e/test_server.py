"""Our Prefect server: its database, its port, its queue, and what happens when it is gone."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
from support.project import cost
from support.server import Loopback, PrefectServer, free_port, wait_until
from support.up import Up

from prefect_evo.hooks import buffer, sender

POSTGRES = next(iter(sorted(Path("/usr/lib/postgresql").glob("*/bin"))), None)


@pytest.mark.slow
def test_the_schema_that_we_ship_comes_to_what_prefects_migrations_make(tmp_path):
    from prefect_evo.service.database import SCHEMA, migrate

    shipped, migrated = (sqlite3.connect(tmp_path / name) for name in ("shipped", "migrated"))
    shipped.executescript(SCHEMA.read_text())
    for name in ("shipped", "migrated"):
        migrate(tmp_path / name)

    def lines(database):  # Constraints come in any order.
        return sorted(
            line.strip(" ,\t") for statement in database.iterdump() for line in statement.splitlines()
        )

    assert lines(shipped) == lines(migrated)


@pytest.fixture
def postgres():
    if not POSTGRES:
        pytest.skip("it needs PostgreSQL")
    with tempfile.TemporaryDirectory() as folder:
        user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # It refuses to run as root.
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run([POSTGRES / "initdb", "-N", "-U", "pevo", "-E", "UTF8", "db"], check=True, **options)
        command = [POSTGRES / "postgres", "-F", "-D", "db", "-h", "127.0.0.1", "-p", str(port), "-k", folder]
        with subprocess.Popen(command, env={}, **options) as process:
            wait_until(lambda: not subprocess.call([POSTGRES / "pg_isready", "-qh", folder, "-p", str(port)]))
            yield f"postgresql+asyncpg://pevo:hunter2-hunter2@127.0.0.1:{port}/postgres"
            process.send_signal(3)


def test_on_postgres_a_request_for_a_busy_study_is_queued_and_then_runs(offline, postgres, monkeypatch):
    monkeypatch.setenv("PREFECT_SERVER_DATABASE_CONNECTION_URL", postgres)
    hold = 'env > "$OUT/env"; until [ -e "$OUT/go" ]; do sleep 0.1; done'
    offline.init("--agent", offline.agent(f"{hold}; {cost(90)}", cost(80)))
    offline.ok("config", "set", "search.experiments", 1)
    offline.ok("config", "set", "automation.on_request", "true")
    up = Up(offline)
    offline.ok("request")
    wait_until(lambda: offline.lines("env"))
    offline.ok("request")
    wait_until(lambda: "Queued" in [run["state_name"] for run in up.flow_runs("optimize")])
    (offline.outside / "go").touch()
    wait_until(lambda: [run["state_type"] for run in up.flow_runs("optimize")] == ["COMPLETED"] * 2)
    assert offline.json("status")["counts"] == {"kept": 2}
    assert not list(offline.outside.rglob("prefect.db")) and "hunter2" not in str(offline.lines("env"))
    up.interrupt()


def test_the_port_is_ours_from_the_start_and_while_the_server_restarts(offline):
    process = offline.spawn("up", "--port", port := free_port(), "--dashboard-port", free_port())
    wait_until(lambda: any("uvicorn" in one.argv for one in offline.survivors()))
    next(one for one in offline.survivors() if "uvicorn" in one.argv).suspend()
    other = {**os.environ, "PEVO_STATE_DIR": str(offline.outside / "other")}
    rival = subprocess.run(["pevo", "up", "--port", str(port)], env=other, capture_output=True, text=True)
    assert rival.returncode == 1 and f"Port {port} is in use" in rival.stderr
    process.kill()


def test_a_deployments_process_ends_when_its_server_has_gone(bare, monkeypatch):
    bare.init()
    bare.init("--agent", bare.agent(f'until [ -e "$OUT/gone" ]; do sleep 0.05; done; {cost(90)}', cost(80)))
    with PrefectServer(bare.outside / "prefect", free_port()) as doomed:
        monkeypatch.setenv("PREFECT_API_URL", doomed.url)
        monkeypatch.setenv("PREFECT_CLIENT_MAX_RETRIES", "0")
        entry = {"entrypoint": "prefect_evo.flows.optimize.optimize", "enforce_parameter_schema": False}
        flow = doomed.post("/flows/", name="optimize")["id"]
        deployment = doomed.post("/deployments/", name="it", flow_id=flow, **entry)["id"]
        parameters = {"repo": str(bare.root), "experiments": 2, "parallel": 1}
        run = doomed.post(f"/deployments/{deployment}/create_flow_run", parameters=parameters)["id"]
        doomed.post(f"/flow_runs/{run}/set_state", state={"type": "PENDING"})
        engine = subprocess.Popen([sys.executable, "-m", "prefect.engine", run], stderr=subprocess.DEVNULL)
        wait_until(lambda: bare.lines("calls"))
    (bare.outside / "gone").touch()
    engine.wait(150)
    assert bare.json("status")["counts"] == {"kept": 2}


class Cloud(BaseHTTPRequestHandler):
    """The limits that Prefect Cloud documents: a 429 with `Retry-After`, and 14 days to a query."""

    def do_POST(self):
        body, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        server.asked.append(time.monotonic())
        status, answer = 200, {"events": server.events}
        if len(server.asked) == 1:
            status = 429
        elif self.path.endswith("/events"):
            server.events += body
        elif datetime.now(UTC) - datetime.fromisoformat(body["filter"]["occurred"]["since"]) > timedelta(14):
            status = 422
        self.send_response(status)
        self.send_header("Retry-After", "3")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *args):
        pass


def test_events_are_delivered_within_prefect_clouds_limits(bare, monkeypatch):
    monkeypatch.setattr(sender, "LONGEST_OUTAGE", 10)
    with Loopback(Cloud) as cloud:
        cloud.asked, cloud.events = [], []
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{cloud.server_port}/api")
        buffer.append("pevo.host.started", {"prefect.resource.id": "test"}, {})
        sender.deliver()
    assert len(cloud.events) == 1 and not buffer.size()
    assert len(cloud.asked) == 3 and cloud.asked[1] - cloud.asked[0] >= 3
