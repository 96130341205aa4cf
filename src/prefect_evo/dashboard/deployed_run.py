"""A run that the page of `pevo up` starts. Prefect's UI has Cancel and Pause only for a deployment's run."""

import contextlib
from collections.abc import Iterator
from typing import Any

import httpx
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import State
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelling

from prefect_evo.errors import PevoError


class DeployedRun:
    def __init__(self, parameters: dict[str, Any]) -> None:
        self.was_interrupted = False
        with _server() as client:
            deployment = client.read_deployment_by_name("optimize/optimize")
            run = client.create_flow_run_from_deployment(deployment.id, parameters=parameters)
        self._id = run.id
        self._state: State[Any] | None = run.state

    @property
    def is_running(self) -> bool:
        state = self._latest_state()
        return bool(state and not state.is_final())

    @property
    def error(self) -> str | None:
        """Why it failed. None unless it has failed."""
        state = self._latest_state()
        if state and (state.is_failed() or state.is_crashed()):
            return state.message or "The run failed.\nFix: see its log in Prefect's UI."
        return None

    def interrupt(self) -> None:
        """Do what Cancel does."""
        with _server() as client:
            client.set_flow_run_state(self._id, Cancelling())
        self.was_interrupted = True

    def _latest_state(self) -> State[Any] | None:
        """None once the run has been deleted. While the server is away, what it said last."""
        if self._state and not self._state.is_final():
            with contextlib.suppress(PevoError), _server() as client:
                try:
                    self._state = client.read_flow_run(self._id).state
                except ObjectNotFound:
                    self._state = None
        return self._state


@contextlib.contextmanager
def _server() -> Iterator[SyncPrefectClient]:
    try:
        with get_client(sync_client=True) as client:
            yield client
    except ObjectNotFound:
        cause = "The Prefect server no longer has the run, or the deployment optimize/optimize."
        raise PevoError(cause, "start pevo up again.") from None
    except httpx.HTTPError:
        fix = "try again in a moment. The terminal of pevo up says if it is being started again."
        raise PevoError("The Prefect server does not answer.", fix) from None
