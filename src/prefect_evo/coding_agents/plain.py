"""Working with a model that has no tools: the files that it is shown, and the edit format of its reply."""

import contextlib
import itertools
import re
from collections.abc import Collection, Iterable, Iterator

from prefect_evo.coding_agents.file_tools import FileTools, Refused
from prefect_evo.errors import Failure
from prefect_evo.leaks.find import scrubbed
from prefect_evo.outcome import Outcome
from prefect_evo.repo.git import Repo, fields
from prefect_evo.scope import Scope
from prefect_evo.text import listing

ROOM = 20_000
"""How many characters of files one prompt shows."""

_FENCE = re.compile(r"^(?P<fence>`{3,})[^\n`]*\n(?P<body>.*?)^(?P=fence)[ \t]*$", re.MULTILINE | re.DOTALL)
_PROSE = (".md", ".rst", ".txt")
_SWAP = re.compile(r"^<{7}[^\n]*\n(.*?)^={7}[ \t]*\n(.*?)^>{7}", re.MULTILINE | re.DOTALL)


def by_interest(paths: Iterable[str], hints: str) -> list[str]:
    """First those that the hints name, in that order, then code before prose."""
    return sorted(
        paths,
        key=lambda path: (hints.find(path) % (len(hints) + 1), path.endswith(_PROSE) or "." not in path[1:]),
    )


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
    """The line above each fenced block, and its text. A fence with a language inside one is part of it."""
    heading, body, depth, outer = "", list[str](), 0, ""
    for line in reply.split("\n"):
        fence = re.fullmatch(r"(`{3,})([^`]*)", line)
        if not depth:
            if fence:
                body, depth, outer = [], 1, fence[1]
            heading = heading if fence else line.strip() or heading
            continue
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
    return path.lower().endswith(_PROSE) or (path in known and "\n```" in file_tools.text(path))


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
    texts = {path: scrubbed(data).decode(errors="replace") for path, data in contents if b"\0" not in data}
    shown = [f"==> {path} <==\n{text}" for path, text in texts.items()]
    return "\n".join([*shown, *([f"Too long to show: {listing(left_out, 30)}"] if left_out else [])])
