"""The hook: note the conversation, buffer the event, and pass on any messages."""

from __future__ import annotations

import json
import os
import re
import signal
import sys

from . import buffer, inbox
from .conversations import Conversation
from .dispatch import start_background, start_sender
from .locations import Place, locate, read, write
from .protocols import Report
from .repos import registered

SECONDS = 3
"""After this it gives up, as when a host leaves stdin open."""
LONGEST_TEXT = 2000
WORD, HEARD = "word", "heard"
"""The files in the folder of `pevo doctor`'s probe. The second gets the event's id."""
NO_ROOM = "no room"
_READING_TOOLS = {"read", "grep", "glob", "ls", "find", "list", "read_file", "search_files"}
_HINT = (
    "[pevo] If you are waiting for an experiment or a run, use `pevo wait` instead of polling with sleep. "
    "It returns as soon as there is a verdict."
)


def main(host: str) -> None:
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.alarm(SECONDS)
    report = Report(host, json.loads(sys.stdin.buffer.read()))
    if probe := os.environ.get("PEVO_PROBE"):
        return _answer_probe(probe, report)
    place = locate(report.folder) if report.kind else None
    if not (place and place.has_study):
        return None
    conversation = Conversation(place, report.conversation)
    # Whatever the loop starts has this variable. Such agents get other events, which trigger nothing.
    ours = "PEVO_WORKTREE" in os.environ or place.workspace.startswith(("edit-", "measure-"))
    if ours:
        boxes = [f"{place.study}.{os.environ.get('PEVO_EXPERIMENT')}"]
    else:
        conversation.heard(report.host, ended=report.kind == "ended")
        _note_visits(place, conversation, report)
        boxes = [inbox.EVERYONE, *conversation.workspaces]
    try:
        if allowed := registered().get(place.root):
            _emit(place, conversation, report, ours=ours, share_text=allowed["share_text"])
    finally:
        if not report.deaf:
            _answer(place, conversation, report, boxes, hint=not ours)


def _note_visits(place: Place, conversation: Conversation, report: Report) -> None:
    found = [(place.study, place.workspace)] if place.workspace else []
    if "/hand-" in report.tool_input and report.tool.lower() not in _READING_TOOLS:
        found += re.findall(r"/([a-z0-9_-]{1,64})/(hand-\d+)/tree", report.tool_input)
    for study, workspace in set(found):
        if os.path.exists(place.pointer(study, workspace)):
            conversation.visit(f"{study}.{workspace}")


def _emit(place: Place, conversation: Conversation, report: Report, *, ours: bool, share_text: bool) -> None:
    resource = {"prefect.resource.id": f"pevo.conversation.{conversation.key}", "pevo.host": report.host}
    about: dict[str, object] = {"repo": place.root, "host": report.host, "conversation": conversation.key}
    payload = {**about, "tool": report.tool} if report.tool else dict(about)
    if share_text and (text := report.text or report.tool_input):
        from .secret_files import learn_linked
        from .secrets import mask

        learn_linked(place.root)
        payload["text"] = text = mask(text)[:LONGEST_TEXT]
        if report.kind == "stopped" and not ours:
            conversation.said(text)
    name = f"pevo.{'agent' if ours else 'host'}.{report.kind}"
    buffer.append(name, resource, payload, frequent=report.kind == "tool-used")
    if ours:
        return
    if report.kind in ("stopped", "ended") and (workspaces := conversation.workspaces):
        start_background("report-edits", json.dumps([resource, about, workspaces]))
    else:
        start_sender()


def _answer(
    place: Place, conversation: Conversation, report: Report, boxes: list[str], *, hint: bool
) -> None:
    # Only a directive keeps a host going. A verdict would lead to an edit, a stop and another verdict.
    texts = inbox.collect(place, boxes, conversation.key, inbox.DIRECTIVE if report.kind == "stopped" else "")
    if hint and _polls(report.tool_input) and conversation.first_time("hinted"):
        texts.append(_HINT)
    if texts:
        print(report.answer("\n\n".join(texts)), flush=True)


def _polls(tool_input: str) -> bool:
    """A long sleep, or one in a loop or beside a pevo command."""
    if "sleep " not in tool_input or '"command"' not in tool_input:
        return False
    return bool(re.search(r"sleep (\d\d|\d[mh])|\b(while|until|pevo)\b", tool_input))


def _answer_probe(folder: str, report: Report) -> None:
    """The hook's part in `pevo doctor`: it sends a real event, and hands the model a word from a file."""
    if report.kind in ("started", "prompted") and not report.deaf:
        resource = {"prefect.resource.id": "pevo.doctor"}
        event = buffer.append("pevo.doctor.probe", resource, {"host": report.host})
        write(f"{folder}/{HEARD}", event or NO_ROOM)
        print(report.answer(f"[pevo] The probe's word is {read(f'{folder}/{WORD}')}"), flush=True)
