"""Trying again, and waiting out what passes: usage limits, outages and machines that are out of reach.

A backend or a model's server that has never answered is not waited for, since its settings are the likelier
cause.
"""

import contextlib
import json
import math
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from prefect_evo.errors import Outage, PevoError, Unreachable, UsageLimit
from prefect_evo.hooks import locations
from prefect_evo.hooks.secrets import mask
from prefect_evo.process.supervisor import current_supervisor
from prefect_evo.progress import long_step, progress
from prefect_evo.text import one_line
from prefect_evo.timesheet import Work

T = TypeVar("T")

FIRST_PAUSE, LONGEST_PAUSE = 60, 15 * 60
"""Between tries, where nothing says when a usage limit ends. An outage gets a sixth of each."""
LONGEST_WAIT = 24 * 3600


@dataclass(frozen=True)
class Waits:
    """The waits of one run. Each is a file in a folder, so that other processes can show it."""

    folder: Path
    asked_to_stop: Callable[[], bool]
    is_paused: Callable[[], bool]

    @contextlib.contextmanager
    def shown(self, reason: str, until: float) -> Iterator[None]:
        file, wait = self.folder / uuid.uuid4().hex, {"reason": reason, "until": until, "role": role.get("")}
        locations.write(file, mask(json.dumps(wait)))
        try:
            yield
        finally:
            file.unlink(missing_ok=True)


current_waits: ContextVar[Waits] = ContextVar("waits")
"""Set inside a run. Outside one, somebody is there to read an error, so only usage limits are waited out."""
role: ContextVar[str] = ContextVar("role")
"""Who waits, if it is not the agent that edits."""


def waits_in(folder: Path) -> list[dict[str, Any]]:
    texts = (locations.read(folder / name) for name in locations.names_in(folder))
    return [json.loads(text) for text in texts if text]


def retried(
    act: Callable[[], T], *, on: type[Exception], pauses: Sequence[float], timeout: float = math.inf
) -> T:
    """Call `act`, and again after each pause for as long as it raises `on`. A stop of the run ends it."""
    import tenacity

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(on),
        wait=tenacity.wait_chain(*map(tenacity.wait_fixed, pauses)),
        stop=tenacity.stop_after_attempt(len(pauses) + 1) | tenacity.stop_after_delay(timeout),
        sleep=current_supervisor().sleep,
        reraise=True,
    )(act)


def wait_out(act: Callable[[], T], give_up: Callable[[], bool] = lambda: False) -> T:
    """Call `act`, and again after each trouble that passes, with growing pauses.

    Raises the trouble once `give_up` says so, the run is asked to stop, or it would last past a day.
    A paused run does not try again until it is resumed.
    """
    from tenacity import RetryCallState, Retrying

    waits, deadline = current_waits.get(None), time.time() + LONGEST_WAIT
    troubles: list[UsageLimit | PevoError] = []

    def has_to_end() -> bool:
        return give_up() or bool(waits and waits.asked_to_stop())

    def passes(state: RetryCallState) -> bool:
        error = state.outcome and state.outcome.exception()
        if not (isinstance(error, UsageLimit) or (isinstance(error, Unreachable) and error.kind != "key")):
            return False
        troubles.append(error)
        return bool(waits) or not isinstance(error, Outage | Unreachable)

    def pause(state: RetryCallState) -> float:
        trouble, usual = troubles[-1], min(FIRST_PAUSE * 2 ** min(state.attempt_number - 1, 9), LONGEST_PAUSE)
        if isinstance(trouble, Outage):  # An overloaded service asks for a second, again and again.
            return max(trouble.ends(0) - time.time(), usual / 6)
        return trouble.ends(usual) - time.time() if isinstance(trouble, UsageLimit) else usual / 6

    def sleep(seconds: float) -> None:
        trouble, until = troubles[-1], time.time() + seconds
        if until > deadline or has_to_end():
            raise trouble
        reason = one_line(trouble.cause if isinstance(trouble, PevoError) else trouble.reason, 400)
        progress.warning(f"{reason} Trying again at {time.strftime('%H:%M:%S', time.localtime(until))}.")
        shown = long_step("Waiting to try again", Work.PAUSED, about=seconds)
        with shown, waits.shown(reason, until) if waits else contextlib.nullcontext():
            # By the wall clock, which runs on while a laptop sleeps.
            while time.time() < until or (waits and waits.is_paused()):
                current_supervisor().sleep(0.3)
                if has_to_end():
                    raise trouble

    return Retrying(retry=passes, wait=pause, sleep=sleep)(act)
