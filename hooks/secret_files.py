"""Files that hold secrets, and learning the values of those that a study links.

A plug-in's hook runs on the system's Python with no packages, so it has neither python-dotenv nor tomllib.
"""

from __future__ import annotations

import codecs
import contextlib
import itertools
import os
import re
from collections import deque
from collections.abc import Iterator

from .locations import read
from .secrets import SETTING_NAME, looks_random, register, secrets_of

_LARGEST, _LARGEST_KEY_FILE = 256 * 1024, 16 * 1024
_QUICK_LOOK = 20_000
"""How many names of a linked folder are worth a look for a command that only reads."""
_DEPENDENCIES = {".git", "node_modules", "site-packages", "__pycache__"}
_ENV_FILE = re.compile(
    r".*\.env([._-].*)?|\.envrc([._-].*)?|\.flaskenv|\.secrets|\.dev\.vars|env\.(list|local)", re.I
)
_NO_VALUES = re.compile(r"[._-](example|sample|template|dist)\b|\.(py|[cm]?[jt]s|rb|go|rs|md)$", re.I)
_KEY_FILE = re.compile(
    r".*\.(pem|key|p12|pfx|jks|keystore|ppk)|id_(rsa|dsa|ecdsa|ed25519)\w*|\.htpasswd", re.I
)
_SETTINGS_FILE = re.compile(
    r"\.(npmrc|pypirc|my\.cnf)|kaggle\.json"
    r"|\.?((credentials|secrets?)(\.\w+)?|(service[_-]?account|client_secret).*)"
    r"\.(json|ya?ml|toml|ini|properties)",
    re.I,
)
_PASSWORD_IN = {
    ".netrc": re.compile(r"""\bpassword\s+"?([^\s"]+)"""),
    ".pgpass": re.compile(r"^(?:[^:\n]*:){4}(\S+)", re.M),
    ".git-credentials": re.compile(r"://[^:\n]*:(\S+)@"),
    **dict.fromkeys(
        ("api_key.txt", "api-key.txt", "apikey.txt", "token.txt"), re.compile(r"\A\s*(\S+)\s*\Z")
    ),
}
_LINK_SETTING = re.compile(r"""\blink["']?\s*=\s*(\[.*?\]|"[^"]*"|'[^']*')""", re.I | re.S)
_ASSIGNMENT = re.compile(
    r"""([A-Za-z_][\w.-]*)['"]?[ \t]*(?:=|:(?=[ \t"'])(?![ \t]*(?:[{\[]|[A-Z_]+=.)))[ \t]*"""
    r"""(?:"((?:\\.|[^"\\])*)"|'((?:\\'|[^'])*)'|`([^`]*)`|(\S+))""",
    re.S,
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_SETTING = re.compile(
    r".{0,7}|[-+\d.,:_ e]+|[a-z]{1,16}\d{0,3}([ _.,-][a-z]{1,16})?|(?!.*(secret|pass|key))[a-z]+(_[a-z]+)+"
    r"|\w+://[\w./:-]*|[\w.-]+:\d{2,5}|[\w.~${}-]*/[\w./${}-]*|\w+\.[a-z]{2,7}|(%[a-z][-/:., TZ]*)+",
    re.I,
)
"""Something short, numbers, a word or two, a name in code, an address, a path or the format of a date."""


def is_env_file(name: str) -> bool:
    return bool(_ENV_FILE.fullmatch(name)) and not _NO_VALUES.search(name)


def is_secret_file(path: str) -> bool:
    """Whether its name says that it holds keys."""
    name = os.path.basename(path).lower()
    if is_env_file(name) or name in _PASSWORD_IN:
        return True
    return bool(_KEY_FILE.fullmatch(name) or _SETTINGS_FILE.fullmatch(name))


def learn_linked(root: str, *, thorough: bool = False) -> None:
    """Register the secrets in all that a checkout's pevo.toml links."""
    with contextlib.suppress(OSError):
        for setting in _LINK_SETTING.findall(read(os.path.join(root, "pevo.toml"))):
            for _, name in re.findall(r"""(["'])(.+?)\1""", setting):
                learn_link(name, os.path.join(root, name.strip()), thorough=thorough)


def learn_link(name: str, source: str, *, thorough: bool = True) -> None:
    """Register the secrets in a linked file, or in the files of a linked folder."""
    inside = itertools.islice(files_under(source), None if thorough else _QUICK_LOOK)
    for called, path in itertools.chain([(name, source)], ((path, path) for path in inside)):
        if is_secret_file(called):
            _learn_file(os.path.basename(called).lower(), _text_of(path))


def _learn_file(name: str, text: str) -> None:
    if not is_env_file(name):
        is_certificate = "-----BEGIN" in text and "PRIVATE KEY" not in text
        if len(text) >= _LARGEST_KEY_FILE or (is_certificate and _KEY_FILE.fullmatch(name)):
            return
        passwords = _PASSWORD_IN[name].findall(text) if name in _PASSWORD_IN else []
        for secret in (*passwords, *_keys_in(text)):
            register(secret)
    if is_env_file(name) or _SETTINGS_FILE.fullmatch(name):
        for variable, value in _assignments(text):
            for secret in _secrets_in(variable, value):
                register(secret, variable)


def files_under(folder: str) -> Iterator[str]:
    """Those near the top come first. Links are followed, and installed packages left out."""
    waiting = deque([folder])
    seen: set[str] = set()
    while waiting:
        here = os.path.normpath(waiting.popleft())
        if (real := os.path.realpath(here)) in seen or os.path.basename(here) in _DEPENDENCIES:
            continue
        seen.add(real)
        with contextlib.suppress(OSError), os.scandir(here) as entries:
            for entry in entries:
                if entry.is_dir():
                    waiting.append(entry.path)
                else:
                    yield entry.path


def _text_of(path: str) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with open(path, "rb") as file:
        data = file.read(_LARGEST)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    return os.fsdecode(data)


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    """Each variable's value, in every way that a shell, Docker, a dotenv library or JSON would read it."""
    for found in _ASSIGNMENT.finditer(text):
        name, value = found[1], found[found.lastindex or 0]
        if not found[5]:
            yield name, value
            yield name, re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value)
        elif text[: found.start()].rpartition("\n")[2].lstrip().startswith("#"):
            yield name, value  # A key that is commented out may still work. What follows it is prose.
        else:
            line = text[found.start(5) :].partition("\n")[0]
            yield name, re.split(r"\s#|;?\s+(?:export\s+)?\w+=", line)[0].strip().rstrip(";")


def _secrets_in(name: str, value: str) -> list[str]:
    """A value is a secret, unless its name or its shape is that of a setting."""
    if value.startswith("$("):
        return []
    if found := secrets_of("" if "://" in value else name, value):
        return [*found, *_keys_in(value)]
    is_random = looks_random(value) and re.search("[a-df-z]", value, re.I)
    if _SETTING.fullmatch(value) and not is_random:
        return []
    if SETTING_NAME.search(name) and not (is_random and "://" in value):  # An address may hold a token.
        return []
    return [] if value.startswith("/") and os.path.exists(value) else [value, *_keys_in(value)]


def _keys_in(text: str) -> list[str]:
    """The long runs of letters and digits, which may be printed without what stands around them."""
    runs = re.findall(r"[\w+/-]{20,}", text.replace("\\n", "\n"))
    return [run for run in runs if re.search(r"[A-Za-z]\d+[A-Za-z]", run)]
