"""The loop. There are no rounds: when one experiment ends the next starts, from the tree as it is then."""

from pathlib import Path
from typing import Any

from prefect.client.schemas.objects import State
from prefect.futures import PrefectFuture, as_completed, wait
from prefect.runtime import flow_run
from prefect.states import Cancelled
from prefect.task_runners import ThreadPoolTaskRunner

from prefect_evo.blocks.crew import Crew
from prefect_evo.core.errors import Interrupted
from prefect_evo.core.process.supervisor import current_supervisor
from prefect_evo.core.report.summary import summarize
from prefect_evo.core.search.lifecycle import finish, open_run, unmeasured
from prefect_evo.core.search.run import LiveRun
from prefect_evo.flows.support import discreet_flow, obeying_cancel
from prefect_evo.tasks.baseline import measure_baseline
from prefect_evo.tasks.experiment import run_experiment
from prefect_evo.tasks.headline import compare_best
from prefect_evo.tasks.select_frontier import select_frontier


@discreet_flow(name="optimize", task_runner=ThreadPoolTaskRunner(max_workers=256))
def optimize(
    repo: str,
    *,
    study: str | None = None,
    agent: str | None = None,
    experiments: int | None = None,
    parallel: int | None = None,
    strategy: str | None = None,
    stall: int | None = None,
    seed: int | None = None,
    target: float | None = None,
    time_limit: float | None = None,
    max_tokens: int | None = None,
    max_dollars: float | None = None,
    agent_timeout: float | None = None,
    rebase: bool = False,
    allow_dirty: bool = False,
    check: bool = True,
) -> dict[str, Any] | State[Any]:
    """Run experiments on a study until a stop rule is met, and return what `pevo status --json` shows.

    An option that is left empty comes from pevo.toml.

    Args:
        repo: The absolute path of the repository, on the machine that runs the flow.
        study: The study's name, if it is not the current one.
        agent: tuner, model:PROVIDER:NAME, command:SHELL or block:TYPE/NAME.
        experiments: How many more experiments to run.
        parallel: How many experiments may be in flight.
        strategy: argmax, top-k, epsilon-greedy, softmax, pareto-per-task or weighted.
        stall: Stop after this many experiments without a new best. 0 never stops early.
        seed: Makes the search's choices repeatable.
        target: Stop once the best score is this good.
        time_limit: Stop after this many seconds.
        max_tokens: Stop once models have used this many tokens.
        max_dollars: Stop once models have cost this much.
        agent_timeout: The most seconds for one agent call.
        rebase: Start a new epoch from the repository's HEAD.
        allow_dirty: Start an epoch although files in scope have uncommitted changes.
        check: Before a new epoch, check that the benchmark notices broken code.
    """
    search = {
        "agent": agent,
        "agent_timeout": agent_timeout,
        "parallel": parallel,
        "strategy": strategy,
        "seed": seed,
    }
    stops = {"experiments": experiments, "stall": stall, "target": target, "time_limit": time_limit}
    options = {**search, **stops, "max_tokens": max_tokens, "max_dollars": max_dollars}
    start: dict[str, Any] = {
        "rebase": rebase,
        "allow_dirty": allow_dirty,
        "check": check,
        "flow_run": flow_run.id,
    }
    try:
        with open_run(Path(repo).expanduser(), study, options, **start) as run, obeying_cancel():
            crew = Crew(run.plan)
            if run.plan.new_epoch:
                measure_baseline(run, crew.backend)
            with run.time_limited():
                _search(run, crew)
            compare_best(run, crew.backend)
            finish(run)
            return summarize(run.study)
    except (Interrupted, KeyboardInterrupt):
        return Cancelled(message="Interrupted. What had finished is stored, and the next run carries on.")


def _search(run: LiveRun, crew: Crew) -> None:
    waiting = unmeasured(run)
    in_flight: list[PrefectFuture[Any]] = []
    try:
        while True:
            while len(in_flight) < run.config.search.parallel and (waiting or not run.rules.reached()):
                experiment = waiting.pop(0) if waiting else select_frontier(run, crew.agent.label)
                in_flight.append(run_experiment.submit(run, crew, experiment))
            if not in_flight:
                return
            finished = next(as_completed(in_flight))
            in_flight.remove(finished)
            finished.result()
    finally:
        current_supervisor().stop()
        wait(in_flight)
