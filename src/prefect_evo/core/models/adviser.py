"""Who plays the roles of a study."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from prefect_evo.core.config.schema import StudyConfig
from prefect_evo.core.errors import AgentFailure
from prefect_evo.core.hosts import find_host
from prefect_evo.core.hosts.work import ask_host
from prefect_evo.core.models.connection import connect
from prefect_evo.core.models.question import Adviser, Question

if TYPE_CHECKING:
    from pydantic_ai.models import Model

_ADVISERS = ("model:", "block:pevo-model-agent/", "block:pevo-host-agent/")


def ask_model(client: Callable[[], "Model"], question: Question) -> str:
    from prefect_evo.core.models.conversation import Conversation

    conversation = Conversation(
        client,
        question.log,
        question.timeout,
        question.spend,
        history=question.history,
        effort=question.effort,
    )
    return conversation.ask(question.request, question.role)


def can_advise(spec: str) -> bool:
    return "".join(spec.lower().split()).startswith(_ADVISERS) or bool(find_host(spec.partition(":")[0]))


def adviser_spec(config: StudyConfig) -> str | None:
    """As an agent's spec: `llm.model`, or else the first agent that can play a role."""
    return config.llm.agent or next(filter(can_advise, config.agents), None)


def verifier_spec(config: StudyConfig) -> str | None:
    return adviser_spec(config) if config.llm.verifier else None


def verifier_for(config: StudyConfig) -> Adviser | None:
    return adviser_from(spec) if (spec := verifier_spec(config)) else None


def adviser_from(spec: str) -> Adviser:
    """For commands that run without Prefect."""
    kind, _, name = (part.strip() for part in spec.partition(":"))
    if kind.lower() == "model":
        return functools.partial(ask_model, functools.partial(connect, name))
    if host := find_host(kind):
        if not host.executable():
            return functools.partial(_out_of_reach, f"`{host.program}` is not on PATH")
        return functools.partial(ask_host, host, name or None)
    return functools.partial(_out_of_reach, "it is a saved block, which only a flow can load")


def _out_of_reach(why: str, question: Question) -> str:
    raise AgentFailure(why)
