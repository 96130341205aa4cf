"""Functions as a model's tools. What they refuse goes back to the model, and secrets do not."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from pydantic_ai import Tool, ToolFailed

from prefect_evo.core.editing.desk import Refused
from prefect_evo.hooks.secrets import mask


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
