"""`pevo ship --trim`: leaving out the files and lines that no check needs."""

import difflib
import itertools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from prefect_evo.paths import is_test
from prefect_evo.repo.git import ABSENT, Change, Repo, both_sides
from prefect_evo.text import listing

MOST_TRIALS = 40
_LARGEST_TO_CUT, _MOST_PAIRINGS = 500_000, 25
Lines = tuple[int, int]


@dataclass(frozen=True)
class Piece:
    path: str
    old: Lines | None = None
    new: Lines | None = None
    """Without them it is the whole file's change."""

    def __str__(self) -> str:
        return f"{self.path}:{self.old[0] + 1}" if self.old else self.path


class Hunks:
    def __init__(self, repo: Repo, base: str, tree: str) -> None:
        self._repo, self._tree = repo, tree
        self._changes = {change.path: change for change in repo.changes(base, tree)}
        sides = both_sides(repo, self._changes.values())
        self._lines = {
            path: (old.splitlines(keepends=True), new.splitlines(keepends=True))
            for path, (old, new) in zip(self._changes, sides, strict=True)
            if b"\0" not in old + new and len(old + new) < _LARGEST_TO_CUT
        }
        self.hunks = {path: self._cut(change) for path, change in self._changes.items()}
        self.by_file = {path: [*itertools.chain(*hunks)] for path, hunks in self.hunks.items()}

    def is_new(self, path: str) -> bool:
        return self._changes[path].old_mode == ABSENT

    def without(self, dropped: Collection[Piece]) -> str:
        entries = {}
        for path in {piece.path for piece in dropped}:
            change, gone = self._changes[path], [one for one in self.by_file[path] if one in dropped]
            if gone == self.by_file[path]:
                entries[path] = change.old_mode, change.old_blob
                continue
            old, lines = self._lines[path][0], list(self._lines[path][1])
            for piece in reversed(gone):
                assert piece.old and piece.new
                lines[slice(*piece.new)] = old[slice(*piece.old)]
            entries[path] = change.new_mode, self._repo.blob(b"".join(lines))
        return self._repo.with_entries(self._tree, entries)

    def _cut(self, change: Change) -> list[list[Piece]]:
        if change.old_mode != change.new_mode or change.path not in self._lines:
            return [[Piece(change.path)]]
        old, new = self._lines[change.path]
        edits = difflib.SequenceMatcher(None, old, new).get_opcodes()
        return [
            [Piece(change.path, *ranges) for ranges in _parts(old, new, range(a, b), range(c, d))]
            for kind, a, b, c, d in edits
            if kind != "equal"
        ]


def _parts(old: list[bytes], new: list[bytes], gone: range, come: range) -> Iterator[tuple[Lines, Lines]]:
    """Cut a hunk into parts.

    In a short hunk, a line that was only altered is apart from what lies above and below it.
    """
    if 0 < len(gone) * len(come) <= _MOST_PAIRINGS:
        likeness, at, to = max(
            (difflib.SequenceMatcher(None, old[at], new[to]).ratio(), at, to) for at in gone for to in come
        )
        if likeness > 0.5:
            yield from _parts(old, new, range(gone.start, at), range(come.start, to))
            yield (at, at + 1), (to, to + 1)
            yield from _parts(old, new, range(at + 1, gone.stop), range(to + 1, come.stop))
            return
    if gone or come:
        yield (gone.start, gone.stop), (come.start, come.stop)


def needless_pieces(pieces: Hunks, does_as_well: Callable[[str, str], bool]) -> tuple[list[Piece], bool]:
    """Those that can go, and whether the trials ran out.

    Whole files are tried first, then hunks, then their parts, and again while that frees more.
    `does_as_well` takes a tree and what it lacks. Tests that the win added stay.
    """
    total, dropped, tried = sum(map(len, pieces.by_file.values())), list[Piece](), set[frozenset[Piece]]()
    paths = [path for path in pieces.by_file if not (pieces.is_new(path) and is_test(path))]
    hunks = [hunk for path in paths for hunk in reversed(pieces.hunks[path])]
    groups = [*(pieces.by_file[path] for path in paths), *hunks, *([one] for hunk in hunks for one in hunk)]
    before, exhausted = None, False
    while before != len(dropped) and not exhausted:
        before = len(dropped)
        for group in groups:
            more = [piece for piece in group if piece not in dropped]
            lacking = frozenset([*dropped, *more])
            if not more or lacking in tried or len(lacking) == total:
                continue
            if exhausted := len(tried) == MOST_TRIALS:
                break
            tried.add(lacking)
            if does_as_well(pieces.without(lacking), listing(map(str, more), 3)):
                dropped += more
    return dropped, exhausted
