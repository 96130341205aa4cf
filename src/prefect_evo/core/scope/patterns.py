"""Path patterns as users write them."""

import re
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Match as .gitignore does, except that a plain path means that file or folder from the root."""
    patterns = list(patterns)
    literal = set(patterns)
    spec = GitIgnoreSpec.from_lines(pattern for pattern in patterns if re.search(r"[*?\[]", pattern))
    return lambda path: "." in literal or within(path, literal) or spec.match_file(path)


def gitignore_matcher(lines: str) -> Callable[[str], bool]:
    """Match built-in patterns in any letter case, since some file systems ignore it."""
    spec = GitIgnoreSpec.from_lines(lines.lower().split())
    return lambda path: spec.match_file(path.lower())


def within(path: str, roots: set[str]) -> bool:
    """Whether a path is one of `roots` or lies under one."""
    path = path.rstrip("/")
    while path and path not in roots:
        path = path.rpartition("/")[0]
    return bool(path)


def folder_of(path: str) -> str:
    return str(PurePosixPath(path).parent)
