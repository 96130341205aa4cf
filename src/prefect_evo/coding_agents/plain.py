"""Working with a model that has no tools: the files that it is shown, and the edit format of its reply."""

import contextlib
import itertools
import re
from collections.abc import Collection, Iterator

from prefect_evo.coding_agents.excerpts import PROSE, ROOM, named_first
from prefect_evo.coding_agents.file_tools import FileTools, Refused
from prefect_evo.errors import Failure
from prefect_evo.outcome import Outcome
from prefect_evo.scope import Scope

_FENCE = re.compile(r"^[ \t]*(`{3,})[^\n`]*\n.*?^[ \t]*\1[ \t]*$", re.MULTILINE | re.DOTALL)
_SWAP = re.compile(r"^<{7}[^\n]*\n(.*?)^={7}[ \t]*\n(.*?)^>{7}", re.MULTILINE | re.DOTALL)


def files_to_show(file_tools: FileTools, scope: Scope, hints: str) -> dict[str, str]:
    """The editable files that fit."""
    paths = named_first((path for path in file_tools.paths() if not scope.refusal(path)), hints)
    shown, room = {}, ROOM
    for path in paths[:200]:
        with contextlib.suppress(Refused):
            if len(text := file_tools.text(path)) <= room:
                shown[path], room = text.removesuffix("\n"), room - len(text)
    return shown


def apply_reply(file_tools: FileTools, reply: str, shown: Collection[str]) -> bool:
    """Make the edits in a reply, and say whether it held any. Raises a `Failure` if one cannot be made."""
    reply, known = reply.replace("\r\n", "\n"), set(file_tools.paths())
    edits = []
    for heading, body in _blocks(reply):
        words = [word.rstrip(".") for word in re.findall(r"[\w./-]+", heading)]
        bare = heading.strip("#*`: ")
        named = [word for word in (*words, bare) if word in known] or re.findall(r"^[\w/-]+\.\w+$", bare)
        edits.append((named[-1] if named else None, body))
    if edits and len(shown) == 1 and not any(path for path, _ in edits):
        edits[0] = (next(iter(shown)), edits[0][1])  # Later fences tend to be examples of use.
    try:
        for (path, _), (following, _) in itertools.pairwise(edits):
            # A bare fence inside a file reads as that file's end, and the next as the start of an example.
            if path and not following and _may_hold_fences(file_tools, path, known):
                raise Refused(f"it is unclear where {path} ends. Put four backticks around it")
        for path, body in edits:
            if path and (swaps := _SWAP.findall(body)):
                for old, new in swaps:
                    file_tools.edit_file(path, old, new)
            elif path:
                file_tools.write_file(path, body)
    except (Refused, OSError, ValueError) as problem:
        raise Failure(Outcome.BAD_EDIT, f"the model's edit could not be made: {problem}") from None
    return any(path for path, _ in edits)


def _blocks(reply: str) -> Iterator[tuple[str, str]]:
    """The line above each fenced block, and its text. A fence with a language inside one is part of it.

    A fence may be indented, as under an item of a list. Its lines then lose as much.
    """
    heading, body, depth, outer, indent = "", list[str](), 0, "", ""
    for line in reply.split("\n"):
        if not depth:
            if opening := re.fullmatch(r"([ \t]*(?:[-*] +|\d+\. +)?)(`{3,})[^`]*", line):
                body, depth, outer, indent = [], 1, opening[2], re.sub(r"\S", " ", opening[1])
            else:
                heading = line.strip() or heading
            continue
        line = line.removeprefix(indent) if line.strip() else line[len(indent) :]
        fence = re.fullmatch(r"(`{3,})([^`]*)", line)
        if fence and fence[1] == outer:
            depth += 1 if fence[2].strip() else -1
        if depth:
            body.append(f"{line}\n")
        else:
            yield heading, "".join(body)
            heading = ""
    if depth:
        raise Failure(Outcome.BAD_EDIT, "the model's reply ends inside a code fence")


def _may_hold_fences(file_tools: FileTools, path: str, known: Collection[str]) -> bool:
    return path.lower().endswith(PROSE) or (path in known and "\n```" in file_tools.text(path))


def idea_in(reply: str) -> str:
    """The first line of a reply that is not code."""
    return next((line.strip() for line in _FENCE.sub("", reply).splitlines() if " " in line.strip()), "")
