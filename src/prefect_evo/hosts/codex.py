import contextlib
import json
import os
import re
import tomllib
from datetime import datetime
from pathlib import Path
from typing import Any

import tomlkit

from prefect_evo.hosts.base import Call, Host, HostReport, Launch, setting
from prefect_evo.hosts.layout import Entry, Layout, Target, hook_entries, roles, skill_files

EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd")
_ROOTS = ("sandbox_workspace_write", "writable_roots")


class Codex(Host):
    name = "codex"
    title = "Codex"
    program = "codex"
    package = "npm install -g @openai/codex"
    home_variable = "CODEX_HOME"
    default_home = "~/.codex"
    meters = ("tokens",)

    def key_over_subscription(self) -> str | None:
        subscribed = setting(self.home() / "auth.json", json.loads, "tokens")
        return "CODEX_API_KEY" if subscribed and os.environ.get("CODEX_API_KEY") else None

    def launch(self, call: Call) -> Launch:
        arguments = ["exec", "--json", "--ephemeral", "--skip-git-repo-check", *call.model_as("--model")]
        arguments += call.effort_as("--config", highest="xhigh", prefix="model_reasoning_effort=")
        if call.access in ("none", "read") and not call.confined:
            return Launch([*arguments, "--sandbox", "read-only", "-"])
        granted = [word for path in call.writable for word in ("--add-dir", str(path))]
        # Its sandbox cannot start inside ours. A login shell would lose the PATH that the gates run with.
        rights = ["danger-full-access"] if call.confined else ["workspace-write", *granted]
        return Launch([*arguments, "--config", "allow_login_shell=false", "--sandbox", *rights, "-"])

    def hear(self, event: dict[str, Any], report: HostReport) -> None:
        match event:  # An item of the type `error` may be a mere warning.
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                report.words = text
            case {"type": "turn.completed", "usage": dict(usage)}:
                report.tokens += usage["input_tokens"] + usage["output_tokens"]
                report.finished = True
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                report.error, report.resets_at = message, _reset_time(message)

    def layout(self, target: Target) -> Layout:
        folder, written = self.folder(target), target.written_folders()
        files = skill_files(folder)
        for role in roles():
            about = {"name": role.name, "description": role.description, "sandbox_mode": "read-only"}
            files[folder / "agents" / f"{role.name}.toml"] = tomlkit.dumps(
                {**about, "developer_instructions": tomlkit.string(role.body, multiline=True)}
            )
        roots = list(map(str, written))
        theirs = setting(self.config_file(), tomllib.loads, *_ROOTS)
        if target.project and isinstance(theirs, list):  # A project's list replaces the user's.
            roots = theirs + roots
        settings = {
            folder / "hooks.json": hook_entries(self.name, EVENTS),
            folder / "config.toml": [Entry(_ROOTS, root) for root in dict.fromkeys(roots)],
        }
        return Layout(files, settings, written)

    def config_file(self) -> Path:
        return self.home() / "config.toml"


def _reset_time(message: str) -> float | None:
    """Read `try again at Dec 31st, 2026 5:52 AM`, in local time. For today, it gives only the time."""
    found = re.search(r"(?i)try again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)", message)
    with contextlib.suppress(ValueError):
        if found:
            day = found[1] + found[2] if found[1] else datetime.now().strftime("%b %d, %Y")
            return datetime.strptime(f"{day} {found[3]}", "%b %d, %Y %I:%M %p").timestamp() + 59
    return None
