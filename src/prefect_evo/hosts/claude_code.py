import json
import os
import re
import shutil
import uuid
from pathlib import Path
from typing import Any

from prefect_evo.budget.cost import LONG_REPLY, Cost, at_list_price
from prefect_evo.hosts.base import OWN_COMMANDS, Call, Host, HostReport, Launch, setting
from prefect_evo.hosts.layout import Entry, Layout, Target, hook_entries, role_files, skill_files
from prefect_evo.repo.project import cache_dir

EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "Stop", "SessionEnd")
_TOKENS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_COST_SO_FAR = re.compile(rb'^\{"type":"cost-state".*\n?', re.MULTILINE)


class ClaudeCode(Host):
    name = "claude-code"
    title = "Claude Code"
    program = "claude"
    package = "npm install -g @anthropic-ai/claude-code"
    home_variable = "CLAUDE_CONFIG_DIR"
    default_home = "~/.claude"
    caps_dollars = True
    can_resume = True
    unlogged = re.compile(rb'^\{"type":"stream_event".*\n', re.MULTILINE)

    def own_folders(self) -> list[Path]:
        return [self.home(), Path.home() / ".claude.json"]

    def key_over_subscription(self) -> str | None:
        files = (folder / ".claude.json" for folder in (self.home(), Path.home()))
        has_account = any(setting(file, json.loads, "oauthAccount") for file in files)
        subscribed = has_account or os.environ.get("CLAUDE_CODE_OAUTH_TOKEN")
        return "ANTHROPIC_API_KEY" if subscribed and os.environ.get("ANTHROPIC_API_KEY") else None

    def launch(self, call: Call) -> Launch:
        arguments = ["-p", "--output-format", "stream-json", "--verbose"]
        if call.resumed:  # It goes on writing to that file.
            arguments += ["--resume", str(call.resumed)]
        elif not call.conversation:
            arguments.append("--no-session-persistence")
        arguments += ["--strict-mcp-config", "--permission-prompts", "none", *call.model_as("--model")]
        # Only the partial messages have a reply's count of output before the run's end.
        arguments += ["--include-partial-messages", *call.effort_as("--effort")]
        arguments += ["--max-budget-usd", f"{max(call.dollars, 1e-4):f}"] if call.dollars is not None else []
        if call.access in ("none", "read"):
            return Launch([*arguments, "--tools", "Read,Glob,Grep" if call.access == "read" else ""])
        allowed = ["Bash"] if call.access == "shell" else [f"Bash({command}:*)" for command in OWN_COMMANDS]
        if call.readable:
            allowed.append(f"Read(/{call.readable}/**)")
        if call.shared:
            arguments += ["--add-dir", str(call.shared)]
        arguments += ["--permission-mode", "acceptEdits", "--tools", "Read,Edit,Write,Glob,Grep,Bash"]
        return Launch([*arguments, "--allowedTools", *allowed])

    def hear(self, event: dict[str, Any], report: HostReport) -> None:
        match event:
            case {"type": "stream_event", "event": dict(streamed)}:
                _hear_stream(streamed, report)
            case {"type": "system", "session_id": str(session)}:
                report.session = str(uuid.UUID(session))
            case {"type": "user"}:
                report.awaits_reply = True
            case {"type": "assistant", "message": {"content": [*blocks]} as message}:
                if message.get("id") not in report.open_replies:  # It was not streamed, so it is whole.
                    report.replies.setdefault(message.get("id", ""), _cost(message))
                report.words = "\n".join(block.get("text", "") for block in blocks).strip() or report.words
            case {"rate_limit_info": {"status": "rejected", "resetsAt": int(when) | float(when)}}:
                report.resets_at = when
            case {"type": "result"}:
                report.finished, said = True, str(event.get("result") or "")
                report.awaits_reply = False
                if event.get("subtype") == "error_max_budget_usd":
                    report.out_of_budget = True
                    report.finished = event.get("stop_reason") == "end_turn"  # Its last reply may pass it.
                elif event.get("is_error"):  # `subtype` says "success" even then.
                    report.error = said or str(event.get("errors") or event.get("subtype"))
                else:
                    report.words = said
                used = event.get("modelUsage", {}).values()
                report.tokens = sum(usage.get(kind, 0) for usage in used for kind in _TOKENS)
                report.dollars = event.get("total_cost_usd") or 0
                report.denied = [denial["tool_name"] for denial in event.get("permission_denials", ())]

    def file_of(self, session: str) -> Path | None:
        return next(self.home().glob(f"projects/*/{session}.jsonl"), None)

    def forget_session(self, executable: str, session: str) -> None:
        if file := self.file_of(session):
            file.unlink()
            shutil.rmtree(file.with_suffix(""), ignore_errors=True)  # The long outputs of its tools.

    def restore_session(self, file: Path, call: Call, report: HostReport) -> None:
        """Without its record of what the session has cost, it counts from zero."""
        file.write_bytes(_COST_SO_FAR.sub(b"", file.read_bytes()))

    def layout(self, target: Target) -> Layout:
        folder, written = self.folder(target), target.written_folders()
        entries = [
            *hook_entries(self.name, EVENTS),
            Entry(("permissions", "additionalDirectories"), str(cache_dir() / "workspaces")),
            *(Entry(("sandbox", "filesystem", "allowWrite"), str(path)) for path in written),
        ]
        # Our entries hold paths of this machine, so they stay out of the file that a team shares.
        settings = folder / ("settings.local.json" if target.project else "settings.json")
        files = skill_files(folder) | role_files(folder, tools="Read, Grep, Glob")
        return Layout(files, {settings: entries}, [*written, cache_dir() / "workspaces"])


def _hear_stream(event: dict[str, Any], report: HostReport) -> None:
    """A reply opens with its count of input, and closes with its count of output."""
    match event:
        case {"type": "message_start", "message": {"id": str(name)} as message}:
            report.awaits_reply, report.opening = True, message
            report.open_replies[name] = _cost(message, output_tokens=LONG_REPLY)
        case {"type": "message_delta", "usage": dict(usage)}:
            name, counts = report.opening["id"], {kind: n for kind, n in usage.items() if n}
            report.awaits_reply, report.replies[name] = False, _cost(report.opening, **counts)
            report.open_replies.pop(name, None)


def _cost(message: dict[str, Any], /, **later: Any) -> Cost:
    counts = (message.get("usage") or {}) | later
    kinds = ("input", "cache_read_input", "cache_creation_input", "output")
    fresh, read, written, output = (int(counts.get(f"{kind}_tokens") or 0) for kind in kinds)
    if not (sent := fresh + read + written) and not output:  # Such as its own words about an error.
        return Cost()
    cached = {"cache_read_tokens": read, "cache_write_tokens": written}
    if for_an_hour := (counts.get("cache_creation") or {}).get("ephemeral_1h_input_tokens"):
        cached["cache_write_1h_tokens"] = min(for_an_hour, written)
    return at_list_price(str(message.get("model")), "anthropic", sent=sent, output=output, **cached)
