"""Which values are secret, and keeping them out of text."""

from __future__ import annotations

import base64
import json
import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus, unquote

MASK = "[masked]"
_SHORTEST = 6  # Masking a shorter value would mangle ordinary output.
_SHORTEST_ENCODED = 10
_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)(_|\d*$)|(^|_)(AUTH|PASS|PAT|DSN)(_|$)"
    r"|_PWD?$|(DB|SQL|MAIL|SMTP)PASS$",
    re.I,
)
_PASSWORD_NAME = re.compile(r"PASSWORD|PASSWD|(PASS|_PWD?)$", re.I)
_LOGIN_NAME = re.compile(r"(AUTH|CREDENTIALS?|DSN)$", re.I)
SETTING_NAME = re.compile(
    r"(^|_)(ENV|ENVIRONMENT|MODE|LEVEL|TYPE|DTYPE|FORMAT|FMT|ENCODING|CHARSET|MODEL(_ID)?|TOKENIZER|DATASET"
    r"|MODULE|CLASS|BACKEND|ENGINE|DRIVER|PROVIDER|IMPL|IMPLEMENTATION|ALGORITHM|METHOD|STRATEGY|OPTIMIZER"
    r"|METRICS?|TASK|TARGET|COLUMNS?|FIELDS?|REGION|ZONE|TZ|TIMEZONE|LANG|LOCALE|DEVICES?|HOSTS?|BUCKET|NAME"
    r"|PROJECT|TITLE|DEPLOYMENT|PREFIX|SCHEME|USER|USERNAME|TTL|EXPIRY|LEN|LENGTH|ORIGINS|GLOB|LOG"
    r"|VERSION|REVISION|COMMIT|SHA|BRANCH|IMAGE|FILE|DIR|ROOT|HOME)$|(PATH|FLAGS|OPTS|OPTIONS)$"
    r"|(^|_)(SORT|PRIMARY|PARTITION|HASH|RANGE|FOREIGN|JOIN|GROUP|INDEX|CACHE|METRIC|SCORE|LABEL|TEXT)_KEY$"
    r"|^(ID|INPUT|OUTPUT|TARGET)_KEY$|(^|_)(EOS|BOS|PAD|UNK|MASK|SEP|CLS)_TOKEN$|^GIT_CONFIG_KEY_\d+$",
    re.I,
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
_NAMED_PART = re.compile(
    r"""(?:password|passwd|\bpwd|secret|token|(?:api|access|account)[_-]?key)=((?:(?!,\w+=)[^;&\s"'])+)""",
    re.I,
)
"""As in a connection string, the query of a URL, or Java's options."""
_AFTER_THE_USER = re.compile(r"^[\w.@-]+[:/ ](?!/)(\S+?)(?:@tcp\S*)?$")
_NOT_SECRET = re.compile(
    r"[\d.]{1,7}|123456789?0?|-----[A-Z\d ]+-----|\$\{?[A-Z_]+\}?|enabled|disabled|default|required"
    r"|password|secret|postgres|changeme|changeit|placeholder|example|testing",
    re.I,
)
_RUN = re.compile(r"[A-Za-z\d]{8,}")
_WORD = re.compile(r"\d+|([a-z]{1,20}|[A-Z]{1,20}|([A-Z][a-z]{2,})+)(\d{1,4}[a-zB]?)?")
_MODEL_KEY = re.compile(
    r"(OPENAI|ANTHROPIC|CLAUDE|CODEX|CURSOR|GEMINI|GOOGLE|AZURE_OPENAI|AWS_BEARER|GROQ|MISTRAL|CO|COHERE|DEEPSEEK"
    r"|OPENROUTER|TOGETHER|FIREWORKS|XAI|GROK|CEREBRAS|MOONSHOTAI|PERPLEXITY|ZAI|OLLAMA|LITELLM|PYDANTIC_AI)"
    r"_(\w+_)?(API_KEY|TOKEN)(_\w+)?"
)

_registered: dict[str, str] = {}


def is_model_key(name: str) -> bool:
    return bool(_MODEL_KEY.fullmatch(name))


def is_secret(name: str, value: str) -> bool:
    """Whether a variable has a secret's name and a value worth masking, or a password inside its value."""
    return bool(secrets_of(name, value))


def secrets_of(name: str, value: str) -> list[str]:
    found = [*_URL_PASSWORD.findall(value), *_NAMED_PART.findall(value)]
    found += [unquote(password) for password in found]
    if _is_secret_by_name(name, value):
        found.append(value)
        if _LOGIN_NAME.search(name):
            found += _AFTER_THE_USER.findall(value)
    return [line for secret in found if not _is_path(secret) for line in _lines(secret)]


def _is_secret_by_name(name: str, value: str) -> bool:
    if not _SECRET_NAME.search(name):
        return False
    if re.fullmatch(r"[\d.]{1,11}", value):  # Such as a limit on tokens.
        return bool(_PASSWORD_NAME.search(name))
    return looks_random(value) or not SETTING_NAME.search(name)


def looks_random(value: str) -> bool:
    """Whether it has a long run of letters and digits that is neither a word nor a number."""
    return not all(_WORD.fullmatch(run) for run in _RUN.findall(value))


def register(value: str, name: str = "") -> None:
    """Mask a value that is not in the environment, such as a block's key, for the life of this process."""
    for line in _lines(value):
        _registered.setdefault(line, name)


def known_secrets(env: Mapping[str, str] | None = None) -> dict[str, str]:
    """Each secret, with the name of its variable if it has one."""
    return {**_registered, **_in_variables(tuple({**os.environ, **(env or {})}.items()))}


@lru_cache(maxsize=8)
def _in_variables(variables: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return {secret: name for name, value in variables for secret in secrets_of(name, value)}


def secret_values(env: Mapping[str, str] | None = None) -> list[str]:
    """What to mask, longest first."""
    forms = {form for secret in known_secrets(env) for form in spellings(secret)}
    return sorted(forms, key=len, reverse=True)


@lru_cache(maxsize=4096)
def spellings(secret: str) -> frozenset[str]:
    """A secret as it is, and as JSON, Python, a URL and base64 write it."""
    raw, in_json = os.fsencode(secret), json.dumps(secret)[1:-1]
    forms = {secret, in_json, in_json.replace("/", "\\/"), json.dumps(in_json)[1:-1], repr(secret)[1:-1]}
    forms |= {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    if len(raw) >= _SHORTEST_ENCODED:
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            for shift in range(3):
                # Only the characters that do not depend on what stands before and after it.
                start, end = (shift * 4 + 2) // 3, (shift + len(raw)) * 4 // 3
                forms.add(encode(bytes(shift) + raw)[start:end].decode())
    return frozenset(forms)


def mask(text: str) -> str:
    return str(mask_json(text))


def mask_json(value: Any) -> Any:
    """Mask the strings in parsed JSON, where no escaping can hide a secret."""
    if not value:
        return value
    secrets = secret_values()

    def visit(item: Any) -> Any:
        if isinstance(item, dict):
            return {visit(key): visit(member) for key, member in item.items()}
        if isinstance(item, list):
            return [visit(member) for member in item]
        if isinstance(item, str):
            for secret in secrets:
                item = item.replace(secret, MASK)
        return item

    return visit(value)


def _lines(secret: str) -> list[str]:
    """A value of several lines is masked line by line."""
    lines = (line.strip() for line in secret.splitlines())
    return [line for line in lines if len(line) >= _SHORTEST and not _NOT_SECRET.fullmatch(line)]


def _is_path(value: str) -> bool:
    return value.startswith("/") and len(value) < 200 and os.path.exists(value)
