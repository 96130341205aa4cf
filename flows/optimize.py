"""The loop. There are no rounds: when one experiment ends the next starts, from the tree as it is then."""

from contextlib import suppress
from itertools import chain
from queue import Empty, SimpleQueue
from typing import Any

from prefect.client.schemas.objects import State
from prefect.futures import PrefectFuture, wait
from prefect.runtime import flow_run
from prefect.states import Cancelled, Completed
from prefect.task_runners import ThreadPoolTaskRunner

from prefect_evo.blocks.crew import Crew
from prefect_evo.core.control.incoming import accept_request
from prefect_evo.core.control.orders import POLL_SECONDS
from prefect_evo.core.errors import Interrupted
from prefect_evo.core.process.supervisor import current_supervisor
from prefect_evo.core.search.lifecycle import finish, open_run, unmeasured
from prefect_evo.core.search.retrying import wins_to_retry
from prefect_evo.core.search.run import LiveRun
from prefect_evo.flows.backend import TIDY, on_backend
from prefect_evo.flows.display import announce_finish, showing
from prefect_evo.flows.support import discreet_flow, folder_of, obeying_cancel, untagged
from prefect_evo.tasks.baseline import measure_baseline
from prefect_evo.tasks.experiment import run_experiment
from prefect_evo.tasks.follow_branch import follow_branch
from prefect_evo.tasks.headline import compare_best
from prefect_evo.tasks.select_frontier import select_frontier


@discreet_flow(name="optimize", task_runner=ThreadPoolTaskRunner(max_workers=256), **TIDY)
def optimize(
    repo: str,
    *,
    study: str | None = None,
    agent: str | list[str] | None = None,
    experiments: int | None = None,
    backend: str | None = None,
    sandboxes: int | None = None,
    parallel: int | None = None,
    strategy: str | None = None,
    stall: int | None = None,
    seed: int | None = None,
    target: float | None = None,
    time_limit: float | None = None,
    max_tokens: int | None = None,
    max_dollars: float | None = None,
    agent_timeout: float | None = None,
    combine: bool | None = None,
    refine: int | None = None,
    escalate: bool | None = None,
    rebase: bool = False,
    allow_dirty: bool = False,
    check: bool = True,
    follow: str | None = None,
    event: str | None = None,
) -> dict[str, Any] | State[Any]:
    """Run experiments on a study until a stop rule is met, and return what `pevo status --json` shows.

    An option that is left empty comes from pevo.toml.

    Args:
        repo: The absolute path of the repository, on the machine that runs the flow.
        study: The study's name, if it is not the current one.
        agent: A host such as claude-code, tuner, model:PROVIDER:NAME, command:SHELL or block:TYPE/NAME.
            Several share the experiments by their wins and their cost.
        experiments: How many more experiments to run.
        backend: Where to measure: worktree, pool:PATHS, ssh:HOSTS, manual:PREFIX, modal, e2b, daytona,
            ray, dask or block:TYPE/NAME.
        sandboxes: The most sandboxes at once.
        parallel: How many experiments may be in flight.
        strategy: argmax, top-k, epsilon-greedy, softmax, pareto-per-task or weighted.
        stall: Stop after this many experiments without a new best. 0 never stops early.
        seed: Makes the search's choices repeatable.
        target: Stop once the best score is this good.
        time_limit: Stop after this many seconds.
        max_tokens: Stop once models have used this many tokens.
        max_dollars: Stop once models have cost this much.
        agent_timeout: The most seconds for one agent call.
        combine: Merge wins from different branches, and measure them together.
        refine: How many experiments the tuner gets for constants that a win has marked.
        escalate: Before a stall ends the run, give one experiment to ultracode.
        rebase: Start a new epoch from the repository's HEAD.
        allow_dirty: Start an epoch although files in scope have uncommitted changes.
        check: Before a new epoch, check that the benchmark notices broken code.
        follow: A branch, or REMOTE/BRANCH. If it has moved, start from it and try unshipped wins again.
        event: Set by the trigger on a request event. Leave it empty.
    """
    search = {
        "agent": agent,
        "agent_timeout": agent_timeout,
        "backend": backend,
        "sandboxes": sandboxes,
        "parallel": parallel,
        "strategy": strategy,
        "seed": seed,
        "combine": combine,
        "refine": refine,
        "escalate": escalate,
    }
    stops = {"experiments": experiments, "stall": stall, "target": target, "time_limit": time_limit}
    options = {**search, **stops, "max_tokens": max_tokens, "max_dollars": max_dollars}
    folder = folder_of(repo)
    if event:
        if not (request := accept_request(event)):
            return Completed(name="Skipped", message="This request has had its run.")
        folder, study, options = request
    start: dict[str, Any] = {"rebase": rebase, "allow_dirty": allow_dirty, "check": check}
    try:
        tip = follow_branch(folder, study, follow) if follow else None
        with (
            open_run(folder, study, options, tip=tip, flow_run=flow_run.id, **start) as run,
            obeying_cancel(),
            untagged(),
            showing(run),
            on_backend(run),
        ):
            crew = Crew(run)
            if run.plan.new_epoch:
                measure_baseline(run)
            with run.time_limited():
                _retry_earlier_wins(run, crew, following=bool(follow))
                _search(run, crew)
            compare_best(run)
            finish(run)
            return announce_finish(run.study)
    except (Interrupted, KeyboardInterrupt):
        return Cancelled(message="Interrupted. What had finished is stored, and the next run carries on.")


def _retry_earlier_wins(run: LiveRun, crew: Crew, *, following: bool) -> None:
    for experiment in chain(unmeasured(run) if following else (), wins_to_retry(run, following=following)):
        run_experiment(run, crew, experiment)
    run.rules.since_best = 0  # They are no sign of a stall.


def _search(run: LiveRun, crew: Crew) -> None:
    waiting = unmeasured(run)
    in_flight: list[PrefectFuture[Any]] = []
    ended = SimpleQueue[PrefectFuture[Any]]()
    try:
        while True:
            run.obey_orders()
            if not (in_flight or waiting) and run.rules.reached():
                return
            while len(in_flight) < run.config.search.parallel and not run.paused:
                if not waiting and run.rules.reached():
                    break
                experiment = waiting.pop(0) if waiting else select_frontier(run, crew.agenda)
                in_flight.append(run_experiment.submit(run, crew, experiment))
                in_flight[-1].add_done_callback(ended.put)
            with suppress(Empty):
                finished = ended.get(timeout=POLL_SECONDS)
                in_flight.remove(finished)
                finished.result()
            current_supervisor().raise_if_stopped()
    finally:
        current_supervisor().stop()
        wait(in_flight)
