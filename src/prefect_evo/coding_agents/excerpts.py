"""The code that a prompt shows: first what its profile and its benchmark point at."""

import re
from collections.abc import Iterable, Mapping

from prefect_evo.imports import ImportGraph
from prefect_evo.leaks.find import scrubbed
from prefect_evo.paths import is_peripheral, is_source, is_test
from prefect_evo.repo.git import Repo, fields
from prefect_evo.text import listing

ROOM = 20_000
"""How many characters of files one prompt shows."""
PROSE = (".md", ".rst", ".txt")
_LEAST_PART, _MOST_PARTS = 1500, 3
_ABOVE_A_LINE = 5


def named_first(paths: Iterable[str], hints: str) -> list[str]:
    """First those that the hints name, in that order, then the library's code, other code, and the rest."""
    places = _places(hints)
    return sorted(paths, key=lambda path: (places.get(path, len(hints)), _standing(path)))


def by_interest(repo: Repo, commit: str, paths: Iterable[str], hints: str) -> list[str]:
    """The same, where the nearer a file is to a named one by imports, the earlier it comes."""
    graph, places = ImportGraph.of(repo, commit), _places(hints)
    distances = graph.imported_by(path for path in graph.files if path in places)
    words = set(re.findall(r"[a-z]{4}", " ".join(word[:4] for word in re.findall("[a-z]+", hints.lower()))))

    def rank(path: str) -> tuple[object, ...]:
        is_like_a_hint = path.rpartition("/")[2].lower()[:4] in words
        nearness = distances.get(path, len(distances))
        return (
            places.get(path, len(hints)),
            _standing(path),
            nearness,
            not is_like_a_hint,
            -graph.popularity(path),
        )

    return sorted(paths, key=rank)


def excerpts(repo: Repo, commit: str, paths: Iterable[str], hints: str, room: int = ROOM) -> str:
    """As many text files as fit, and the names of the rest. Of a long source that matters, a part."""
    entries = (entry.partition("\t") for entry in fields(repo.git("ls-tree", "-rlz", "--full-tree", commit)))
    sizes = {path: int(last) for about, _, path in entries if (last := about.split()[-1]).isdigit()}
    shares, left_out, parts = dict[str, int](), [], 0
    for path in by_interest(repo, commit, (path for path in paths if path in sizes), hints):
        share = sizes[path]
        if share + len(path) + 10 > room:
            if not is_source(path) or room < 2 * _LEAST_PART or parts == _MOST_PARTS:
                left_out.append(path)
                continue
            share, parts = room // 2, parts + 1
        shares[path] = share
        room -= share + len(path) + 10
    contents = zip(shares, repo.read(f"{commit}:{path}" for path in shares), strict=True)
    texts = {path: scrubbed(data).decode(errors="replace") for path, data in contents if b"\0" not in data}
    shown = [
        f"==> {path} <==\n{text}" if shares[path] == sizes[path] else _part(path, text, shares[path], hints)
        for path, text in texts.items()
    ]
    return "\n".join([*shown, *([f"Too long to show: {listing(left_out, 30)}"] if left_out else [])])


def _part(path: str, text: str, room: int, hints: str) -> str:
    """The lines from the first that the hints name, or else from the start."""
    lines = text.splitlines(keepends=True)
    named = re.search(rf"{re.escape(path)}:(\d+)", hints)
    first = max(min(int(named[1]), len(lines)) - _ABOVE_A_LINE, 1) if named else 1
    part = "".join(lines[first - 1 :])[: room - 40].rpartition("\n")[0]
    last = first + part.count("\n")
    return f"==> {path}, lines {first} to {last} of {len(lines)} <==\n{part}\n"


def _places(hints: str) -> Mapping[str, int]:
    """Where each word that may be a path first stands."""
    words = reversed(list(re.finditer(r"[\w@./+-]+", hints)))
    return {word[0].removeprefix("./").rstrip("."): word.start() for word in words}


def _standing(path: str) -> int:
    if is_source(path):
        return 1 if is_peripheral(path) or is_test(path) else 0
    return 3 if path.endswith(PROSE) or "." not in path[1:] else 2
