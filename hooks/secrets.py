"""Which values are secret, and keeping them out of text."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

MASK = "[masked]"
_SHORTEST = 6  # Masking a shorter value would mangle ordinary output.
_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)(_|\d*$)|(^|_)(AUTH|PASS|PAT|DSN)(_|$)", re.I
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_NOT_SECRET = re.compile(r"[\d.]{1,11}|enabled|disabled|default|required", re.I)
_MODEL_KEY = re.compile(
    r"(OPENAI|ANTHROPIC|CLAUDE|CODEX|CURSOR|GEMINI|GOOGLE|AZURE_OPENAI|AWS_BEARER|GROQ|MISTRAL|CO|COHERE|DEEPSEEK"
    r"|OPENROUTER|TOGETHER|FIREWORKS|XAI|GROK|CEREBRAS|MOONSHOTAI|PERPLEXITY|ZAI|OLLAMA|LITELLM|PYDANTIC_AI)"
    r"_(\w+_)?(API_KEY|TOKEN)(_\w+)?"
)

_from_blocks: set[str] = set()


def is_model_key(name: str) -> bool:
    return bool(_MODEL_KEY.fullmatch(name))


def is_secret(name: str, value: str) -> bool:
    if _URL_PASSWORD.search(value):
        return True
    is_plain = len(value) < _SHORTEST or _NOT_SECRET.fullmatch(value) or _is_path(value)
    return bool(_SECRET_NAME.search(name)) and not is_plain


def register(value: str) -> None:
    """Mask a value that is not in the environment, such as a block's key, for the life of this process."""
    _from_blocks.add(value)


def secret_values(env: Mapping[str, str] | None = None) -> list[str]:
    """What to mask, longest first. A value of several lines is masked line by line."""
    values = set(_from_blocks)
    for name, value in {**os.environ, **(env or {})}.items():
        if "@" in value:
            values.update(_URL_PASSWORD.findall(value))
        if _SECRET_NAME.search(name) and not _NOT_SECRET.fullmatch(value) and not _is_path(value):
            values.add(value)
    lines = {line.strip() for value in values for line in value.splitlines()}
    return sorted((line for line in lines if len(line) >= _SHORTEST), key=len, reverse=True)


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


def _is_path(value: str) -> bool:
    return value.startswith("/") and len(value) < 200 and os.path.exists(value)
