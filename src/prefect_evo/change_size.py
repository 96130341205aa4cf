"""The size of a change: how much a maintainer has to read, tests and changelog entries apart."""

import functools
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from prefect_evo.conventions.guides import is_changelog
from prefect_evo.paths import is_source, is_test
from prefect_evo.repo.git import Repo, both_sides
from prefect_evo.tokens import differ_only_in_comments, tokens_of

_BINARY_LINES, _BINARY_CODE = 50, 250
"""What a file counts for that has no lines or tokens to count."""
_LARGEST_SOURCE = 2_000_000
_FEWEST_LINES, _ENOUGH_LINES, _ENOUGH_CODE = 2, 10, 50
_ENTRY = re.compile(
    rb"[0-9a-f]+ (?P<tree>[0-9a-f]+)\n"
    rb"|(?P<added>\d+|-)\t(?P<deleted>\d+|-)\t(?:\0(?P<old>[^\0]+)\0)?(?P<path>[^\0]+)\0"
)


class Lines(NamedTuple):
    added: int = 0
    deleted: int = 0


@dataclass(frozen=True)
class ChangeSize:
    added: int = 0
    deleted: int = 0
    code: int = 0
    """The same in tokens, which comments, docstrings, blank lines and line breaks do not move."""

    @property
    def lines(self) -> int:
        return self.added + self.deleted

    @property
    def weight(self) -> int:
        """Its lines, where each by which the code shrinks takes one off and adds none."""
        return max(0, self.lines - 2 * max(0, self.deleted - self.added))

    def is_clearly_under(self, other: "ChangeSize") -> bool:
        """By a tenth or by ten lines, and in its code too."""
        fewer_lines, less_code = other.lines - self.lines, other.code - self.code
        if fewer_lines < max(_FEWEST_LINES, min(other.lines / 10, _ENOUGH_LINES)):
            return False
        return less_code >= max(1, min(other.code / 10, _ENOUGH_CODE))


@functools.lru_cache(maxsize=256)
def size_of(repo: Repo, old: str, new: str) -> ChangeSize:
    """The change between two commits or trees, which are given by their ids."""
    return ChangeSize(*_lines(repo, old, new), code=_changed_code(repo, old, new))


def changed_lines(repo: Repo, old: str, new: str) -> int:
    """The lines that are added and deleted between two commits or trees."""
    return sum(_lines(repo, old, new))


def changes_only_comments(repo: Repo, old: str, new: str) -> bool:
    """Whether two commits or trees have the same code. Their tests and changelog entries may differ."""
    changes = [one for one in repo.changes(old, new) if _counts(one.path)]
    if not all(is_source(one.path) and one.old_mode == one.new_mode for one in changes):
        return False
    sides = zip(changes, both_sides(repo, changes), strict=True)
    return all(differ_only_in_comments(one.path, *both) for one, both in sides)


def lines_from(repo: Repo, old: str, trees: Iterable[str]) -> dict[str, Lines]:
    """The change from one tree to each of many, with one call of git. A tree that is gone is left out."""
    pairs = "".join(f"{old} {tree}\n" for tree in dict.fromkeys(trees))
    output = repo.git("diff-tree", "--stdin", "-r", "-z", "-M", "--numstat", stdin=pairs.encode())
    found: dict[str, Lines] = {}
    counts = functools.cache(_counts)
    for entry in _ENTRY.finditer(output):
        if entry["tree"]:
            tree = entry["tree"].decode()
            found[tree] = Lines()
        elif any(counts(os.fsdecode(path)) for path in entry.group("old", "path") if path):
            ours, so_far = _lines_in(entry), found[tree]
            found[tree] = Lines(so_far.added + ours.added, so_far.deleted + ours.deleted)
    return found


def _lines(repo: Repo, old: str, new: str) -> Lines:
    tree = repo.tree_of(new)
    return lines_from(repo, repo.tree_of(old), [tree])[tree]


def _changed_code(repo: Repo, old: str, new: str) -> int:
    """How many pairs of neighbouring tokens only one side has. Code that is merely moved counts little."""
    changes = [one for one in repo.changes(old, new) if _counts(one.path)]
    balance, opaque = Counter[tuple[bytes, bytes]](), 0
    for change, (before, after) in zip(changes, both_sides(repo, changes), strict=True):
        if any(len(side) > _LARGEST_SOURCE or b"\0" in side for side in (before, after)):
            opaque += _BINARY_CODE
            continue
        balance.update(itertools.pairwise(tokens_of(change.path, after)))
        balance.subtract(itertools.pairwise(tokens_of(change.path, before)))
    return opaque + sum(map(abs, balance.values()))


def _lines_in(entry: re.Match[bytes]) -> Lines:
    if entry["added"] == b"-":
        return Lines(_BINARY_LINES)
    lines = Lines(int(entry["added"]), int(entry["deleted"]))
    return lines if any(lines) else Lines(1)  # A new name or mode is a line to read too.


def _counts(path: str) -> bool:
    return not (is_test(path) or is_changelog(path))
