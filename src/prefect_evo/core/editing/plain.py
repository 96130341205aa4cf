"""The edit format for models without tool calls: a path, then a fence with the new text or with swaps."""

import contextlib
import re
from collections.abc import Collection, Iterable

from prefect_evo.core.editing.desk import Desk, Refused
from prefect_evo.core.errors import Failure
from prefect_evo.core.scope.rules import Scope

ROOM = 20_000
"""How many characters of files one prompt shows."""

_FENCE = re.compile(r"^(?P<fence>`{3,})[^\n`]*\n(?P<body>.*?)^(?P=fence)[ \t]*$", re.MULTILINE | re.DOTALL)
_SWAP = re.compile(r"^<{7}[^\n]*\n(.*?)^={7}[ \t]*\n(.*?)^>{7}", re.MULTILINE | re.DOTALL)


def by_interest(paths: Iterable[str], hints: str) -> list[str]:
    """First those that the hints name, then code before prose."""
    prose = (".md", ".rst", ".txt")
    return sorted(paths, key=lambda path: (path not in hints, path.endswith(prose) or "." not in path[1:]))


def files_to_show(desk: Desk, scope: Scope, hints: str) -> dict[str, str]:
    """The editable files that fit."""
    paths = by_interest((path for path in desk.paths() if not scope.refusal(path)), hints)
    shown, room = {}, ROOM
    for path in paths[:200]:
        with contextlib.suppress(Refused):
            if len(text := desk.text(path)) <= room:
                shown[path], room = text.removesuffix("\n"), room - len(text)
    return shown


def apply_reply(desk: Desk, reply: str, shown: Collection[str]) -> bool:
    """Make the edits in a reply, and say whether it held any. Raises a `Failure` if one cannot be made."""
    reply, known = reply.replace("\r\n", "\n"), set(desk.paths())
    edits, start = [], 0
    for block in _FENCE.finditer(reply):
        heading = reply[start : block.start()].strip().rpartition("\n")[2]
        words = [word.rstrip(".") for word in re.findall(r"[\w./-]+", heading)]
        bare = heading.strip("#*`: ")
        named = [word for word in (*words, bare) if word in known] or re.findall(r"^[\w/-]+\.\w+$", bare)
        edits.append((named[-1] if named else None, block["body"]))
        start = block.end()
    if edits and len(shown) == 1 and not any(path for path, _ in edits):
        edits = [(next(iter(shown)), edits[0][1])]  # Later fences tend to be examples of use.
    try:
        for path, body in edits:
            if path and (swaps := _SWAP.findall(body)):
                for old, new in swaps:
                    desk.edit_file(path, old, new)
            elif path:
                desk.write_file(path, body)
    except (Refused, OSError, ValueError) as problem:
        raise Failure(f"the model's edit could not be made: {problem}") from None
    return any(path for path, _ in edits)


def idea_in(reply: str) -> str:
    """The first line of a reply that is not code."""
    return next((line.strip() for line in _FENCE.sub("", reply).splitlines() if " " in line.strip()), "")
