"""The hosts' real command lines, as `tests/install-hosts.sh` installs them."""

import json
import os
import subprocess
import uuid
from pathlib import Path

import pytest

BIN = Path(__file__).parents[2] / ".hosts/node_modules/.bin"
QUICK = ["claude-code", "codex"]
ALL = [
    *QUICK,
    *(pytest.param(name, marks=pytest.mark.all_hosts) for name in ("opencode", "pi", "hermes", "openclaw")),
]


def require(host):
    if not (BIN / host.removesuffix("-code")).exists():
        (pytest.fail if os.environ.get("REQUIRE_HOSTS") else pytest.skip)(
            f"tests/install-hosts.sh installs {host}"
        )


def install(project, host, *flags):
    require(host)
    project.ok("install", host, *flags, *["--trust"] * (host == "codex"))
    if host == "openclaw":  # Its conversations work in the folder that its settings name.
        file = Path.home() / ".openclaw/openclaw.json"
        settings = json.loads(file.read_text())
        settings["agents"]["defaults"]["workspace"] = str(project.root)
        file.write_text(json.dumps(settings))


def converse(project, host, prompt, *flags, env=None):
    """One turn, as a user would start it in their checkout."""
    argv = {
        "claude-code": ["claude", "-p", prompt, "--permission-mode", "acceptEdits", "--allowedTools", "Bash"],
        "codex": ["codex", "exec", "--sandbox", "workspace-write", prompt],
        "opencode": ["opencode", "run", "--title", "t", prompt],
        "pi": ["pi", "-p", "--approve", prompt],
        "hermes": ["hermes", "-z", prompt],
        "openclaw": [
            "openclaw",
            "agent",
            "--local",
            "--agent",
            "main",
            "--session-id",
            str(uuid.uuid4()),
            "-m",
            prompt,
        ],
    }[host]
    done = subprocess.run(
        [*argv, *flags],
        cwd=project.root,
        env={**os.environ, "PWD": str(project.root), **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
