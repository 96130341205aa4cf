"""One pause for a deployment's run, whether it was asked for in Prefect's UI, on the page or in a terminal.

Pause in Prefect's UI suspends a run: its process ends, with the agents at work, and Resume starts the flow
anew. So a suspension is turned into the study's own pause, which Prefect shows as Paused.
"""

import contextlib
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Paused, Running

from prefect_evo.flows._display import one_retry, server_if_up
from prefect_evo.flows._runtime import STILL_ALIVE
from prefect_evo.prefect_internals import without_suspension
from prefect_evo.process.threads import repeating
from prefect_evo.steering.orders import standing_orders
from prefect_evo.study.records import Order
from prefect_evo.study.store import Study

_POLL_SECONDS = 2


@contextlib.contextmanager
def sharing_pauses(study: Study, run: int) -> Iterator[None]:
    """Keep the study's pause and the flow run's state alike while the block lasts."""
    if not (deployed := _deployed_run()):
        yield
        return
    pause = _SharedPause(study, run, deployed)
    with without_suspension(), contextlib.ExitStack() as stack:
        with one_retry():  # Its thread keeps these settings.
            stack.enter_context(repeating(_POLL_SECONDS, pause.align))
        yield
    pause.align()  # A nightly run goes on with its next study.


class _SharedPause:
    def __init__(self, study: Study, run: int, deployed: UUID) -> None:
        self._study, self._run, self._deployed = study, run, deployed
        self._was_paused = False
        """What Prefect showed last. If it shows something else, the user has changed it there."""

    def align(self) -> None:
        with server_if_up() as client:
            state = client.read_flow_run(self._deployed).state
            if not (state and (state.is_running() or state.is_paused())):
                return
            if state.is_paused() != self._was_paused and state.message != STILL_ALIVE:
                self._was_paused = state.is_paused()
                self._study.add(Order("pause" if state.is_paused() else "resume", self._run))
            is_paused = standing_orders(self._study, self._run).paused
            wanted: State[Any] = Paused() if is_paused else Running()
            if state.name != wanted.name:
                # Only a suspension needs force, which would also undo a cancel.
                client.set_flow_run_state(self._deployed, wanted, force=state.name == "Suspended")
                self._was_paused = is_paused


def _deployed_run() -> UUID | None:
    """The flow run that has Pause in the UI: this one, or the nightly run that called it."""
    if flow_run.id:
        with server_if_up() as client:
            root = client.read_flow_run(flow_run.root_flow_run_id)
            return root.id if root.deployment_id else None
    return None
