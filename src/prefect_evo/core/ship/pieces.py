"""A change, cut into pieces that can be left out one by one."""

import difflib
import itertools
from collections.abc import Collection
from dataclasses import dataclass

from prefect_evo.core.git import ABSENT, Change, Repo

_LARGEST_TO_CUT = 500_000


@dataclass(frozen=True)
class Piece:
    path: str
    old: tuple[int, int] | None = None
    new: tuple[int, int] | None = None
    """Ranges of lines. Without them it is the whole file's change."""

    def __str__(self) -> str:
        return f"{self.path}:{self.old[0] + 1}" if self.old else self.path


class Pieces:
    def __init__(self, repo: Repo, base: str, tree: str) -> None:
        self._repo, self._tree = repo, tree
        self._changes = {change.path: change for change in repo.changes(base, tree)}
        blobs = repo.read(blob for one in self._changes.values() for blob in (one.old_blob, one.new_blob))
        self._lines = {
            path: (old.splitlines(keepends=True), new.splitlines(keepends=True))
            for path, old, new in zip(self._changes, blobs[::2], blobs[1::2], strict=True)
            if b"\0" not in old + new and len(old + new) < _LARGEST_TO_CUT
        }
        self.by_file = {path: self._cut(change) for path, change in self._changes.items()}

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

    def _cut(self, change: Change) -> list[Piece]:
        if change.old_mode != change.new_mode or change.path not in self._lines:
            return [Piece(change.path)]
        edits = difflib.SequenceMatcher(None, *self._lines[change.path]).get_opcodes()
        changed = itertools.filterfalse(lambda edit: edit[0] == "equal", edits)
        return [Piece(change.path, (a, b), (c, d)) for _, a, b, c, d in changed]
