from pathlib import Path
from typing import Any

from prefect_evo.core.hosts.base import OWN_COMMANDS, Call, Host, HostReport, Launch
from prefect_evo.core.hosts.layout import (
    Entry,
    Layout,
    Target,
    hook_entries,
    role_files,
    skill_files,
    written_folders,
)
from prefect_evo.core.project import cache_dir

EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "Stop", "SessionEnd")
_TOKENS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class ClaudeCode(Host):
    name = "claude-code"
    title = "Claude Code"
    program = "claude"
    package = "npm install -g @anthropic-ai/claude-code"
    home_variable = "CLAUDE_CONFIG_DIR"
    default_home = "~/.claude"

    def own_folders(self) -> list[Path]:
        return [self.home(), Path.home() / ".claude.json"]

    def launch(self, call: Call) -> Launch:
        arguments = ["-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"]
        arguments += ["--strict-mcp-config", "--permission-prompts", "none", *call.model_as("--model")]
        if call.access in ("none", "read"):
            return Launch([*arguments, "--tools", "Read,Glob,Grep" * (call.access == "read")])
        allowed = ["Bash"] if call.access == "shell" else [f"Bash({command}:*)" for command in OWN_COMMANDS]
        arguments += ["--permission-mode", "acceptEdits", "--tools", "Read,Edit,Write,Glob,Grep,Bash"]
        return Launch([*arguments, "--allowedTools", *allowed])

    def hear(self, event: dict[str, Any], report: HostReport) -> None:
        match event:
            case {"type": "assistant", "message": {"content": [*blocks]}}:
                report.words = "\n".join(block.get("text", "") for block in blocks).strip() or report.words
            case {"rate_limit_info": {"status": "rejected", "resetsAt": int(when) | float(when)}}:
                report.resets_at = when
            case {"type": "result"}:
                report.finished, said = True, str(event.get("result") or "")
                if event.get("is_error"):  # `subtype` says "success" even then.
                    report.error = said or str(event.get("errors") or event.get("subtype"))
                report.words = said
                used = event.get("modelUsage", {}).values()
                report.tokens = sum(usage.get(kind, 0) for usage in used for kind in _TOKENS)
                report.dollars = event.get("total_cost_usd") or 0
                report.denied = [denial["tool_name"] for denial in event.get("permission_denials", ())]

    def layout(self, target: Target) -> Layout:
        folder, written = self.folder(target), written_folders(target.git_dirs)
        entries = [
            *hook_entries(self.name, EVENTS),
            Entry(("permissions", "additionalDirectories"), str(cache_dir() / "workspaces")),
            *(Entry(("sandbox", "filesystem", "allowWrite"), str(path)) for path in written),
        ]
        # Our entries hold paths of this machine, so they stay out of the file that a team shares.
        settings = folder / ("settings.local.json" if target.project else "settings.json")
        return Layout(
            skill_files(folder) | role_files(folder, tools="Read, Grep, Glob"),
            {settings: entries},
            [*written, cache_dir() / "workspaces"],
        )
