"""What models have cost, where no study keeps the books."""

import threading
from collections.abc import Callable
from typing import Any

Spender = Callable[[int, float | None], None]


class Tally:
    def __init__(self, onward: Spender | None = None) -> None:
        self.tokens = 0
        self.dollars: float | None = 0.0
        """None once a call had no known price."""
        self._onward = onward
        self._lock = threading.Lock()

    def add(self, tokens: int, dollars: float | None) -> None:
        with self._lock:
            self.tokens += tokens
            self.dollars = None if dollars is None or self.dollars is None else self.dollars + dollars
        if self._onward:
            self._onward(tokens, dollars)

    def view(self) -> dict[str, Any]:
        return {"tokens": self.tokens, "dollars": self.dollars}
