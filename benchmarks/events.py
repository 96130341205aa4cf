"""A hook's cost, how soon it starts a flow, and what survives an outage: python benchmarks/events.py"""

import collections
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import psutil
from workbench import PEVO, pevo, scratch_repo

from prefect_evo.hooks import buffer
from prefect_evo.hooks.dispatch import LAUNCHER
from prefect_evo.service.server import chosen_port

FILES = {"solution.py": "COST = 100\n", "bench.py": "import solution\nprint(solution.COST)\n"}
HOOK = [sys.executable, "-I", "-S", LAUNCHER, "claude-code"]


def until(condition: Callable[[], Any]) -> Any:
    while not (value := condition()):
        time.sleep(0.25)
    return value


def timed(command: list[str], said: dict[str, Any], env: dict[str, str] | None = None) -> float:
    started = time.perf_counter()
    subprocess.run(
        command, input=json.dumps(said).encode(), env={**os.environ, **(env or {})}, capture_output=True
    )
    return time.perf_counter() - started


def tool_call(tool: str = "Bash") -> dict[str, Any]:
    return {
        "hook_event_name": "PostToolUse",
        "session_id": "s",
        "tool_name": tool,
        "tool_input": {"command": "ls"},
    }


class Up:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [*PEVO, "up", "--port", str(chosen_port(None, 0)), "--json"],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def ready(self) -> "Up":
        assert self.process.stdout
        urls = json.loads(b"".join(iter(self.process.stdout.readline, b"}\n")) + b"}")
        user, password = Path(urls["auth_file"]).read_text().split(":")
        self.client = httpx.Client(base_url=urls["api"], auth=(user, password), timeout=60)
        return self

    def post(self, path: str, **body: Any) -> Any:
        return self.client.post(path, json=body).raise_for_status().json()

    def runs(self, flow: str) -> list[dict[str, Any]]:
        return list(
            self.post("/flow_runs/filter", flows={"name": {"any_": [flow]}}, sort="EXPECTED_START_TIME_ASC")
        )

    def children(self, word: str) -> list[psutil.Process]:
        return [one for one in psutil.Process(self.process.pid).children(True) if word in one.cmdline()]

    def interrupt(self) -> float:
        started = time.perf_counter()
        self.process.send_signal(signal.SIGINT)
        self.process.wait()
        return time.perf_counter() - started


def hook_cost(state: str, env: dict[str, str]) -> None:
    pairs = [(timed([sys.executable, "-c", "pass"], {}), timed(HOOK, tool_call(), env)) for _ in range(100)]
    bare, hook = (1000 * median(times) for times in zip(*pairs, strict=True))
    print(f"hook, server {state}: {hook:.1f} ms against {bare:.1f} ms, {hook / bare:.2f} times")


@contextlib.contextmanager
def unreachable(port: int | None) -> Iterator[dict[str, str]]:
    """Hooks that start a sender of their own, which is ended afterwards."""
    url = f"http://127.0.0.1:{port}/api"
    yield {"PREFECT_API_URL": url}
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("PREFECT_API_URL") == url and LAUNCHER in process.cmdline():
                process.kill()


def latency(up: Up) -> None:
    opened, waits = pevo("new"), []
    for number in range(15):
        Path(opened["workspace"], "solution.py").write_text(f"COST = {99 - number}\n")
        sent = time.time()
        timed(HOOK, {"hook_event_name": "Stop", "session_id": "s", "cwd": opened["workspace"]})
        time.sleep(4)
        run = until(lambda: [one for one in up.runs("evaluate")[number:] if one["end_time"]])[0]  # noqa: B023
        waits.append(datetime.fromisoformat(run["start_time"]).timestamp() - sent)
        time.sleep(2 + number / 10)
    print(f"hook to running flow: median {median(waits):.2f} s, from {min(waits):.2f} to {max(waits):.2f}")


def outage(up: Up) -> None:
    def emit(numbers: range) -> None:
        with ThreadPoolExecutor(8) as hosts:
            list(hosts.map(lambda number: timed(HOOK, tool_call(f"t{number}")), numbers))

    emit(range(500))
    (server,) = up.children("uvicorn")
    up.process.send_signal(signal.SIGSTOP)  # So that the server stays down.
    server.kill()
    with Path(buffer.folder(), buffer.OPEN).open("a") as file:
        file.write('\n{"id": "cut o')
    emit(range(500, 1000))
    up.process.send_signal(signal.SIGCONT)
    until(lambda: not buffer.size())
    page = up.post("/events/filter", filter={"event": {"name": ["pevo.host.tool-used"]}})
    events = page["events"]
    while page["next_page"]:
        page = up.client.get(page["next_page"]).json()
        events += page["events"]
    stored = collections.Counter(event["payload"]["tool"] for event in events)
    print(
        "times stored, of 1000 events:", collections.Counter(stored[f"t{number}"] for number in range(1000))
    )


def deaths(up: Up) -> None:
    def start() -> None:
        pevo("request")
        until(lambda: up.children("600"))

    pevo("config", "set", "search.agent", "command:sleep 600")
    pevo("config", "set", "automation.on_request", "true")
    start()
    time.sleep(3)
    for process in (*up.children("prefect_evo.service.serving"), *up.children("prefect.engine")):
        process.kill()
    killed = time.perf_counter()
    state = until(lambda: (run := up.runs("optimize")[0])["end_time"] and run["state_name"])
    print(f"a run killed with its runner: {state} after {time.perf_counter() - killed:.0f} s")
    start()
    print(f"Ctrl-C during a run: {up.interrupt():.1f} s")
    waits = []
    for delay in (0.5, 1, 2, 4, 6, 8, 10):
        starting = Up()
        time.sleep(delay)
        waits.append(starting.interrupt())
    print(f"Ctrl-C during start-up: at most {max(waits):.1f} s")


if __name__ == "__main__":
    with scratch_repo(FILES):
        pevo("init", "--benchmark", f"{sys.executable} bench.py", "--goal", "min")
        pevo("register")
        with unreachable(chosen_port(None, 0)) as env:
            hook_cost("down", env)
        with socket.create_server(("127.0.0.1", 0)) as mute, unreachable(mute.getsockname()[1]) as env:
            hook_cost("hung", env)
        up = Up().ready()
        try:
            until(lambda: not buffer.size())
            hook_cost("up", {})
            for measure in (latency, outage, deaths):
                measure(up)
        finally:
            up.interrupt()
