from typing import TYPE_CHECKING, Literal

from pydantic import Field, PrivateAttr, SecretStr

from prefect_evo.blocks.agents.base import Agent, Meter
from prefect_evo.core.editing.assignment import Assignment
from prefect_evo.core.editing.commission import Commission
from prefect_evo.core.models.adviser import ask_model
from prefect_evo.core.models.connection import connect
from prefect_evo.core.models.question import Question
from prefect_evo.core.search.plan import Plan

if TYPE_CHECKING:
    from pydantic_ai.models import Model


class ModelAgent(Agent):
    """A language model that reads, searches, edits and runs the gates in its workspace."""

    _block_type_name = "Pevo Model Agent"

    model: str = Field(description="PROVIDER:NAME, as pydantic-ai spells it.", examples=["ollama:qwen2.5:3b"])
    base_url: str | None = Field(None, description="The address of a server that speaks the provider's API.")
    api_key: SecretStr | None = Field(None, description="If empty, the provider's own variable is used.")
    edit_format: Literal["auto", "tools", "plain"] = Field(
        "auto", description="`plain` is for models without tool calls. `auto` finds out by trying."
    )
    max_requests: int = Field(50, ge=1, description="The most requests for one edit.")

    _uses_tools: bool | None = PrivateAttr(None)

    @property
    def label(self) -> str:
        return f"model:{self.model}"

    def knows(self, meter: Meter) -> bool:
        if meter == "tokens":
            return True
        from genai_prices import Usage, calc_price

        model = self.connect()
        try:
            calc_price(Usage(input_tokens=1), model.model_name, provider_id=model.system)
        except LookupError:
            return False
        return True

    def prepare(self, plan: Plan | None) -> None:
        self.connect()

    def edit(self, assignment: Assignment) -> None:
        from prefect_evo.core.models.editor import Editor
        from prefect_evo.core.models.worker import carry_out

        if isinstance(assignment, Commission):
            carry_out(self.connect, assignment, self.max_requests, tools=self.edit_format != "plain")
            return
        editor = Editor(self.connect, assignment, self.max_requests)
        if self.edit_format == "tools" or (self.edit_format == "auto" and self._uses_tools is not False):
            self._uses_tools = editor.with_tools() or self._uses_tools or self.edit_format == "tools"
        if not self._uses_tools:
            editor.with_plain_text()

    def advise(self, question: Question) -> str:
        return ask_model(self.connect, question)

    def connect(self) -> "Model":
        return connect(self.model, self.base_url, self.api_key.get_secret_value() if self.api_key else None)
