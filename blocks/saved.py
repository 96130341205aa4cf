"""The base class of our blocks, and loading one that the user saved on their Prefect server."""

import contextlib
from abc import ABC
from typing import Any, ClassVar

from prefect.blocks.core import Block

from prefect_evo.core.agents.base import Agent
from prefect_evo.core.errors import PevoError
from prefect_evo.core.execution.executor import Backend
from prefect_evo.core.registry import AGENTS, Registry
from prefect_evo.core.text import one_line


class SettingsBlock(Block, ABC):
    """The settings of an agent or a backend."""

    builds: ClassVar[type]

    def build(self) -> Any:
        return self.builds(**{name: getattr(self, name) for name in type(self).model_fields})


def built_class(slug: str) -> type:
    """The class that the block `TYPE/NAME` builds. The type tells, so no server is asked."""
    with contextlib.suppress(KeyError):
        if issubclass(block := Block.get_block_class_from_key(slug.partition("/")[0]), SettingsBlock):
            return block.builds
    raise PevoError(
        f"{one_line(slug, 80)!r} names no block of pevo's.", "`prefect block ls` lists the saved ones."
    )


def load(slug: str, registry: Registry) -> SettingsBlock:
    kind, noun, fix = (
        (
            Agent,
            "an agent",
            "name a saved agent block, such as pevo-model-agent/local. `prefect block ls` lists them.",
        )
        if registry is AGENTS
        else (Backend, "a backend", "pevo provider list shows the saved ones.")
    )
    try:
        block = Block.load(slug)
    except (ValueError, KeyError):
        raise PevoError(f"The Prefect server has no block {slug!r} that can be loaded here.", fix) from None
    if not (isinstance(block, SettingsBlock) and issubclass(block.builds, kind)):
        raise PevoError(f"The block {slug!r} is not {noun}.", fix)
    return block
