"""What calls have cost, and the cap on that."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

DEFAULT_DOLLARS = 10.0
TOKENS_FOR_A_DOLLAR = 500_000
"""How tokens without a price count against a cap in dollars."""
RAISE_BUDGET = "give it a larger budget, with --max-dollars or --max-tokens."
LONG_REPLY = 16_000
"""The tokens of output that a reply is taken to have if we do not see its end."""


@dataclass(frozen=True)
class Cost:
    tokens: int = 0
    known_dollars: float = 0.0
    unpriced_tokens: int = 0
    """The part of `tokens` that `known_dollars` does not cover."""
    is_known: bool = True

    @classmethod
    def of(cls, tokens: int, dollars: float | None) -> Self:
        """Tokens that are said to be free count as unpriced, so that a cap bounds them too."""
        return cls(tokens, dollars or 0.0, 0 if dollars else tokens, dollars is not None)

    @property
    def dollars(self) -> float | None:
        return self.known_dollars if self.is_known else None

    def __bool__(self) -> bool:
        return bool(self.tokens or self.known_dollars)

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.tokens + other.tokens,
            self.known_dollars + other.known_dollars,
            self.unpriced_tokens + other.unpriced_tokens,
            self.is_known and other.is_known,
        )

    def view(self) -> dict[str, Any]:
        return {"tokens": self.tokens, "dollars": self.dollars}


def at_list_price(model: str, provider: str, *, sent: int, output: int, **cached: int) -> Cost:
    """The cost of one request. `cached` has parts of the tokens `sent`, as genai-prices names them."""
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=sent, output_tokens=output, **cached)
    dollars = None
    with contextlib.suppress(LookupError):
        dollars = float(calc_price(usage, model, provider_id=provider).total_price)
    return Cost.of(sent + output, dollars)


@dataclass(frozen=True)
class Cap:
    dollars: float | None = DEFAULT_DOLLARS
    tokens: int | None = None
    is_default: bool = True
    """The default leaves out the benchmark's cost, and agents that report none."""

    @classmethod
    def of(cls, search: Mapping[str, Any], default_dollars: float = DEFAULT_DOLLARS) -> Self:
        """The cap that these keys of `[search]` set."""
        dollars, tokens = search.get("max_dollars"), search.get("max_tokens")
        if dollars or tokens:
            return cls(dollars, tokens, is_default=False)
        return cls(default_dollars if search.get("default_budget") else None)

    def dollars_of(self, cost: Cost) -> float:
        """What counts against the cap in dollars. A cap in tokens bounds unpriced ones by itself."""
        if self.tokens:
            return cost.known_dollars
        return cost.known_dollars + cost.unpriced_tokens / TOKENS_FOR_A_DOLLAR

    def share_of(self, cost: Cost) -> float:
        """The part of the cap that this takes: 1 is all of it."""
        in_dollars = self.dollars_of(cost) / self.dollars if self.dollars else 0
        in_tokens = cost.tokens / self.tokens if self.tokens else 0
        return max(in_dollars, in_tokens)

    def less(self, spent: Cost) -> "Cap":
        """The rest of a cap that is not used up."""
        dollars = self.dollars and self.dollars - self.dollars_of(spent)
        return Cap(dollars, self.tokens and self.tokens - spent.tokens, self.is_default)

    def can_count(self, cost: Cost) -> bool:
        """A cap in tokens alone cannot count dollars alone."""
        return bool(self.dollars or cost.tokens or not cost.known_dollars)

    def in_tokens(self, cost: Cost) -> int | None:
        """The cap in tokens, if it is tokens and not dollars that this cost uses up."""
        if self.tokens:
            return self.tokens if cost.tokens / self.tokens >= self.share_of(cost) else None
        if self.dollars and cost.tokens and not cost.known_dollars:
            return round(self.dollars * TOKENS_FOR_A_DOLLAR)
        return None
