"""A client for a model, from its name."""

import os
import re
from typing import TYPE_CHECKING, Any

from prefect_evo.core.errors import PevoError
from prefect_evo.core.text import one_line
from prefect_evo.hooks import secrets

if TYPE_CHECKING:
    from pydantic_ai.models import Model


_OLLAMA_TAG = re.compile(r"((\d+x|e)?[\d.]+[bm]|latest|instruct|mini|medium|v[\d.]+|q\d\w*)(-[\w.-]+)?", re.I)


def with_provider(model: str, beside: str | None = None) -> str:
    """As PROVIDER:NAME. A name with a tag is Ollama's, and a bare one is from the provider of `beside`."""
    model = model.removeprefix("model:")
    first, colon, rest = model.partition(":")
    if _OLLAMA_TAG.fullmatch(rest) and first not in ("ollama", "openai"):
        return f"ollama:{model}"
    return f"{with_provider(beside).partition(':')[0]}:{model}" if beside and not colon else model


def connect(model: str, base_url: str | None = None, api_key: str | None = None) -> "Model":
    """A new client. Each conversation needs its own, because a client belongs to one event loop."""
    from pydantic_ai import UserError
    from pydantic_ai.models import infer_model
    from pydantic_ai.providers import infer_provider, infer_provider_class

    provider, _, name = with_provider(model).partition(":")
    options: dict[str, Any] = {"base_url": base_url} if base_url else {}
    if api_key:
        options["api_key"] = api_key
        secrets.register(api_key)
    if provider == "openai" and (base_url or os.environ.get("OPENAI_BASE_URL")):
        provider = "openai-chat"  # Of OpenAI's two APIs, this is the one that all compatible servers have.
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
            f"The model {model!r} cannot be used: {one_line(str(error).split('. ')[0], 300)}",
            "write it as PROVIDER:NAME, and set the provider's key in the environment. For a local "
            "server, use ollama:NAME, or openai:NAME with OPENAI_BASE_URL.",
        ) from None
