"""A model carrying out a commission."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic_ai.models import Model

from prefect_evo.core.editing import plain
from prefect_evo.core.editing.commission import Commission
from prefect_evo.core.editing.desk import Desk
from prefect_evo.core.editing.toolbox import tools_for
from prefect_evo.core.models.conversation import Conversation, RequestRejected
from prefect_evo.core.models.tools import Tools


def carry_out(
    connect: Callable[[], Model],
    commission: Commission,
    max_requests: int,
    *,
    tools: bool = True,
    extra: Sequence[Callable[..., Any]] = (),
) -> None:
    """A model that calls no tool may still write files, as fenced code under their paths."""
    desk = Desk(commission.workspace, commission.scope)
    box = Tools([*tools_for(commission, desk), *extra] if tools else [])
    terms = commission.log, commission.timeout, commission.spend
    conversation = Conversation(connect, *terms, max_requests=max_requests, effort=commission.effort)
    try:
        commission.answer = conversation.ask(commission.objective, commission.role, box.offered)
    except RequestRejected as refusal:
        if box.calls or not refusal.for_its_tools:
            raise
        commission.answer = conversation.ask(commission.objective, commission.role)
    if not box.calls and "fs" in commission.categories:
        plain.apply_reply(desk, commission.answer, shown=())
