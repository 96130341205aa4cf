"""A scratch repository and a Prefect server on loopback, for the benchmarks that drive the CLI."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PEVO = [sys.executable, "-m", "prefect_evo"]


@contextlib.contextmanager
def scratch_repo(files: dict[str, str]) -> Iterator[Path]:
    """Work inside a new repository. `$OUT`, which is yielded, is a folder beside it."""
    with tempfile.TemporaryDirectory() as folder:
        out, repo = Path(folder), Path(folder, "repo")
        os.environ |= {
            "DO_NOT_TRACK": "1",
            "PREFECT_HOME": f"{out}/prefect",
            "PEVO_CACHE_DIR": f"{out}/cache",
            "PEVO_STATE_DIR": f"{out}/state",
            "PEVO_CONFINE_WRITE": str(out),
        }
        os.environ.pop("PREFECT_API_URL", None)
        repo.mkdir()
        for name, text in files.items():
            (repo / name).parent.mkdir(exist_ok=True)
            (repo / name).write_text(text)
        with contextlib.chdir(repo):
            for command in (
                "init -q",
                "add .",
                "-c user.name=Bench -c user.email=bench@localhost commit -qm Start",
            ):
                subprocess.run(["git", *command.split()], check=True)
            yield out


@contextlib.contextmanager
def workbench(files: dict[str, str]) -> Iterator[Path]:
    """A scratch repository with a temporary server."""
    with scratch_repo(files) as out:
        from prefect.settings import get_current_settings

        from prefect_evo.cli.server import prefect_api

        with prefect_api():
            api = get_current_settings().api
            auth = api.auth_string.get_secret_value() if api.auth_string else ""
            os.environ |= {"PREFECT_API_URL": str(api.url), "PREFECT_API_AUTH_STRING": auth, "OUT": str(out)}
            yield out


@contextlib.contextmanager
def served() -> Iterator[subprocess.Popen[str]]:
    """`pevo up`, once it is ready. The other commands find it by themselves."""
    with subprocess.Popen([*PEVO, "up"], stdout=subprocess.PIPE, text=True) as up:
        try:
            assert up.stdout and any(line.startswith("Ready") for line in up.stdout)
            yield up
        finally:
            up.terminate()


def pevo(*arguments: str) -> Any:
    done = subprocess.run([*PEVO, *arguments, "--json"], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)
