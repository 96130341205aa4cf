"""A study by plain agents, for a suite. What each leaves after a turn gets an experiment's verdict."""

from typing import Any

from prefect.client.schemas.objects import State
from prefect.futures import as_completed, wait
from prefect.runtime import flow_run
from prefect.states import Cancelled

from prefect_evo.coding_agents.base import agent_from
from prefect_evo.config.load import load_config
from prefect_evo.errors import Aborted, Interrupted, PevoError
from prefect_evo.flows._display import announce_finish, announce_verdict, publishing_progress
from prefect_evo.flows._runtime import CLEANUP_HOOKS, folder_of, masked_flow, obeying_cancel, untagged
from prefect_evo.flows.optimize import check_whole_gates, evaluate, has_baseline
from prefect_evo.process.supervisor import current_supervisor
from prefect_evo.search.agents import RunAgents
from prefect_evo.search.probe_writer import needs_probe
from prefect_evo.search.runs import RunState, open_run, unevaluated
from prefect_evo.search.stopping import ASKED, Stop
from prefect_evo.search.verdict import abort
from prefect_evo.steering.orders import POLL_SECONDS, abortable, standing_orders
from prefect_evo.study.records import Experiment, ExperimentPhase
from prefect_evo.suites.plain import PlainAgent
from prefect_evo.tasks.base import step
from prefect_evo.tasks.study import add_probe, compare_best

_FINISHED = Stop("finished", "each plain agent had used its budget, or had nothing more to change")
_LEAST_SECONDS = 2
"""No turn starts with less time than this."""


@masked_flow(name="plain", **CLEANUP_HOOKS)
def plain(repo: str, *, agents: int, time_limit: float) -> dict[str, Any] | State[Any]:
    """Have independent plain agents share the budget in pevo.toml, less what they have used before."""
    # With a count, it never takes over the options of a run that was cut short.
    options = {"time_limit": time_limit, "experiments": load_config(folder_of(repo)).search.experiments}
    try:
        with (
            open_run(folder_of(repo), None, options, flow_run=flow_run.id) as run,
            obeying_cancel(),
            untagged(),
            publishing_progress(run.context.study),
        ):
            run.finish(_run_phases(run, RunAgents(run.context), agents))
            return announce_finish(run.context.study)
    except (Interrupted, KeyboardInterrupt):
        return Cancelled(message="Interrupted. What had finished is stored, and the next run carries on.")


def _run_phases(run: RunState, team: RunAgents, among: int) -> Stop:
    if not team.readers:
        raise PevoError("A plain agent must read a prompt, and the tuner does not.", "name another `agent`.")
    if not has_baseline(run):
        return ASKED
    context = run.context
    if team.probe_writer and needs_probe(context):
        add_probe(context, team.probe_writer)
    for experiment in unevaluated(context.study):
        evaluate(context, team, experiment)
    label = team.readers[0]
    agent = agent_from(next(spec for spec in context.config.agents if agent_from(spec).reads_brief))
    rivals = [PlainAgent(context, agent, label, line, among) for line in range(1, among + 1)]
    futures = [work_alone.submit(run, team, rival) for rival in rivals]
    try:
        for future in as_completed(futures):
            if future.state.is_cancelled():
                raise Interrupted
            future.result()
    except BaseException:
        current_supervisor().stop()
        wait(futures)
        raise
    run.rules.started = sum(len(rival.turns()) for rival in rivals)
    if standing_orders(context.study, run.number).stop:
        return ASKED
    stop = _FINISHED if run.rules.seconds_left > _LEAST_SECONDS else run.rules.out_of_time
    check_whole_gates(run, team)
    compare_best(context)
    return stop


@step("plain agent", "plain agent {rival.line}")
def work_alone(run: RunState, team: RunAgents, rival: PlainAgent) -> None:
    while run.rules.seconds_left > _LEAST_SECONDS and rival.wants_turn():
        orders = standing_orders(run.context.study, run.number)
        if orders.stop:
            return
        if orders.paused:
            current_supervisor().sleep(POLL_SECONDS)
            continue
        take_turn(run, team, rival, rival.next_turn())


@step("experiment", "{experiment.id} from {experiment.parent}")
def take_turn(run: RunState, team: RunAgents, rival: PlainAgent, experiment: Experiment) -> State[Any]:
    context = rival.within_budget()
    try:
        with abortable(context.study, experiment):
            experiment = rival.take_turn(context, experiment, run.rules.seconds_left)
            if experiment.phase is not ExperimentPhase.DONE:
                experiment = evaluate(context, team, experiment)
    except Aborted:
        experiment = abort(context.study, experiment)
    return announce_verdict(context.study, experiment)
