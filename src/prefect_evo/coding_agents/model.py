"""The model agent: a language model, reached through pydantic-ai. That is imported on use."""

import os
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from prefect_evo.coding_agents.base import Agent, EditRequest, Toolset
from prefect_evo.coding_agents.file_tools import FileTools
from prefect_evo.coding_agents.question import Question
from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import PevoError
from prefect_evo.hooks import secrets
from prefect_evo.progress import long_step
from prefect_evo.text import one_line
from prefect_evo.timesheet import Work

if TYPE_CHECKING:
    from pydantic_ai.models import Model


@dataclass
class ModelAgent(Agent):
    model: str
    base_url: str | None = None
    api_key: SecretStr | None = None
    edit_format: str = "auto"
    max_requests: int = 50
    _uses_tools: bool | None = field(default=None, init=False)
    can_answer = True
    keeps_budget = True

    @property
    def label(self) -> str:
        return f"model:{self.model}"

    def toolset(self, config: StudyConfig) -> Toolset:
        return "own"

    def prepare(self) -> None:
        self.connect()

    def edit(self, request: EditRequest) -> None:
        from prefect_evo.coding_agents.editor import Editor

        editor = Editor(self.connect, request, self.max_requests)
        if request.task:
            editor.carry_out(request.task, tools=self.edit_format != "plain")
            return
        if self.edit_format == "tools" or (self.edit_format == "auto" and self._uses_tools is not False):
            self._uses_tools = editor.with_tools() or self._uses_tools or self.edit_format == "tools"
        if not self._uses_tools:
            editor.with_plain_text()

    @long_step("A model is answering", Work.AGENTS)
    def ask(self, question: Question) -> str:
        from prefect_evo.coding_agents.conversation import ModelConversation

        conversation = ModelConversation(self.connect, question)
        if (copy := question.repository) and self.edit_format != "plain" and self._uses_tools is not False:
            files = FileTools(copy.workspace, copy.scope)
            answer = conversation.ask_with([files.list_files, files.read_file, files.search])
            if answer is not None:
                return answer
        return conversation.ask()

    def connect(self) -> "Model":
        """A new client. Each conversation needs its own, because a client belongs to one event loop."""
        from pydantic_ai import UserError
        from pydantic_ai.models import infer_model
        from pydantic_ai.providers import infer_provider, infer_provider_class

        provider, _, name = with_provider(self.model).partition(":")
        options: dict[str, Any] = {"base_url": self.base_url} if self.base_url else {}
        if self.api_key and (api_key := self.api_key.get_secret_value()):
            options["api_key"] = api_key
            secrets.register(api_key)
        if provider == "openai" and (self.base_url or os.environ.get("OPENAI_BASE_URL")):
            provider = "openai-chat"  # Of OpenAI's two APIs, all compatible servers have this one.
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
                "server, use ollama:NAME, or openai:NAME with OPENAI_BASE_URL.",
            ) from None


_OLLAMA_TAG = re.compile(r"((\d+x|e)?[\d.]+[bm]|latest|instruct|mini|medium|v[\d.]+|q\d\w*)(-[\w.-]+)?", re.I)


def with_provider(model: str, beside: str | None = None) -> str:
    """Spell a model as PROVIDER:NAME. A tagged name is Ollama's; a bare one has `beside`'s provider."""
    model = model.removeprefix("model:")
    first, colon, rest = model.partition(":")
    if _OLLAMA_TAG.fullmatch(rest) and first not in ("ollama", "openai"):
        return f"ollama:{model}"
    return f"{with_provider(beside).partition(':')[0]}:{model}" if beside and not colon else model
