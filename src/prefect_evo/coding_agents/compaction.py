"""Compaction: a long conversation keeps its first request and its latest turns, and lists the rest."""

from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import (
    AbstractCapability,
    CompactionRequest,
    CompactionResult,
    CompactionThreshold,
)
from pydantic_ai.messages import (
    CompactionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.models import Model

from prefect_evo.text import one_line, tail

_SHARE, _ASSUMED_WINDOW = 0.75, 128_000
_KEPT_TURNS = 2
_OPENING = "The middle of this conversation was left out for room. Your edits are still in the files."


def compaction(model: Model) -> list[AbstractCapability[Any]]:
    """It starts at three quarters of the model's window, and when the provider reports an overflow."""
    window = model.context_window or _ASSUMED_WINDOW
    return [CompactionThreshold(fraction=_SHARE, context_window=window), _DropOldTurns()]


class _DropOldTurns(AbstractCapability[Any]):
    """It asks no model, so it costs nothing and cannot overflow itself."""

    async def compact_history(
        self, ctx: RunContext[Any], request: CompactionRequest
    ) -> CompactionResult | None:
        messages = request.messages
        replies = [at for at, one in enumerate(messages) if isinstance(one, ModelResponse)]
        if len(replies) < 2:
            return None
        cut = replies[-min(_KEPT_TURNS, len(replies) // 2)]
        parts = [part for message in messages[:cut] for part in message.parts]
        asked = [part for part in parts if isinstance(part, UserPromptPart)]
        earlier = [
            part.content.removeprefix(_OPENING)
            for part in parts
            if isinstance(part, CompactionPart) and part.content
        ]
        steps = [
            one_line(part.content if isinstance(part, TextPart) else f"{part.tool_name} {part.args}", 200)
            for part in parts
            if isinstance(part, TextPart | ToolCallPart)
        ]
        summary = CompactionPart(f"{_OPENING}\n" + tail("\n".join([*earlier, *steps]), 6000))
        kept: list[ModelMessage] = [ModelRequest([summary, *asked]), *messages[cut:]]
        return CompactionResult(messages=kept, part=summary, handler="pevo", kept_from=1)
