"""Built from Cursor's documentation. It has never been run, since it takes no local model."""

from pathlib import Path
from typing import Any

from prefect_evo.hosts.base import Call, Host, HostReport, Launch
from prefect_evo.hosts.layout import Entry, Layout, Target, hook_command, role_files, skill_files

EVENTS = ("sessionStart", "postToolUse", "stop", "sessionEnd")


class Cursor(Host):
    name = "cursor"
    title = "Cursor"
    program = "cursor-agent"
    package = "see https://cursor.com/cli"
    home_variable = "CURSOR_CONFIG_DIR"
    default_home = "~/.cursor"
    meters = ()

    def folder(self, target: Target) -> Path:
        return (target.project or Path.home()) / ".cursor"

    def launch(self, call: Call) -> Launch:
        arguments = ["-p", "--trust", "--output-format", "stream-json", *call.model_as("--model")]
        # Without --force, it only proposes its edits.
        rights = ["--mode", "ask"] if call.access in ("none", "read") else ["--force", "--sandbox", "enabled"]
        return Launch([*arguments, *rights, call.prompt], stdin=False)

    def hear(self, event: dict[str, Any], report: HostReport) -> None:
        match event:
            case {"type": "assistant", "message": {"content": [{"text": str(text)}, *_]}}:
                report.words = text
            case {"type": "result"}:  # Its text is that of all messages, run together.
                report.finished, said = True, str(event.get("result") or "")
                report.words = report.words or said
                report.error = (said or "an error") if event.get("is_error") else ""

    def layout(self, target: Target) -> Layout:
        folder = self.folder(target)
        hooks = [Entry(("hooks", event), {"command": hook_command(self.name)}) for event in EVENTS]
        files = skill_files(folder) | role_files(folder, readonly=True)
        return Layout(files, {folder / "hooks.json": [Entry(("version",), 1, "default"), *hooks]})
