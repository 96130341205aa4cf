"""Taking out the `pevo-tune:` comments that agents wrote for the tuner."""

import re

from prefect_evo.repo.git import ABSENT, Repo, both_sides

_MARK = rb"pevo[-_]tune\s*:"
_COMMENTS = re.compile(
    rb"[ \t]*(?:/\*|<!--|\(\*|\{#)\s*" + _MARK + rb".*?(?:\*/|-->|\*\)|#\})"
    rb"|[ \t]*(?:#|//|--|;|%|!)+[ \t]*" + _MARK + rb"[^\r\n]*"
    rb"|[ \t,;]+" + _MARK + rb"[^\r\n]*?(?=[ \t]*(?:\*/|-->|\r?$))",
    re.IGNORECASE | re.MULTILINE,
)


def without_marks(repo: Repo, onto: str, tree: str) -> str:
    """The tree with only the marks that the user's own files have."""
    changes = [one for one in repo.changes(onto, tree) if one.new_mode != ABSENT]
    entries = {}
    for change, (old, new) in zip(changes, both_sides(repo, changes), strict=True):
        if (plain := _unmarked(old, new)) != new:
            entries[change.path] = change.new_mode, repo.blob(plain)
    return repo.with_entries(tree, entries) if entries else tree


def _unmarked(old: bytes, new: bytes) -> bytes:
    return _COMMENTS.sub(lambda comment: comment[0] if comment[0].strip() in old else b"", new)
