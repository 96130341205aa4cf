"""One conversation with a model: metered after each request, retried, timed, and stopped with the run."""

import asyncio
import functools
import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pydantic_ai
from pydantic_ai import (
    Agent,
    CancellationToken,
    ModelSettings,
    RunUsage,
    Tool,
    ToolFailed,
    UsageLimits,
    exceptions,
)
from pydantic_ai.capabilities import RetryOnModelErrors
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart
from pydantic_ai.models import Model

from prefect_evo.coding_agents.compaction import compaction
from prefect_evo.coding_agents.file_tools import Refused
from prefect_evo.config.schema import Effort
from prefect_evo.errors import AgentFailure, CutShort, Interrupted, Outage, PevoError
from prefect_evo.hooks.secrets import mask
from prefect_evo.process.capture import TAIL_BYTES
from prefect_evo.process.supervisor import current_supervisor
from prefect_evo.process.threads import timeout_of
from prefect_evo.process.waits import wait_out
from prefect_evo.text import one_line, tail

pydantic_ai.BANNER_ENABLED = False  # With the banner goes its check for updates over the network.

_FATAL = {
    exceptions.ModelAuthenticationError: "set a valid key, in the environment or the block.",
    exceptions.ModelQuotaExceededError: "add credit or raise the quota at the provider.",
    exceptions.ModelNotFoundError: "correct the model's name, or the server's address.",
}
_BUSY = exceptions.ModelRateLimitError, exceptions.ModelUnavailableError, exceptions.ModelServerError
_have_answered: set[str] = set()
"""The servers that have answered in this process. For another, a wrong address is the likelier cause."""


class _RequestRejected(AgentFailure):
    """The server will not take a request of this shape."""


@dataclass
class ModelConversation:
    connect: Callable[[], Model]
    log: Path
    timeout: float
    spend: Callable[[int, float | None], None]
    may_go_on: Callable[[], bool] = lambda: True
    max_requests: int = 50
    history: Sequence[tuple[str, str]] = ()
    effort: Effort | None = None
    has_slow_tools: bool = False
    """Whether a tool may outlast the five minutes of a usual prompt cache."""
    give_up: Callable[[], bool] = lambda: False
    """Whether to stop waiting for the end of an outage."""
    _so_far: list[ModelMessage] = field(default_factory=list, init=False)
    """The conversation that an outage broke off, to go on from."""
    _endpoint: str = field(default="", init=False)
    was_cut_off: bool = False
    """Whether the last reply ended at the model's limit on output."""

    def ask(self, request: str, instructions: str | None = None, tools: Sequence[Tool[None]] = ()) -> str:
        """The model's closing words; none if a budget or the request limit came first."""
        self._so_far = []
        return wait_out(lambda: self._ask_once(request, instructions, tools), self.give_up)

    def ask_with(self, tools: "Tools", request: str, instructions: str) -> str | None:
        """Like `ask`, but None if the server takes no tools."""
        try:
            return self.ask(request, instructions, tools.offered)
        except _RequestRejected as refusal:
            if tools.calls or not re.search("tool|function", refusal.reason, re.I):
                raise
        return None

    def _ask_once(self, request: str, instructions: str | None, tools: Sequence[Tool[None]]) -> str:
        token = CancellationToken()
        try:
            with (
                current_supervisor().on_stop(token.cancel),
                timeout_of(self.timeout, token.cancel) as expired,
            ):
                talk = self._converse(mask(request), instructions and mask(instructions), tools, token)
                return mask(asyncio.run(talk))
        except exceptions.UsageLimitExceeded:
            return ""
        except exceptions.RunCancelled:
            if expired.is_set():
                raise CutShort(f"the model timed out after {self.timeout:g} s") from None
            raise Interrupted from None
        except exceptions.AgentRunError as error:
            said = one_line(mask(str(error)), 400)
            for kind, fix in _FATAL.items():
                if isinstance(error, kind):
                    raise PevoError(f"The model's provider refused the request: {said}", fix) from None
            is_known = self._endpoint in _have_answered
            if isinstance(error, _BUSY) or (isinstance(error, exceptions.ModelConnectionError) and is_known):
                resets_at = time.time() + error.retry_after if error.retry_after else None
                raise Outage(f"The model's provider gives no answer: {said}", resets_at) from None
            if isinstance(error, exceptions.ModelContextWindowExceededError):
                raise CutShort(f"the conversation outgrew the model's context: {said}") from None
            rejected = isinstance(error, exceptions.ModelRequestRejectedError)
            raise (_RequestRejected if rejected else AgentFailure)(f"the model call failed: {said}") from None

    async def _converse(
        self, request: str, instructions: str | None, tools: Sequence[Tool[None]], token: CancellationToken
    ) -> str:
        model = self.connect()
        self._endpoint = f"{model.base_url} {model.model_name}"
        capabilities = [RetryOnModelErrors[None](max_attempts=5, max_delay=10), *compaction(model)]
        agent = Agent(model, instructions=instructions, tools=tools, retries=3, capabilities=capabilities)
        limits = UsageLimits(request_limit=self.max_requests)
        metered = RunUsage()
        earlier: list[ModelMessage] = []
        for asked, answered in self.history:
            earlier += [ModelRequest.user_text_prompt(mask(asked)), ModelResponse([TextPart(answered)])]
        # Writing to the cache costs extra, and pays only if the conversation goes on.
        settings = ModelSettings(cache=("1h" if self.has_slow_tools else True) if tools else False)
        # The client's own timeout would cut a long reply, and ask again.
        settings["timeout"] = max(self.timeout, 600)
        if self.effort:
            settings["thinking"] = "xhigh" if self.effort == "max" else self.effort
        async with (
            agent,
            agent.iter(
                None if self._so_far else request,
                message_history=self._so_far or earlier,
                model_settings=settings,
                usage_limits=limits,
                cancellation_token=token,
            ) as run,
        ):
            try:
                async for node in run:
                    metered = self._meter(run.usage, metered)
                    if Agent.is_model_request_node(node) and metered.requests and not self.may_go_on():
                        break
            finally:
                self._meter(run.usage, metered)
                self._write_transcript(run.new_messages())
                self._so_far = run.all_messages() if metered.requests or self._so_far else []
        self.was_cut_off = bool(run.result and run.result.response.finish_reason == "length")
        return run.result.output if run.result else ""

    def _meter(self, usage: RunUsage, metered: RunUsage) -> RunUsage:
        if tokens := usage.total_tokens - metered.total_tokens:
            _have_answered.add(self._endpoint)
            self.spend(tokens, None if usage.cost is None else float(usage.cost - (metered.cost or 0)))
        return usage + RunUsage()

    def _write_transcript(self, messages: list[ModelMessage]) -> None:
        entries = [
            f"--- {'model' if isinstance(message, ModelResponse) else 'pevo'}: {part.part_kind} "
            f"{getattr(part, 'tool_name', '')}\n{getattr(part, 'content', None) or getattr(part, 'args', '')}"
            for message in messages
            for part in message.parts
        ]
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("a", encoding="utf-8") as file:
            file.write(tail(mask("\n".join(entries)), TAIL_BYTES) + "\n")


class Tools:
    def __init__(self, actions: Iterable[Callable[..., Any]]) -> None:
        self.calls = 0
        self.offered = [self._guard(action) for action in actions]

    def _guard(self, action: Callable[..., Any]) -> Tool[None]:
        @functools.wraps(action)
        def guarded(*args: Any, **kwargs: Any) -> str:
            self.calls += 1
            try:
                return mask(str(action(*args, **kwargs)))
            except (Refused, OSError, ValueError) as problem:
                raise ToolFailed(mask(str(problem))) from None

        return Tool(guarded, takes_ctx=False, sequential=True)
