"""A GitHub token that is in no environment and no file, where agents and measured code could find it."""

import sys

from prefect_evo.errors import PevoError
from prefect_evo.hooks import secrets

token_variables: dict[str, str] = {}
"""For gh, and for git while it reaches a remote. Empty unless a token was read."""


def read_token() -> None:
    token = "" if sys.stdin.isatty() else sys.stdin.read().removeprefix("\ufeff").strip()
    if len(token.split()) != 1:
        fix = "pipe it in, as in: gh auth token | pevo push --with-token"
        raise PevoError("--with-token needs one token on stdin.", fix)
    secrets.register(token)
    token_variables.update(GH_TOKEN=token, GH_ENTERPRISE_TOKEN=token)
