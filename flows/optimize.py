"""The loop. There are no rounds: when one experiment ends the next starts, from the tree as it is then.

select frontier > ideate > materialize workspace > edit > admit > gate > benchmark > judge
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from queue import Empty, SimpleQueue
from typing import Any

from prefect.client.schemas.objects import State
from prefect.futures import PrefectFuture, wait
from prefect.runtime import flow_run, task_run
from prefect.states import Cancelled, Completed
from prefect.task_runners import ThreadPoolTaskRunner

from prefect_evo.config.schema import Search
from prefect_evo.errors import (
    Aborted,
    AgentFailure,
    Failure,
    Interrupted,
    MachineLost,
    Unreachable,
    WorkspaceLost,
)
from prefect_evo.evaluation.values import Evaluation, Revision
from prefect_evo.findings import awaits_whole_gate
from prefect_evo.flows._display import announce_finish, announce_verdict, publishing_progress
from prefect_evo.flows._head_start import HeadStart
from prefect_evo.flows._pausing import sharing_pauses
from prefect_evo.flows._runtime import CLEANUP_HOOKS, folder_of, masked_flow, obeying_cancel, untagged
from prefect_evo.outcome import Outcome
from prefect_evo.process.supervisor import current_supervisor
from prefect_evo.search.agents import RunAgents
from prefect_evo.search.closing import remeasure_wins
from prefect_evo.search.context import RunContext
from prefect_evo.search.edits import after_edit, starting_commit
from prefect_evo.search.head_start import may_start_early
from prefect_evo.search.places import has_room, keeps_agents_busy
from prefect_evo.search.planner import ExperimentPlanner
from prefect_evo.search.probe_writer import needs_probe
from prefect_evo.search.profiles import needs_profile
from prefect_evo.search.retrying import steps_to_retry, wins_to_retry
from prefect_evo.search.review import unread_wins
from prefect_evo.search.run_budget import record_usage
from prefect_evo.search.runs import RunState, open_run, unevaluated
from prefect_evo.search.stopping import ASKED, Stop
from prefect_evo.search.verdict import abort, admit, conclude, give_verdict, store_runs
from prefect_evo.search.whole_gates import Pace
from prefect_evo.sharing.clone import in_clone
from prefect_evo.steering.automation import read_request
from prefect_evo.steering.orders import POLL_SECONDS, abortable, standing_orders
from prefect_evo.study.records import Experiment, ExperimentPhase, SeenEvent
from prefect_evo.tasks.base import RETRIES, step
from prefect_evo.tasks.evaluation import as_tasks
from prefect_evo.tasks.experiment import (
    edit,
    ideate,
    judge,
    materialize_workspace,
    profile,
    select_frontier,
)
from prefect_evo.tasks.study import (
    add_probe,
    compare_best,
    follow_branch,
    measure_baseline,
    read_again,
    whole_gates,
)
from prefect_evo.workspace.local import lease_slot

MOST_WAITING = 32
"""Past this many wins that wait for their verifier, each holds a slot again."""
PROFILE_PATIENCE = 6
"""The seconds that a busy search lets an agent wait for a profile. It can still ask for one itself."""


@masked_flow(
    name="optimize", task_runner=ThreadPoolTaskRunner(max_workers=3 * 256 + MOST_WAITING), **CLEANUP_HOOKS
)
@in_clone()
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
    lines: int | None = None,
    stall: int | None = None,
    seed: int | None = None,
    target: float | None = None,
    time_limit: float | None = None,
    max_tokens: int | None = None,
    max_dollars: float | None = None,
    default_budget: bool | None = None,
    max_benchmark_runs: int | None = None,
    agent_timeout: float | None = None,
    effort: str | None = None,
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

    An option that is left empty comes from pevo.toml. Times are in seconds.

    Args:
        repo: The absolute path of the repository on the machine that runs the flow, or its git URL.
        study: The study's name, if it is not the current one.
        agent: A host such as claude-code, tuner, model:PROVIDER:NAME, command:SHELL or block:TYPE/NAME.
            Several share the run.
        experiments: Stop after this many more experiments by agents.
        backend: Where to measure: worktree, pool:PATHS, ssh:HOSTS, manual:PREFIX, modal, e2b, daytona,
            ray:ADDRESS, dask:ADDRESS or block:TYPE/NAME.
        sandboxes: The most remote machines or containers at once.
        parallel: How many agents work at once, up to 256.
        strategy: How a parent is chosen: lines, argmax, top-k, epsilon-greedy, softmax, pareto-per-task or
            weighted.
        lines: How many lines, or chains of experiments by one agent, a search starts with.
        stall: Stop after this many experiments in a row without a new best. 0 turns the rule off.
        seed: Makes the search's choices repeatable.
        target: Stop once the best score is this good.
        time_limit: Stop as soon as this time is up.
        max_tokens: Stop once models have used this many tokens.
        max_dollars: Stop once models and benchmark runs have cost this much.
        default_budget: Keep models to 10 dollars if no other budget is set.
        max_benchmark_runs: Run the benchmark at most this often.
        agent_timeout: The time for one agent call.
        effort: How hard models and hosts think: low, medium, high or max.
        combine: Merge wins from different branches.
        refine: The tuner's tries at constants that a win marked.
        escalate: Replace a line that has stalled with a fresh one.
        rebase: Start a new epoch from the repository's HEAD.
        allow_dirty: Start an epoch although files in scope have uncommitted changes.
        check: Before a new epoch, check that the benchmark notices broken code.
        follow: A branch, or REMOTE/BRANCH. If it has moved, start from it and try unshipped wins again.
        event: Set by the trigger on a request event. Leave it empty.
    """
    options = {name: value for name, value in locals().items() if name in Search.model_fields}
    folder = folder_of(repo)
    if event:
        if not (request := read_request(event)):
            return Completed(name="Skipped", message="This request has had its run.")
        event, folder, study, options = request
    start: dict[str, Any] = {"rebase": rebase, "allow_dirty": allow_dirty, "check": check}
    try:
        tip = follow_branch(folder, study, follow) if follow else None
        with (
            open_run(folder, study, options, tip=tip, flow_run=flow_run.id, **start) as run,
            obeying_cancel(),
            untagged(),
            publishing_progress(run.context.study),
            sharing_pauses(run.context.study, run.number),
        ):
            if event:  # Only now, since a request that finds the study busy comes again.
                run.context.study.add(SeenEvent(event))
            run.finish(run_phases(run, RunAgents(run.context), following=bool(follow)))
            return announce_finish(run.context.study)
    except (Interrupted, KeyboardInterrupt):
        return Cancelled(message="Interrupted. What had finished is stored, and the next run carries on.")


def run_phases(run: RunState, agents: RunAgents, *, following: bool) -> Stop:
    """The baseline, a probe, earlier wins, the search, the best against the baseline, and its profile."""
    stop = run.rules.out_of_time
    may_start = may_start_early(run.context, has_readers=bool(agents.readers), following=following)
    with HeadStart(run, partial(search, run, agents)) as head_start:
        let_agents_start = head_start.begin if may_start else None
        if not has_baseline(run, let_agents_start):
            return ASKED
        with run.time_limited():
            ask_models(run, agents, let_agents_start)
            run.can_judge.set()
            if head_start.has_begun:
                stop = head_start.result()
            else:
                retry_earlier_wins(run, agents, following=following)
                stop = search(run, agents)
            run.wait_while_paused()
            if stop is not ASKED:
                check_whole_gates(run, agents)
    with run.stoppable():
        compare_best(run.context)
        if agents.readers and needs_profile(run.context, best := run.context.study.best()):
            profile(run.context, best)
    return stop


def check_whole_gates(run: RunState, agents: RunAgents) -> None:
    """Run the gates of many minutes on the best. Steps that built on one that fails get another try."""
    if awaits_whole_gate(run.context.study.best().findings):
        with run.stoppable():
            whole_gates(run.context)
            for experiment in steps_to_retry(run.context):
                run_experiment(run, agents, experiment)


def ask_models(run: RunState, agents: RunAgents, let_agents_start: Callable[[], None] | None) -> None:
    """For a probe, if the epoch lacks one, and about the wins that the verifier has not read."""
    if agents.probe_writer and needs_probe(run.context) and run.wait_while_paused():
        if let_agents_start:
            let_agents_start()
        with run.stoppable():
            add_probe(run.context, agents.probe_writer)
    if agents.verifier and unread_wins(run.context.study) and run.wait_while_paused():
        with run.stoppable():
            read_again(run.context, agents.verifier)


def has_baseline(run: RunState, let_agents_start: Callable[[], None] | None = None) -> bool:
    """Measure the baseline of a new epoch. False if the run was stopped before that was done."""
    if not run.context.epoch.new_epoch:
        return True
    with run.stoppable():
        if run.wait_while_paused():
            measure_baseline(run.context, let_agents_start)
            run.note_calibration()
            return True
    return False


def retry_earlier_wins(run: RunState, agents: RunAgents, *, following: bool) -> None:
    """Evaluate the unshipped wins of earlier epochs, and those that went with a withdrawn step, in turn."""
    left_over = unevaluated(run.context.study) if following else ()
    earlier = chain(left_over, wins_to_retry(run.context, following=following), steps_to_retry(run.context))
    while run.wait_while_paused() and (experiment := next(earlier, None)):
        run_experiment(run, agents, experiment)


def search(run: RunState, agents: RunAgents) -> Stop:
    """Keep experiments in flight until a stop rule is met and all have ended."""
    study, planner = run.context.study, ExperimentPlanner(agents, run.rules)
    waiting = unevaluated(study)
    in_flight: dict[PrefectFuture[Any], Experiment] = {}
    ended = SimpleQueue[PrefectFuture[Any]]()
    pace = Pace()
    try:
        while True:
            run.obey_orders()
            context, stop = run.context, run.rules.reached()
            if not (stop or run.paused) and pace.is_due(context, run.rules.seconds_left):
                with pace.checking():
                    check_whole_gates(run, agents)
                continue
            at_work = len(in_flight) - min(run.waiting_for_verifier(), MOST_WAITING)
            is_free = has_room(study, context.config.search.parallel, at_work, context.usual_edit_seconds)
            may_start = is_free and not run.paused and ended.empty()
            if may_start and (experiment := next_experiment(run, planner, waiting, stop)):
                future = run_experiment.submit(run, agents, experiment)
                in_flight[future] = experiment
                future.add_done_callback(ended.put)
                continue
            if stop and run.can_judge.is_set() and not (in_flight or waiting):
                return stop
            with suppress(Empty):
                if (future := ended.get(timeout=POLL_SECONDS)).state.is_cancelled():
                    raise Interrupted
                future.result()
                run.rules.record(study.get(in_flight.pop(future).id))
            current_supervisor().raise_if_stopped()
    except BaseException:
        current_supervisor().stop()
        wait(list(in_flight))
        raise


def next_experiment(
    run: RunState, planner: ExperimentPlanner, waiting: list[Experiment], stop: Stop | None
) -> Experiment | None:
    """An edit that the last run left, one of the search's own moves, or an agent's turn while those last."""
    if waiting:
        return waiting.pop(0)
    context = run.context
    experiment = planner.own_move(context) if run.rules.allows_own_moves(stop) else None
    if not (experiment or stop) and planner.has_room_for_turn(context):
        chosen = select_frontier(context.spec, context.seed_for("parent", context.study.last_number()))
        experiment = planner.next_turn(context, chosen)
    if experiment:
        run.rules.start(experiment)
    return experiment


@step("experiment", "{experiment.id} from {experiment.parent}", leases=True)
def run_experiment(run: RunState, agents: RunAgents, experiment: Experiment) -> State[Any]:
    """Take one experiment from its stored phase to its verdict, which names the final state."""
    study = run.context.study
    experiment = study.get(experiment.id)
    try:
        with abortable(study, experiment):
            while experiment.phase is not ExperimentPhase.DONE:  # A repair goes round once more.
                if experiment.phase.awaits_edit:
                    with (
                        profiling_parent(run, agents, experiment),
                        run.context.editing.one_of(run.context.config.search.parallel),
                    ):
                        experiment = propose(run.context, agents, experiment)
                else:
                    run.wait_until_it_can_judge()
                    repair = agents.may_repair(experiment)
                    experiment = evaluate(run.context, agents, experiment, repair=repair)
            profile_ahead(run.context, agents, experiment)
    except Aborted:
        experiment = abort(study, experiment)
    except (MachineLost, Unreachable) as lost:
        if isinstance(lost, Unreachable) and not standing_orders(study, run.number).stop:
            raise
        reason = f"it could not be measured. {lost.cause}"
        experiment = conclude(study, experiment, Outcome.INFRASTRUCTURE, reason)
    except WorkspaceLost:
        if task_run.run_count <= RETRIES:
            raise
        reason = f"its workspace was deleted {RETRIES + 1} times"
        experiment = conclude(study, experiment, Outcome.BAD_EDIT, reason)
    return announce_verdict(study, experiment)


@contextmanager
def profiling_parent(run: RunState, agents: RunAgents, experiment: Experiment) -> Iterator[None]:
    """Take the profile for a brief. Where agents should not wait, a slow one goes on during the block."""
    context, parent = run.context, run.context.study.get(experiment.parent)
    is_pressed = keeps_agents_busy(context.config.search.parallel, context.usual_edit_seconds)
    if not (agents.editor_of(experiment).reads_brief and needs_profile(context, parent)):
        yield
    elif run.can_judge.is_set() and not is_pressed:
        profile(context, parent)
        yield
    else:
        taking = profile.submit(context, parent)
        taking.wait(PROFILE_PATIENCE)
        yield
        taking.wait()


def profile_ahead(context: RunContext, agents: RunAgents, done: Experiment) -> None:
    """A new best is the next parent, so its profile is taken while the agents are still at other work."""
    if not (agents.readers and keeps_agents_busy(context.config.search.parallel, context.usual_edit_seconds)):
        return
    if context.study.best(extendable=True).id == done.id and needs_profile(context, done):
        profile(context, done)


def propose(context: RunContext, agents: RunAgents, experiment: Experiment) -> Experiment:
    """Ideate, materialize a workspace and edit. It ends in a commit, or in the agent's failure."""
    study, spec, failure = context.study, context.spec, None
    agent, parent = agents.editor_of(experiment), study.get(experiment.parent)
    reads, first = agent.reads_brief, experiment.attempt == 1
    seed = context.seed_for("brief", experiment.id)
    toolset = agent.toolset(context.config)
    brief = ideate(spec, parent, experiment, seed=seed, read=reads, toolset=toolset)
    try:
        with lease_slot(spec, "edit") as slot:
            start = Revision(id=experiment.id, commit=starting_commit(study, experiment))
            logs = study.evidence_dir(experiment.id, experiment.attempt)
            setup = reads and not context.executor.remote
            workspace = materialize_workspace(spec, start, slot.folder, logs=logs, setup=setup)
            edit(context, agents, study.get(experiment.id), brief, workspace)
    except Failure as error:
        failure = error
    edited = after_edit(study, experiment, failure)
    if first:  # An agent may well have nothing to say to a repair.
        own_failure = failure if isinstance(failure, AgentFailure) else None
        agents.selector.record_result(experiment.agent, own_failure)
    return edited


def evaluate(
    context: RunContext, agents: RunAgents, experiment: Experiment, *, repair: bool = False
) -> Experiment:
    """Admit, gate, benchmark and judge. It ends in a verdict or, with `repair`, in a call for one."""
    experiment = admit(context, experiment, repair=repair)
    if experiment.phase is not ExperimentPhase.EVALUATING:
        return experiment
    with context.measuring.one_of(context.config.search.parallel):
        evaluation = measure(context, experiment)
        if evaluation.outcome is Outcome.INFRASTRUCTURE:  # No fault of the edit's, so once more.
            store_runs(context.study, evaluation, usage=False)
            evaluation = measure(context, experiment)
    # Only a would-be win has anything left to weigh, and so is worth a task run.
    decide = judge if evaluation.outcome is Outcome.BETTER else give_verdict
    experiment = decide(context, experiment, evaluation, agents.verifier, repair=repair, counted=True)
    remeasure_wins(context)
    return experiment


def measure(context: RunContext, experiment: Experiment) -> Evaluation:
    """Run the stages, within the experiment's share of a cap on benchmark runs."""
    with context.shares.share(context.study, context.config, context.run) as most:
        evaluation = context.executor.evaluate(context.request(experiment).but(most_runs=most), as_tasks)
        record_usage(context.study, evaluation.measurements, context.run)
    return evaluation
