"""Having an agent propose the commands, where no rule found any that work. They get the same trial."""

import re
import tomllib
from pathlib import Path

from prefect_evo.budget.cost import Cap
from prefect_evo.budget.pool import Account, Budget
from prefect_evo.coding_agents.base import agent_from
from prefect_evo.coding_agents.excerpts import excerpts
from prefect_evo.coding_agents.question import Question, as_data
from prefect_evo.errors import AgentFailure, BudgetSpent, Failure, PevoError
from prefect_evo.hooks.secrets import mask
from prefect_evo.outcome import Outcome
from prefect_evo.progress import progress
from prefect_evo.prompts import prompt
from prefect_evo.scope import Scope
from prefect_evo.text import listing, one_line, tail
from prefect_evo.tryout.proposals import LONGEST_RUN, Proposal, Proposer
from prefect_evo.tryout.trial import Values, scored

DOLLARS, _ROUNDS = 1, 3
_KEYS = ("setup", "benchmark", "goal", "metric", "gates", "protect")
_TELLING = r"(?i)^(readme|contributing|makefile|cmakelists|pyproject|setup|tox|package|cargo|go)(\.\w+)?$"


def ask_agent(proposer: Proposer, spec: str, log: Path) -> Proposal | None:
    agent, config = agent_from(spec), proposer.trial.config({})
    account = Account(Budget(Cap.of(vars(config.search), DOLLARS)))
    request, history = _first_request(proposer), list[tuple[str, str]]()
    for _ in range(_ROUNDS):
        progress.info(f"Asking {one_line(spec, 60)} how to run the benchmark.")
        question = Question(
            prompt("starter"), request, log, config.search.agent_timeout, account, history=[*history]
        )
        try:
            agent.prepare()
            answer = agent.ask(question)
        except (AgentFailure, BudgetSpent, PevoError) as problem:
            progress.info(f"  It gave no answer: {one_line(str(problem))}")
            return None
        history.append((request, answer))
        if "NO BENCHMARK" in answer:
            return None
        try:
            return _tried(proposer, _settings_in(answer))
        except Failure as failure:
            progress.info(f"  That failed: {failure.reason}")
            said = mask(f"{failure.reason}\n{tail(failure.detail)}")
            request = f"{as_data({'That failed': said})}\n\nGive the settings again, whole."
    return None


def _first_request(proposer: Proposer) -> str:
    trial, project = proposer.trial, proposer.project
    head, prefix = trial.repo.head(), trial.folder and f"{trial.folder}/"
    scope = Scope(trial.repo, head, trial.config({}))
    benchmarks = project.named(r"(?i)bench|perf")
    paths = [prefix + path for path in (*project.named(_TELLING), *project.ci_files, *benchmarks[:10])]
    failures = (
        f"$ {command}\n{one.reason}\n{tail(one.detail, 1000)}" for command, one in proposer.failures[:6]
    )
    sections = {
        "Its files": listing(scope.visible(prefix + path for path in project.files), 200),
        "Some of them": excerpts(trial.repo, head, scope.visible(paths), " ".join(paths), 40_000),
        "What was tried in vain": "\n\n".join(failures) or "Nothing: no benchmark was recognised.",
    }
    return mask(as_data(sections))


def _settings_in(answer: str) -> Values:
    block = re.search(r"```toml\n(.*?)```", answer, re.DOTALL)
    try:
        values = tomllib.loads(block[1] if block else answer)
    except tomllib.TOMLDecodeError as error:
        raise Failure(Outcome.BAD_EDIT, f"its answer is not TOML: {error}") from None
    if unknown := [key for key in values if key not in _KEYS]:
        raise Failure(Outcome.BAD_EDIT, f"it set {listing(unknown)}, and may set only {', '.join(_KEYS)}")
    if not {"benchmark", "goal"} <= values.keys():
        raise Failure(Outcome.BAD_EDIT, "it gave no benchmark, or no goal")
    return values


def _tried(proposer: Proposer, values: Values) -> Proposal:
    trial = proposer.trial
    try:
        trial.config(values)
    except (PevoError, TypeError) as error:
        raise Failure(Outcome.BAD_EDIT, one_line(str(error), 400)) from None
    trial.set_up(values)
    run = scored(trial.measure(values, LONGEST_RUN))
    return Proposal("a benchmark with an agent's help", values, run, trial.run_gates(values))
