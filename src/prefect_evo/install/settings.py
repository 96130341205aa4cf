"""Merging our entries into a file of the user's, in a way that can be taken back."""

import difflib
import hashlib
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from prefect_evo.errors import PevoError
from prefect_evo.hosts.layout import Entry, is_our_hook
from prefect_evo.install.documents import Document, parse

_BOM = "\ufeff"


class Added(BaseModel):
    entry: Entry
    depth: int
    """How many of its keys led somewhere before."""


class SettingsMerge(BaseModel):
    """What was done to one file. It holds no copy of the file, which may have keys in it."""

    added: list[Added] = []
    created: bool = False
    digest: str = ""
    undo: list[tuple[int, int, str]] = []
    """While the file has this digest, these replacements give back its earlier text."""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def merge(path: Path, before: str | None, entries: list[Entry]) -> tuple[str, SettingsMerge]:
    """Add our entries to a settings file's text. `before` is None if there is no such file."""
    document = _open(path, before or "")
    added = [done for entry in entries if (done := _add(path, document, entry))]
    after = _saved_like(before or "", document.text) if added else before or ""
    if any(not holds(path, after, done.entry) for done in added):
        raise PevoError(f"Our entries do not fit into {path}. Nothing was changed.", "see that it is valid.")
    undo = _patch(after, before or "")
    return after, SettingsMerge(added=added, created=before is None, digest=digest(after), undo=undo)


def unmerge(path: Path, text: str | None, done: SettingsMerge | None) -> str | None:
    """The file without our entries, or None if it is ours alone. Our hooks are known without a record."""
    if text is None:
        return None
    if done and done.digest == digest(text):
        for start, end, earlier in reversed(done.undo):
            text = text[:start] + earlier + text[end:]
        return _emptied(path) if done.created else text
    document = _open(path, text)
    before = document.data()
    for added in reversed(done.added if done else []):
        _take_out(document, added)
    for event, members in dict(_at(document.data(), ("hooks",), dict) or {}).items():
        for member in filter(is_our_hook, members if isinstance(members, list) else ()):
            _take_out(document, Added(entry=Entry(("hooks", event), member), depth=0))
    if document.data() == before:
        return text
    empty = not document.text.strip("{} \n")
    return _emptied(path) if empty and (not done or done.created) else _saved_like(text, document.text)


def _emptied(path: Path) -> str | None:
    """A file that is ours alone is deleted, unless the user has made it a link."""
    if not path.is_symlink():
        return None
    return "" if path.suffix in (".toml", ".yaml") else "{}\n"


def holds(path: Path, text: str, entry: Entry) -> bool:
    found = _at(_open(path, text).data(), entry.keys)
    if entry.kind == "member":
        return isinstance(found, list) and entry.value in found
    return found is not None if entry.kind == "default" else bool(found == entry.value)


def _open(path: Path, text: str) -> Document:
    return parse(path, text.removeprefix(_BOM).replace("\r\n", "\n"))


def _saved_like(original: str, text: str) -> str:
    if "\r\n" in original:
        text = text.replace("\n", "\r\n")
    return _BOM + text if original.startswith(_BOM) else text


def _at(data: Any, keys: tuple[str, ...], kind: type = object) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, kind) else None


def _add(path: Path, document: Document, entry: Entry) -> Added | None:
    if holds(path, document.text, entry):
        return None
    keys, data = entry.keys, document.data()
    depth = max(number for number in range(len(keys) + 1) if _at(data, keys[:number]) is not None)
    if depth == len(keys) and entry.kind == "own":
        depth -= 1
    found, wanted = _at(data, keys[:depth]), list if depth == len(keys) else dict
    if not isinstance(found, wanted):
        problem = f"`{'.'.join(keys[:depth])}` is not a {'list' if wanted is list else 'table'}"
        raise PevoError(f"In {path}, {problem}. Nothing was changed.", "correct it, and try again.")
    if depth == len(keys):
        document.add(keys, None, entry.value)
    elif keys[depth] in found:  # It is null, or ours to replace.
        document.remove(keys[: depth + 1])
        return _add(path, document, entry)
    else:
        value = [entry.value] if entry.kind == "member" else entry.value
        for key in reversed(keys[depth + 1 :]):
            value = {key: value}
        document.add(keys[:depth], keys[depth], value)
    return Added(entry=entry, depth=depth)


def _take_out(document: Document, added: Added) -> None:
    entry, found = added.entry, _at(document.data(), added.entry.keys)
    if entry.kind == "member" and isinstance(found, list) and entry.value in found:
        document.remove((*entry.keys, found.index(entry.value)))
    elif entry.kind == "own" and found is not None:
        document.remove(entry.keys)
    elif entry.kind == "default" and document.data() == {entry.keys[0]: entry.value}:
        document.remove(entry.keys)  # Otherwise what the user has added since may need it.
    for length in range(len(entry.keys), added.depth, -1):
        parent = _at(document.data(), entry.keys[: length - 1], dict) or {}
        if parent.get(entry.keys[length - 1], "absent") in ([], {}, None):
            document.remove(entry.keys[:length])


def _patch(text: str, wanted: str) -> list[tuple[int, int, str]]:
    """Word by word within the lines that differ, so that it holds little but white space."""
    patch = []
    for start, end, lines in _replacements(text, wanted, r"[^\n]*\n|[^\n]+"):
        words = _replacements(text[start:end], lines, r"[\w-]+|\W")
        patch += [(start + first, start + last, earlier) for first, last, earlier in words]
    return patch


def _replacements(text: str, wanted: str, piece: str) -> list[tuple[int, int, str]]:
    ours, theirs = re.findall(piece, text), re.findall(piece, wanted)
    return [
        (len("".join(ours[:first])), len("".join(ours[:last])), "".join(theirs[start:end]))
        for kind, first, last, start, end in difflib.SequenceMatcher(None, ours, theirs, False).get_opcodes()
        if kind != "equal"
    ]
