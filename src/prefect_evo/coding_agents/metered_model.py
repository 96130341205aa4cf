"""A model whose every request, a retry too, is reserved in the budget before it is sent."""

import asyncio
import contextlib
from collections.abc import Callable

from pydantic_ai import exceptions
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from prefect_evo.budget.cost import LONG_REPLY, Cost, at_list_price
from prefect_evo.coding_agents.question import Question

_BYTES_IN_A_TOKEN = 4
_GATEWAY_TIMEOUTS = (504, 524)


class MeteredModel(WrapperModel):
    def __init__(self, wrapped: Model, question: Question, on_answer: Callable[[], object]) -> None:
        super().__init__(wrapped)
        self._question, self._on_answer = question, on_answer

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        sent = _tokens_in(messages)
        guess = self._priced(sent, LONG_REPLY)
        with self._question.spend.reserve((self.model_name, self._question.role), guess) as call:
            await asyncio.sleep(0)  # If its time ran out while it waited, it ends here, and costs nothing.
            try:
                response = await self.wrapped.request(messages, model_settings, model_request_parameters)
            except BaseException as error:
                if _may_be_billed(error):
                    call.charge_lost_reply(at_least=guess)
                raise
            self._on_answer()
            call.update(_billed(response) or self._priced(sent, _tokens_in([response])))
            return response

    def _priced(self, sent: int, output: int) -> Cost:
        return at_list_price(self.model_name, self.system, sent=sent, output=output)


def _billed(response: ModelResponse) -> Cost:
    """It is empty if the server gave no figures."""
    dollars = response.usage.cost
    if dollars is None and response.model_name:
        with contextlib.suppress(LookupError, ValueError):
            dollars = response.cost().total_price
    return Cost.of(response.usage.total_tokens, None if dollars is None else float(dollars))


def _tokens_in(messages: list[ModelMessage]) -> int:
    return len(ModelMessagesTypeAdapter.dump_json(messages)) // _BYTES_IN_A_TOKEN


def _may_be_billed(error: BaseException) -> bool:
    """Whether the provider may have worked on the request: it was sent, and it was not turned down."""
    if isinstance(error, exceptions.ModelConnectionError):
        return error.phase not in ("pool", "connect")
    if isinstance(error, exceptions.ModelHTTPError) and error.status_code in _GATEWAY_TIMEOUTS:
        return True
    if isinstance(error, exceptions.ModelAPIError):
        return error.in_stream
    return not isinstance(error, exceptions.UserError)
