"""Keys that nobody told us of, found by Kingfisher. It runs in this process, and never uses the network."""

import re
import threading
from functools import cache
from typing import TYPE_CHECKING

from prefect_evo.hooks.secrets import register
from prefect_evo.repo.project import cache_dir

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

LARGEST_SCANNED = 8 * 1024 * 1024
_RUN = re.compile(rb"[\w+-]{20,}")
_LIKE_A_KEY = re.compile(rb"[A-Z]\d|\d[A-Z]|[_-][a-z\d]{32}|[_-](?=[a-z]*[A-Z])[A-Za-z]{20}|^A[KS]IA")
_NO_SECRET = re.compile(r"-id\b|-pub(lic)?-|-(address|host|domain|name|username)$|(?<!webhook)-url$")
"""The rules for what is public."""
_FIXTURES = ("private-key", "jwt", "jwt-base64")
"""Tests make these up for themselves."""
_OF_A_TEST = re.compile(r"test|spec\b|fixture", re.IGNORECASE)

_loading = threading.Lock()


def keys_in(content: bytes, before: bytes = b"", path: str = "") -> dict[str, str]:
    """Each key in a file, with its kind. From here on it is masked like a known secret.

    Loading the rules takes a moment, so only a new word that could be a key leads to a scan.
    """
    if len(content) > LARGEST_SCANNED:
        return {}
    new = {*_RUN.findall(content)}.difference(_RUN.findall(before))
    if not any(_LIKE_A_KEY.search(run) for run in new):
        return {}
    with _loading:
        scanner = _scanner()
    keys = {}
    for found in scanner.scan(content):
        kind = re.sub(r"^\w+\.(secrets/)?|\.\d+$", "", found.rule_id)
        is_secret = (found.visible or "secret" in kind) and not _NO_SECRET.search(kind)
        if not is_secret or (kind in _FIXTURES and _OF_A_TEST.search(path)):
            continue
        for line in re.split(r"\s+|\\n", found.secret):
            is_placeholder = kind.startswith("generic") and not _LIKE_A_KEY.search(line.encode())
            if len(line) >= 16 and not is_placeholder:
                register(line)
                keys[line] = kind
    return keys


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    return Scanner(Rules(cache_dir=cache_dir() / "scanner"))
