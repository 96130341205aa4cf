"""Questions to whoever plays a role."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from prefect_evo.budget.pool import Account
from prefect_evo.coding_agents.readable_copy import ReadableCopy
from prefect_evo.config.schema import Effort
from prefect_evo.text import fenced

_RULING = re.compile(
    r"^\W*(?i:verdict\W*)?(PASS|REJECT|(?i:pass|reject)(?=\W*[:.]|\W*$))(?:ED)?\b(?=\W*(.*))", re.M
)
_REFUSAL = re.compile(
    r"\b(I|we)( (must|will|have to|need to|therefore|hereby|am going to))* \W*(reject|refuse|veto)\b"
    r"|\b(must|should|has to) be \W*rejected\b|\b(I|we) (cannot|can't|can not) \W*(pass|approve|accept)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Question:
    """A request to a model or a host that only reads and answers."""

    role: str
    """The text of one of the files in `agents/`."""
    request: str
    log: Path
    timeout: float
    spend: Account
    give_up: Callable[[], bool] = lambda: False
    """Whether to stop waiting for the end of a usage limit."""
    history: Sequence[tuple[str, str]] = ()
    """Earlier requests, each with its answer."""
    effort: Effort | None = None
    repository: ReadableCopy | None = None
    """Files that it may read with tools."""


def as_data(sections: Mapping[str, str]) -> str:
    return "\n\n".join(f"## {title}\n\n{fenced(text)}" for title, text in sections.items())


def transcript(history: Sequence[tuple[str, str]]) -> str:
    return "\n\n".join(f"User: {request}\n\nAssistant: {answer}" for request, answer in history)


def rulings(answer: str) -> list[tuple[bool, str]]:
    """Each line that says PASS or REJECT: whether it passes, and the reason. A refusal may be in prose."""
    if lines := _RULING.findall(answer):
        return [(word.upper() == "PASS", why) for word, why in lines]
    return [(False, answer)] if _REFUSAL.search(answer) else []
