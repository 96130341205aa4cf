"""Codex runs a hook only once the user trusts it, and skips the others without a word."""

import json
import subprocess
from pathlib import Path
from typing import Any

from prefect_evo.errors import PevoError
from prefect_evo.hosts.codex import Codex
from prefect_evo.hosts.layout import Entry, hook_command
from prefect_evo.hosts.session import require_installed
from prefect_evo.install.installation import Installation
from prefect_evo.process.threads import timeout_of

_SECONDS = 60


def trust(installation: Installation) -> list[Path]:
    """Trust our hooks and no others. A project's are listed only once the project is trusted."""
    codex, project = Codex(), installation.target.project
    entries = [Entry(("projects", str(project), "trust_level"), "trusted", "default")] if project else []
    changed = installation.install(extras={codex.config_file(): entries})
    hooks = our_hooks(installation)
    if not hooks:
        raise PevoError(
            "Codex does not list our hooks, so they could not be trusted.",
            f"see that {codex.config_file()} neither marks this project as untrusted nor turns hooks off.",
        )
    for hook in hooks:
        entries.append(Entry(("hooks", "state", hook["key"], "trusted_hash"), hook["currentHash"], "own"))
    return changed + installation.install(extras={codex.config_file(): entries})


def is_trusted(installation: Installation) -> bool:
    hooks = our_hooks(installation)
    return bool(hooks) and all(hook["enabled"] and hook["trustStatus"] == "trusted" for hook in hooks)


def our_hooks(installation: Installation) -> list[dict[str, Any]]:
    file = (Codex().folder(installation.target) / "hooks.json").resolve()
    return [
        hook
        for entry in _list_hooks(installation.target.project or Path.home())["data"]
        for hook in entry["hooks"]
        if hook.get("command") == hook_command(Codex.name) and Path(hook["sourcePath"]).resolve() == file
    ]


def _list_hooks(folder: Path) -> Any:
    messages = [
        {"id": 0, "method": "initialize", "params": {"clientInfo": {"name": "pevo", "version": "1"}}},
        {"method": "initialized"},
        {"id": 1, "method": "hooks/list", "params": {"cwds": [str(folder)]}},
    ]
    command, pipe = [require_installed(Codex()), "app-server"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, bufsize=0) as server:
        assert server.stdin and server.stdout
        try:  # It ends as soon as its stdin does, with or without having answered.
            with timeout_of(_SECONDS, server.terminate):
                server.stdin.write("".join(f"{json.dumps(message)}\n" for message in messages).encode())
                return next(one for one in map(json.loads, server.stdout) if one.get("id") == 1)["result"]
        except (StopIteration, KeyError, ValueError, BrokenPipeError):
            raise PevoError(
                "`codex app-server` did not list the hooks.",
                "see that `codex` starts and is up to date, or trust the hooks with /hooks inside it.",
            ) from None
        finally:
            server.terminate()
