"""The secrets in a file, and the same file without them."""

import mmap
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from prefect_evo.hooks.secrets import MASK, known_secrets, mask, secret_values, spellings
from prefect_evo.leaks.scanner import LARGEST_SCANNED, keys_in
from prefect_evo.text import listing

_WRAPPED = re.compile(rb"[\w+/-]{60}\r?\n")


@dataclass(frozen=True, repr=False)
class Leak:
    path: str
    secret: str
    title: str
    """What to call it, without giving it away."""

    def __str__(self) -> str:
        return f"{mask(self.path)} holds {self.title}"


class Finder:
    """Looks for the secrets that are known now and, if it may `scan`, for others."""

    def __init__(self, *, scan: bool = True) -> None:
        self._known, self._scan = known_secrets(), scan

    def added(self, path: str, content: bytes, before: bytes | None = None) -> list[Leak]:
        """The secrets that a file has gained. A new one has no `before`, and its name counts too."""
        if before is None:
            content, before = os.fsencode(path) + b"\n" + content, b""
        known = self._known_in(content)
        old = self._known_in(before) if known else {}
        titles = {secret: _title(name) for secret, name in known.items() if secret not in old}
        for key, kind in keys_in(content, before, path).items() if self._scan else ():
            if not known.get(key) and os.fsencode(key) not in before:
                titles[key] = f"what looks like a key ({kind})"
        return [Leak(path, secret, title) for secret, title in titles.items()]

    def in_file(self, name: str, file: Path) -> list[Leak]:
        """A large file, such as a checkpoint, is searched only for known secrets as they are written."""
        if file.stat().st_size <= LARGEST_SCANNED:
            return self.added(name, file.read_bytes())
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
            known = (secret for secret in self._known if not is_plain_word(secret))
            found = [secret for secret in known if data.find(os.fsencode(secret)) >= 0]
        return [*self.added(name, b""), *(Leak(name, one, _title(self._known[one])) for one in found)]

    def _known_in(self, content: bytes) -> dict[str, str]:
        readings = [content]
        if b"\0" in content:  # UTF-16.
            readings.append(content.replace(b"\0", b""))
        if _WRAPPED.search(content, 0, 100_000):  # Base64 in lines.
            readings.append(content.translate(None, b"\r\n"))
        known = self._known.items()
        return {secret: name for secret, name in known if any(_holds(one, secret, name) for one in readings)}


def is_plain_word(secret: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z][a-z_]{1,11}", secret))


def describe(leaks: Iterable[Leak]) -> str:
    return listing(dict.fromkeys(map(str, leaks)), 3)


def _holds(content: bytes, secret: str, name: str) -> bool:
    if not is_plain_word(secret):
        return any(os.fsencode(form) in content for form in spellings(secret))
    # Honest code may use the same word, so it counts only beside its name, or as the password of a URL.
    names = "|".join(filter(None, [re.escape(name), "password|passwd|secret|token"]))
    pattern = os.fsencode(rf"(?i:{names})\W{{1,8}}{secret}|:{secret}@")
    return secret.encode() in content and bool(re.search(pattern, content))


def _title(name: str) -> str:
    return f"the value of {name}" if name else "a key"


def without(leaks: Iterable[Leak], content: bytes) -> bytes:
    """The content with these secrets masked. If one is spelt so that it cannot be, nothing else is left."""
    secrets = {leak.secret for leak in leaks}
    content = _masked(content, sorted({form for one in secrets for form in spellings(one)}, key=len)[::-1])
    is_clean = secrets.isdisjoint(leak.secret for leak in Finder().added("", content, b""))
    return content if is_clean else f"{MASK}\n".encode()


def name_without(leaks: Iterable[Leak], path: str) -> str:
    return os.fsdecode(without(leaks, os.fsencode(path))).rstrip("\n")


def scrubbed(content: bytes) -> bytes:
    """A log or the like, with every secret masked that is known or can be found."""
    keys_in(content)
    return _masked(content, secret_values())


def _masked(content: bytes, forms: Iterable[str]) -> bytes:
    for form in forms:
        content = content.replace(os.fsencode(form), MASK.encode())
    return content
