"""Blocks that the user saved on their Prefect server."""

from typing import Any

from prefect.blocks.core import Block

from prefect_evo.core.errors import PevoError


def saved_block(slug: str, kind: type, noun: str, fix: str) -> Any:
    try:
        block = Block.load(slug)
    except (ValueError, KeyError):
        raise PevoError(f"The Prefect server has no block {slug!r} that can be loaded here.", fix) from None
    if not isinstance(block, kind):
        raise PevoError(f"The block {slug!r} is not {noun}.", fix)
    return block
