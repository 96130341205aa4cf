"""Installed by pevo. `pevo update` rewrites this file, and `pevo uninstall` removes it."""

import json
import os
import subprocess
from typing import Any

HOOK = ["pevo", "hook", "HOST"]


def tell(name: str, session: str, **more: Any) -> str:
    """Report an event, and return what the model should be told. A `deaf` event leaves the mail for later."""
    event = {"hook_event_name": name, "session_id": session, "cwd": os.environ.get("TERMINAL_CWD"), **more}
    try:
        done = subprocess.run(
            HOOK, input=json.dumps(event, default=str), capture_output=True, text=True, timeout=10
        )
        answer = json.loads(done.stdout or "{}")
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return ""
    return str(answer.get("hookSpecificOutput", {}).get("additionalContext", ""))


def _prompted(session_id: str = "", user_message: Any = "", **_: Any) -> dict[str, str] | None:
    inbox = tell("UserPromptSubmit", session_id, prompt=user_message)
    return {"context": inbox} if inbox else None


def _tool_used(
    session_id: str = "", tool_name: str = "", args: Any = None, result: Any = "", **_: Any
) -> str | None:
    inbox = tell(
        "PostToolUse", session_id, tool_name=tool_name, tool_input=args, deaf=not isinstance(result, str)
    )
    if not inbox:
        return None
    try:  # Hermes reads its own results, so they must stay JSON.
        return json.dumps({**json.loads(result), "pevo": inbox})
    except (ValueError, TypeError):
        return f"{result}\n\n{inbox}"


def _stopped(session_id: str = "", assistant_response: Any = "", **_: Any) -> None:
    tell("Stop", session_id, last_assistant_message=assistant_response, deaf=True)


def register(context: Any) -> None:
    context.register_hook(
        "on_session_start", lambda session_id="", **_: tell("SessionStart", session_id, deaf=True)
    )
    context.register_hook("pre_llm_call", _prompted)
    context.register_hook("transform_tool_result", _tool_used)
    context.register_hook("post_llm_call", _stopped)
    context.register_hook("on_session_finalize", lambda session_id="", **_: tell("SessionEnd", session_id))
