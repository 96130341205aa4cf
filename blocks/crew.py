"""The blocks that work on one run, chosen from its settings."""

from dataclasses import replace

from prefect_evo.blocks import CommandAgent, HostAgent, ModelAgent, TunerAgent
from prefect_evo.blocks.agents.base import Agent, Meter
from prefect_evo.blocks.saved import saved_block
from prefect_evo.blocks.team import BlockTeam
from prefect_evo.core.config.preferences import load_preferences
from prefect_evo.core.config.schema import Search
from prefect_evo.core.errors import PevoError
from prefect_evo.core.hosts import HOSTS, find_host
from prefect_evo.core.models.adviser import adviser_spec, can_advise, verifier_spec
from prefect_evo.core.search.agenda import Agenda
from prefect_evo.core.search.ideas import Ideas
from prefect_evo.core.search.plan import Plan
from prefect_evo.core.search.roster import Roster
from prefect_evo.core.search.run import TUNER, LiveRun
from prefect_evo.core.store.records import Experiment
from prefect_evo.core.text import one_line
from prefect_evo.core.ultra.records import UltraConfig
from prefect_evo.core.ultra.settings import cast
from prefect_evo.hooks.secrets import mask


class Jury:
    """What it takes to bring a commit to its verdict."""

    def __init__(self, plan: Plan) -> None:
        spec = verifier_spec(plan.site.config)
        self.verifier = agent_from(spec) if spec else None


class Crew(Jury):
    def __init__(self, run: LiveRun) -> None:
        """Raises a `PevoError` if an agent cannot work here, or a budget cannot be kept."""
        super().__init__(run.plan)
        config = run.config
        self.agents: dict[str, Agent] = {}
        """By the names that the store has for them."""
        for spec in config.agents:
            agent = agent_from(spec)
            self.agents[mask(spec if mask(agent.label) in self.agents else agent.label)] = agent
        metered = [name for name, agent in self.agents.items() if agent.knows("tokens")]
        self.roster = Roster(run.study, list(self.agents), metered)
        ideator = None
        if config.llm.ideator is not False and any(agent.reads_output for agent in self.agents.values()):
            ideator = agent_from(adviser) if (adviser := adviser_spec(config)) else None
        self.ideas = Ideas(ideator.advise) if ideator else None
        readers = [name for name, agent in self.agents.items() if agent.reads_output]
        self.agenda = Agenda(run, self.roster, readers)
        self.last_resort = self._team(run) if config.search.escalate and config.search.stall else None
        run.rules.has_last_resort = bool(self.last_resort)
        # The tuner may go on with constants that an earlier run's win has marked.
        plan = run.plan if run.plan.new_epoch else replace(run.plan, base=str(run.study.best().commit))
        team = self.last_resort[0].solvers if self.last_resort else ()
        for member in filter(None, (*self.agents.values(), self.verifier, ideator, *team)):
            member.prepare(plan)
            _require_metered(member, config.search)

    def agent_for(self, experiment: Experiment) -> Agent:
        """One that an earlier run began may be repaired by another agent."""
        if experiment.agent == TUNER:
            return self.agents.get(TUNER) or TunerAgent(random_starts=3)
        return self.agents.get(experiment.agent) or max(
            self.agents.values(), key=lambda one: one.reads_output
        )

    @staticmethod
    def _team(run: LiveRun) -> tuple[BlockTeam, UltraConfig] | None:
        """Only a model or a host that the user lets edit can take part in ultracode."""
        if not (spec := next(filter(can_advise, run.config.agents), None)):
            return None
        casting = cast(load_preferences(run.study.repo.root, run.config), spec, {})
        lead, solvers = agent_from(spec), [*map(agent_from, casting.solvers)]
        return BlockTeam(lead, solvers, lead, lambda: not run.rules.budget_spent()), casting.config


def _require_metered(agent: Agent, search: Search) -> None:
    budgets: dict[Meter, float | None] = {"tokens": search.max_tokens, "dollars": search.max_dollars}
    for meter, budget in budgets.items():
        if budget and not agent.knows(meter):
            raise PevoError(
                f"A budget in {meter} cannot be kept: the cost of {one_line(agent.label, 80)} is unknown.",
                f"drop max_{meter}, and limit the run with --experiments or --time-limit.",
            )


def agent_from(spec: str) -> Agent:
    kind, _, rest = (part.strip() for part in spec.partition(":"))
    match kind.lower(), bool(rest):
        case "tuner", False:
            return TunerAgent()
        case "command", True:
            return CommandAgent(command=rest)
        case "model", True:
            return ModelAgent(model=rest)
        case "block", True:
            return _saved_agent(rest)
    if host := find_host(kind):
        return HostAgent.model_validate({"host": host.name, "model": rest or None})
    raise PevoError(
        f"{one_line(spec, 80)!r} names no agent.",
        f"use tuner, model:PROVIDER:NAME, command:SHELL, block:TYPE/NAME or a host: {', '.join(HOSTS)}.",
    )


def _saved_agent(slug: str) -> Agent:
    fix = "name a saved agent block, such as pevo-model-agent/local. `prefect block ls` lists them."
    agent: Agent = saved_block(slug, Agent, "an agent", fix)
    return agent
