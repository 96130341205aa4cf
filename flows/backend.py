"""A flow run's machines, and seeing that none outlives it."""

import contextlib
from collections.abc import Iterator
from typing import Any

from prefect import Flow
from prefect.client.schemas.objects import FlowRun, State

from prefect_evo.blocks.choice import open_machines, sweep_sandboxes
from prefect_evo.core.config.schema import StudyConfig
from prefect_evo.core.errors import PevoError
from prefect_evo.core.machines.base import Machines
from prefect_evo.core.measure.job import errand_name
from prefect_evo.core.project import find_repo
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment
from prefect_evo.flows.support import folder_of


@contextlib.contextmanager
def on_backend(run: LiveRun) -> Iterator[None]:
    """A backend that the run is steered away from stays open for the experiments that are on it."""
    resumed = [errand_name(one) for one in run.study.db.select(Experiment, "status = 'running'")]
    with contextlib.ExitStack() as stack:
        opened: dict[str, Machines] = {}

        def machines_for(config: StudyConfig) -> Machines:
            if (spec := config.search.backend) not in opened:
                opened[spec] = stack.enter_context(open_machines(run.study.repo, config, resumed))
            return opened[spec]

        run.machines, run.machines_for = machines_for(run.config), machines_for
        yield


def _tidy(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """If the run's own process was killed, this runs in the runner or the worker that started it."""
    with contextlib.suppress(PevoError):
        sweep_sandboxes(find_repo(folder_of(flow_run.parameters["repo"])))


TIDY: dict[str, Any] = {"on_crashed": [_tidy], "on_cancellation": [_tidy]}
