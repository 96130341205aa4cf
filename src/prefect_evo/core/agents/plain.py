"""Working with a model that has no tools: the files that it is shown, and the edit format of its reply."""

import contextlib
import re
from collections.abc import Collection, Iterable

from prefect_evo.core.agents.file_tools import FileTools, Refused
from prefect_evo.core.errors import Failure
from prefect_evo.core.git import Repo, fields
from prefect_evo.core.outcome import Outcome
from prefect_evo.core.scope import Scope
from prefect_evo.core.text import listing

ROOM = 20_000
"""How many characters of files one prompt shows."""

_FENCE = re.compile(r"^(?P<fence>`{3,})[^\n`]*\n(?P<body>.*?)^(?P=fence)[ \t]*$", re.MULTILINE | re.DOTALL)
_SWAP = re.compile(r"^<{7}[^\n]*\n(.*?)^={7}[ \t]*\n(.*?)^>{7}", re.MULTILINE | re.DOTALL)


def by_interest(paths: Iterable[str], hints: str) -> list[str]:
    """First those that the hints name, then code before prose."""
    prose = (".md", ".rst", ".txt")
    return sorted(paths, key=lambda path: (path not in hints, path.endswith(prose) or "." not in path[1:]))


def files_to_show(file_tools: FileTools, scope: Scope, hints: str) -> dict[str, str]:
    """The editable files that fit."""
    paths = by_interest((path for path in file_tools.paths() if not scope.refusal(path)), hints)
    shown, room = {}, ROOM
    for path in paths[:200]:
        with contextlib.suppress(Refused):
            if len(text := file_tools.text(path)) <= room:
                shown[path], room = text.removesuffix("\n"), room - len(text)
    return shown


def apply_reply(file_tools: FileTools, reply: str, shown: Collection[str]) -> bool:
    """Make the edits in a reply, and say whether it held any. Raises a `Failure` if one cannot be made."""
    reply, known = reply.replace("\r\n", "\n"), set(file_tools.paths())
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
                    file_tools.edit_file(path, old, new)
            elif path:
                file_tools.write_file(path, body)
    except (Refused, OSError, ValueError) as problem:
        raise Failure(Outcome.BAD_EDIT, f"the model's edit could not be made: {problem}") from None
    return any(path for path, _ in edits)


def idea_in(reply: str) -> str:
    """The first line of a reply that is not code."""
    return next((line.strip() for line in _FENCE.sub("", reply).splitlines() if " " in line.strip()), "")


def excerpts(repo: Repo, commit: str, paths: Iterable[str], hints: str, room: int = ROOM) -> str:
    """As many whole text files as fit, and the names of the rest."""
    entries = (entry.partition("\t") for entry in fields(repo.git("ls-tree", "-rlz", "--full-tree", commit)))
    sizes = {path: int(last) for about, _, path in entries if (last := about.split()[-1]).isdigit()}
    chosen, left_out = [], []
    for path in by_interest((path for path in paths if path in sizes), hints):
        if (size := sizes[path] + len(path) + 10) <= room:
            chosen.append(path)
            room -= size
        else:
            left_out.append(path)
    contents = zip(chosen, repo.read(f"{commit}:{path}" for path in chosen), strict=True)
    shown = [
        f"==> {path} <==\n{data.decode(errors='replace')}" for path, data in contents if b"\0" not in data
    ]
    return "\n".join([*shown, *([f"Too long to show: {listing(left_out, 30)}"] if left_out else [])])
