"""Built from Cursor's documentation. It has never been run, since it takes no local model."""

import json
import os
from pathlib import Path
from typing import Any

from prefect_evo.hosts.base import OWN_COMMANDS, Call, Host, HostReport, Launch, setting
from prefect_evo.hosts.layout import Entry, Layout, Target, hook_command, role_files, skill_files

EVENTS = ("sessionStart", "postToolUse", "stop", "sessionEnd")
_TOKENS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")


class Cursor(Host):
    name = "cursor"
    title = "Cursor"
    program = "cursor-agent"
    package = "see https://cursor.com/cli"
    home_variable = "CURSOR_CONFIG_DIR"
    default_home = "~/.cursor"
    has_sandbox = True
    streams_usage = False

    def folder(self, target: Target) -> Path:
        return (target.project or Path.home()) / ".cursor"

    def launch(self, call: Call) -> Launch:
        arguments = ["-p", "--trust", "--output-format", "stream-json", *call.model_as("--model")]
        if call.access in ("none", "read"):
            return Launch([*arguments, "--mode", "ask", call.prompt], stdin=False)
        # Its sandbox holds only without --force, in allow-list mode, and for commands that the list lacks.
        theirs = self._settings()
        ours = [f"Shell({command.replace(' ', ':')}*)" for command in OWN_COMMANDS]
        permissions = {"allow": ours, "deny": theirs.get("permissions", {}).get("deny", [])}
        sandbox = {**theirs.get("sandbox", {}), "mode": "enabled"}
        private = {"version": 1, "editor": {"vimMode": False}, **theirs, "approvalMode": "allowlist"}
        private |= {"permissions": permissions, "sandbox": sandbox}
        (call.scratch / "cli-config.json").write_text(json.dumps(private))
        env = {self.home_variable: str(call.scratch)}
        return Launch([*arguments, "--sandbox", "enabled", call.prompt], env, stdin=False)

    def _settings(self) -> dict[str, Any]:
        folder = self.home()
        if (xdg := os.environ.get("XDG_CONFIG_HOME")) and not os.environ.get(self.home_variable):
            folder = Path(xdg, "cursor")
        found = setting(folder / "cli-config.json", json.loads)
        return found if isinstance(found, dict) else {}

    def hear(self, event: dict[str, Any], report: HostReport) -> None:
        match event:
            case {"type": "assistant", "message": {"content": [{"text": str(text)}, *_]}}:
                report.words = text
            case {"type": "result"}:  # Its text is that of all messages, run together.
                report.finished, said = True, str(event.get("result") or "")
                report.words = report.words or said
                report.error = (said or "an error") if event.get("is_error") else ""
                report.tokens = sum(event.get("usage", {}).get(kind, 0) for kind in _TOKENS)

    def layout(self, target: Target) -> Layout:
        folder = self.folder(target)
        hooks = [Entry(("hooks", event), {"command": hook_command(self.name)}) for event in EVENTS]
        files = skill_files(folder) | role_files(folder, readonly=True)
        return Layout(files, {folder / "hooks.json": [Entry(("version",), 1, "default"), *hooks]})
