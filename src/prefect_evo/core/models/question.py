"""Whoever plays a role is asked one question, and changes nothing."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from prefect_evo.core.config.schema import Effort
from prefect_evo.core.text import fenced

_RULING = re.compile(
    r"^\W*(?i:verdict\W*)?(PASS|REJECT|(?i:pass|reject)(?=\W*[:.]|\W*$))(?:ED)?\b\W*(.*)", re.M
)


@dataclass(frozen=True)
class Question:
    role: str
    """The text of one of the files in `agents/`."""
    request: str
    log: Path
    timeout: float
    spend: Callable[[int, float | None], None]
    give_up: Callable[[], bool] = lambda: False
    """Whether to stop waiting for the end of a usage limit."""
    history: Sequence[tuple[str, str]] = ()
    """Earlier requests, each with its answer."""
    effort: Effort | None = None


Adviser = Callable[[Question], str]
"""Raises an `AgentFailure` if it gave no answer."""


def as_data(sections: Mapping[str, str]) -> str:
    return "\n\n".join(f"## {title}\n\n{fenced(text)}" for title, text in sections.items())


def transcript(history: Sequence[tuple[str, str]]) -> str:
    return "\n\n".join(f"User: {request}\n\nAssistant: {answer}" for request, answer in history)


def rulings(answer: str) -> list[tuple[bool, str]]:
    """Each line that says PASS or REJECT: whether it passes, and the reason."""
    return [(word.upper() == "PASS", why) for word, why in _RULING.findall(answer)]
