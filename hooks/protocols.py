"""What hosts say, and how they want to be answered. Our own plugins speak as Claude Code does."""

from __future__ import annotations

import json
import os
import re

_KINDS = {
    "SessionStart": "started",
    "UserPromptSubmit": "prompted",
    "PostToolUse": "tool-used",
    "PostToolUseFailure": "tool-used",
    "Stop": "stopped",
    "SessionEnd": "ended",
}
_CURSORS = {"sessionStart": "started", "postToolUse": "tool-used", "stop": "stopped", "sessionEnd": "ended"}


class Report:
    """One event of a host, in our words. `kind` is empty if it is none that we know."""

    def __init__(self, host: str, said: dict[str, object]) -> None:
        self._name = str(said.get("hook_event_name"))
        self.host = _safe(host)
        # Cursor also runs the hooks in Claude Code's settings. Only its own hook answers it.
        self.kind = _KINDS.get(self._name) or (_CURSORS.get(self._name, "") if host == "cursor" else "")
        self.deaf = bool(said.get("deaf")) or self.kind == "ended"
        """Whether an answer would go unread."""
        session = said.get("conversation_id") or said.get("session_id") or "unnamed"
        self.conversation = f"{self.host}-{_safe(str(session))}"
        roots = said.get("workspace_roots")
        self.folder = str(said.get("cwd") or (roots[0] if roots and isinstance(roots, list) else os.getcwd()))
        self.tool = _safe(str(said.get("tool_name") or ""))
        self.tool_input = json.dumps(said["tool_input"]) if said.get("tool_input") else ""
        self.text = str(said.get("prompt") or said.get("last_assistant_message") or "")

    def answer(self, text: str) -> str:
        """What makes the host show `text` to its model. At a stop, that costs one more turn."""
        if self._name in _CURSORS:
            return json.dumps({"followup_message" if self.kind == "stopped" else "additional_context": text})
        if self.kind == "stopped":
            return json.dumps({"decision": "block", "reason": text})
        return json.dumps({"hookSpecificOutput": {"hookEventName": self._name, "additionalContext": text}})


def _safe(name: str) -> str:
    """Fit for a file's name."""
    return re.sub(r"[^\w-]", "_", name[:100], flags=re.ASCII)
