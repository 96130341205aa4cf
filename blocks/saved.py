"""The base class of our blocks, and loading one that the user saved on their Prefect server."""

import contextlib
from abc import ABC
from typing import Any, ClassVar

from prefect.blocks.core import Block
from prefect.context import get_run_context
from prefect.exceptions import MissingContextError
from prefect.settings import get_current_settings
from pydantic import GetJsonSchemaHandler
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from prefect_evo.coding_agents.base import Agent
from prefect_evo.errors import PevoError
from prefect_evo.execution.executor import Backend
from prefect_evo.hooks import locations
from prefect_evo.registry import AGENTS, Registry
from prefect_evo.text import one_line

LOGO_PATH = "/pevo-logo.svg"
_SPELLINGS = {"api": "API", "cpu": "CPU", "gpu": "GPU", "id": "ID", "url": "URL", "mb": "(MB)", "gb": "(GB)"}


class _LogoAddress:
    """A logo must have an address, and only the server of `pevo up` serves ours."""

    def __get__(self, block: object, kind: type) -> str | None:
        server = f"http://127.0.0.1:{locations.read(f'{locations.state_dir()}/port').strip()}"
        return server + LOGO_PATH if get_current_settings().api.url == f"{server}/api" else None


class SettingsBlock(Block, ABC):
    """The settings of an agent or a backend."""

    builds: ClassVar[type]
    _logo_url: ClassVar[Any] = _LogoAddress()

    def build(self) -> Any:
        return self.builds(**{name: getattr(self, name) for name in type(self).model_fields})

    @classmethod
    def __get_pydantic_json_schema__(cls, core: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        """The form in Prefect's UI. With a choice between a secret and none, it erases a saved key."""
        schema = handler(core)
        for name, field in handler.resolve_ref_schema(schema)["properties"].items():
            label = " ".join(_SPELLINGS.get(word, word) for word in name.split("_"))
            field["title"] = label[0].upper() + label[1:]
            for secret in [one for one in field.get("anyOf", ()) if one.get("format") == "password"]:
                del field["anyOf"], field["default"]
                field.update(secret)
        return schema


def built_class(slug: str) -> type:
    """The class that the block `TYPE/NAME` builds. The type tells, so no server is asked."""
    with contextlib.suppress(KeyError):
        if issubclass(block := Block.get_block_class_from_key(slug.partition("/")[0]), SettingsBlock):
            return block.builds
    raise PevoError(
        f"{one_line(slug, 80)!r} names no block of pevo's.", "`prefect block ls` lists the saved ones."
    )


def load(slug: str, registry: Registry) -> SettingsBlock:
    kind: type = Backend
    noun, fix = "a backend", "pevo provider list shows the saved ones."
    if registry is AGENTS:
        kind, noun = Agent, "an agent"
        fix = "name a saved agent block, such as pevo-model-agent/local. `prefect block ls` lists them."
    if not get_current_settings().api.url:
        try:
            get_run_context()
        except MissingContextError:  # Prefect would start a server on the user's database, and migrate it.
            cause = f"No Prefect server is running from which to load {slug!r}."
            raise PevoError(cause, "set PREFECT_API_URL, or load it inside a flow.") from None
    try:
        block = Block.load(slug)
    except (ValueError, KeyError):
        raise PevoError(f"The Prefect server has no block {slug!r} that can be loaded here.", fix) from None
    if not (isinstance(block, SettingsBlock) and issubclass(block.builds, kind)):
        raise PevoError(f"The block {slug!r} is not {noun}.", fix)
    return block
