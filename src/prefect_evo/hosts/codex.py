import contextlib
import json
import os
import re
import tomllib
import uuid
from datetime import datetime
from pathlib import Path
from typing import Any

import tomlkit

from prefect_evo.budget.cost import Cost, at_list_price
from prefect_evo.errors import PevoError
from prefect_evo.hooks import locations
from prefect_evo.hosts.base import Call, Host, HostReport, Launch, run_quietly, setting
from prefect_evo.hosts.layout import Entry, Layout, Target, hook_entries, roles, skill_files
from prefect_evo.text import one_line

EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd")
_ROOTS = ("sandbox_workspace_write", "writable_roots")
_UNKNOWN_ARGUMENTS = 2
_ID_LENGTH = 36
_USERNS = (
    "let bubblewrap make user namespaces. On Ubuntu 24.04, load the AppArmor profile bwrap-userns-restrict: "
    "sudo apt install bubblewrap apparmor-profiles && "
    "sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)


class Codex(Host):
    """Under `confine = true` it runs without its own sandbox, which cannot start inside ours."""

    name = "codex"
    title = "Codex"
    program = "codex"
    package = "npm install -g @openai/codex"
    home_variable = "CODEX_HOME"
    default_home = "~/.codex"
    has_sandbox = True
    can_resume = True

    def key_over_subscription(self) -> str | None:
        subscribed = setting(self.home() / "auth.json", json.loads, "tokens")
        return "CODEX_API_KEY" if subscribed and os.environ.get("CODEX_API_KEY") else None

    def require_sandbox(self, executable: str) -> None:
        """Without it every command fails, and Codex still ends as if all were well."""
        tried = run_quietly(executable, "sandbox", "--config", 'sandbox_mode="read-only"', "--", "true")
        if tried and tried.returncode not in (0, _UNKNOWN_ARGUMENTS):
            said = one_line(tried.stderr.strip().rpartition("\n")[2], 300)
            raise PevoError(f"Codex's sandbox cannot start here, so it could run no command: {said}", _USERNS)

    def launch(self, call: Call) -> Launch:
        # It is not --ephemeral, since only its session file has its usage while it runs.
        arguments = ["exec", "--json", "--skip-git-repo-check", *call.model_as("--model")]
        arguments += call.effort_as("--config", highest="xhigh", prefix="model_reasoning_effort=")
        if call.access in ("none", "read") and not call.confined:
            return Launch([*arguments, "--sandbox", "read-only", "-"])
        granted = [
            word for path in (*call.writable, call.shared) if path for word in ("--add-dir", str(path))
        ]
        # Its sandbox cannot start inside ours. A login shell would lose the PATH that the gates run with.
        rights = ["danger-full-access"] if call.confined else ["workspace-write", *granted]
        arguments += ["--config", "allow_login_shell=false", "--sandbox", *rights]
        if call.resumed:  # Left to itself, it would go back to the folder in which the session began.
            arguments += ["--cd", str(call.folder), "resume", call.resumed.stem[-_ID_LENGTH:]]
        return Launch([*arguments, "-"])

    def hear(self, event: dict[str, Any], report: HostReport) -> None:
        match event:  # An item of the type `error` may be a mere warning.
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                report.words = text
            case {"type": "thread.started", "thread_id": str(session)}:
                report.session = str(uuid.UUID(session))
            case {"type": "turn_context", "payload": dict(context)}:
                report.opening = context
            case {"type": "event_msg", "payload": {"type": "token_count", "info": dict(info)}}:
                # It repeats this event, so the total names the reply.
                total, usage = info["total_token_usage"]["total_tokens"], info["last_token_usage"]
                if total > report.earlier_tokens:
                    report.replies.setdefault(str(total), _cost(str(report.opening.get("model")), usage))
            case {"type": "event_msg", "payload": {"type": "task_started"}}:
                report.awaits_reply = True
            case {"type": "event_msg", "payload": {"type": "task_complete"}}:
                report.awaits_reply = False
            case {"type": "turn.completed", "usage": dict(usage)}:
                report.tokens += max(
                    0, usage["input_tokens"] + usage["output_tokens"] - report.earlier_tokens
                )
                report.finished, report.awaits_reply = True, False
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                report.error, report.resets_at = message, _reset_time(message)

    def session_file(self, report: HostReport) -> Path | None:
        return self.file_of(report.session) if report.session else None

    def file_of(self, session: str) -> Path | None:
        return next(self.home().glob(f"sessions/*/*/*/rollout-*{session}.jsonl"), None)

    def forget_session(self, executable: str, session: str) -> None:
        run_quietly(executable, "delete", "--force", session)

    def restore_session(self, file: Path, call: Call, report: HostReport) -> None:
        """It looks for a session only among its own, by the day in the file's name."""
        report.session = str(uuid.UUID(file.stem[-_ID_LENGTH:]))
        day = datetime.strptime(file.name.partition("T")[0], "rollout-%Y-%m-%d")
        content, own = file.read_bytes(), self.home() / f"sessions/{day:%Y/%m/%d}" / file.name
        totals = re.findall(rb'"total_token_usage":\{[^{}]*"total_tokens":(\d+)', content)
        report.earlier_tokens = int(totals[-1]) if totals else 0
        locations.write(own, os.fsdecode(content))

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


def _cost(model: str, usage: dict[str, int]) -> Cost:
    sent, read = usage["input_tokens"], usage.get("cached_input_tokens", 0)
    return at_list_price(model, "openai", sent=sent, output=usage["output_tokens"], cache_read_tokens=read)


def _reset_time(message: str) -> float | None:
    """Read `try again at Dec 31st, 2026 5:52 AM`, in local time. For today, it gives only the time."""
    found = re.search(r"(?i)try again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)", message)
    with contextlib.suppress(ValueError):
        if found:
            day = found[1] + found[2] if found[1] else datetime.now().strftime("%b %d, %Y")
            return datetime.strptime(f"{day} {found[3]}", "%b %d, %Y %I:%M %p").timestamp() + 59
    return None
