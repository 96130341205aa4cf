import os
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, PrivateAttr, SecretStr

from prefect_evo.blocks.agents.base import Agent, Meter
from prefect_evo.core.editing.assignment import Assignment
from prefect_evo.core.errors import PevoError
from prefect_evo.core.process import secrets
from prefect_evo.core.search.plan import Plan
from prefect_evo.core.text import one_line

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

    def prepare(self, plan: Plan) -> None:
        self.connect()

    def edit(self, assignment: Assignment) -> None:
        from prefect_evo.core.models.editor import Editor

        editor = Editor(self.connect, assignment, self.max_requests)
        if self.edit_format == "tools" or (self.edit_format == "auto" and self._uses_tools is not False):
            self._uses_tools = editor.with_tools() or self._uses_tools or self.edit_format == "tools"
        if not self._uses_tools:
            editor.with_plain_text()

    def connect(self) -> "Model":
        """A new client. Each conversation needs its own, because a client belongs to one event loop."""
        from pydantic_ai import UserError
        from pydantic_ai.models import infer_model
        from pydantic_ai.providers import infer_provider, infer_provider_class

        provider, _, name = self.model.partition(":")
        options: dict[str, Any] = {"base_url": self.base_url} if self.base_url else {}
        if self.api_key:
            options["api_key"] = self.api_key.get_secret_value()
            secrets.register(options["api_key"])
        if provider == "openai" and (self.base_url or os.environ.get("OPENAI_BASE_URL")):
            provider = (
                "openai-chat"  # Of OpenAI's two APIs, this is the one that all compatible servers have.
            )
        if provider == "ollama" and not os.environ.get("OLLAMA_BASE_URL"):
            options.setdefault("base_url", "http://localhost:11434/v1")
        try:
            if not name:
                raise UserError("it names no provider")
            return infer_model(
                f"{provider}:{name}",
                lambda kind: infer_provider_class(kind)(**options) if options else infer_provider(kind),
            )
        except (UserError, ValueError, TypeError, ImportError) as error:
            raise PevoError(
                f"The model {self.model!r} cannot be used: {one_line(str(error).split('. ')[0], 300)}",
                "write it as PROVIDER:NAME, and set the provider's key in the environment. For a local "
                "server, use openai:NAME and set OPENAI_BASE_URL.",
            ) from None
