"""The agent that works on a change while it is shipped: it polishes, describes and revises."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from prefect_evo.budget.cost import Cap
from prefect_evo.budget.pool import Account, Budget
from prefect_evo.coding_agents.base import Agent, EditRequest, agent_from
from prefect_evo.coding_agents.question import Question
from prefect_evo.coding_agents.readable_copy import readable_copy
from prefect_evo.config.fields import as_list
from prefect_evo.config.schema import StudyConfig
from prefect_evo.conventions.guides import changelog
from prefect_evo.errors import PevoError
from prefect_evo.execution.refusals import require_committable
from prefect_evo.execution.tries import TryContext, TryRequest, TryResult, run_try
from prefect_evo.execution.try_server import serving_tries
from prefect_evo.hooks.secrets import mask
from prefect_evo.leaks.edits import secret_failure
from prefect_evo.paths import folder_of, is_source, is_test, named_by_any
from prefect_evo.progress import progress
from prefect_evo.scope import Scope
from prefect_evo.search.consent import own_last_run
from prefect_evo.search.edits import fill_workspace
from prefect_evo.search.run_budget import account_in, record_usage
from prefect_evo.ship.evaluator import ShipEvaluator, settings_of
from prefect_evo.ship.options import ShipOptions
from prefect_evo.study.store import Study
from prefect_evo.workspace.files import emptied
from prefect_evo.workspace.local import lease_slot


def _search_settings(study: Study) -> dict[str, object]:
    """Those of the last run, which has the flags that it was given. Else those of the study."""
    run = own_last_run(study)
    return run.settings["search"] if run else vars(settings_of(study).search)


def ship_account(study: Study, options: ShipOptions) -> Account:
    """Shipping has a budget of its own, as large as that of the search."""
    cap = Cap.of({"max_dollars": options.max_dollars} if options.max_dollars else _search_settings(study))
    return account_in(study, Budget(cap), None, "ship")


def choose_agent(study: Study, options: ShipOptions) -> Agent | None:
    """The one that the user names, or the study's first that is a model. Any that reads may revise."""
    if options.agent:
        if not (named := agent_from(options.agent)).reads_brief:
            raise PevoError(f"The agent {named.label} takes no instructions.", "give a model with --agent.")
        named.prepare()
        return named
    config = settings_of(study)
    specs = [*as_list(config.search.agent or []), *as_list(_search_settings(study).get("agent") or [])]
    for spec in dict.fromkeys(filter(None, [*specs, config.llm.agent])):
        try:
            agent = agent_from(spec)
            # Nothing else tells a command that is a model from a script which would make its edit again.
            is_model = agent.can_answer or study.spent_by(mask(agent.label))[0] > 0
            if agent.reads_brief and (is_model or options.revise):
                agent.prepare()
                return agent
        except PevoError as error:
            progress.warning(f"One agent cannot work on the change. {error.cause}")
    return None


@dataclass(frozen=True)
class Author:
    agent: Agent
    evaluator: ShipEvaluator

    @property
    def toolset(self) -> str:
        return self.agent.toolset(self._config)

    @cached_property
    def scope(self) -> Scope:
        """The study's own, with the existing tests and the changelog."""
        return Scope(self.evaluator.study.repo, self.evaluator.onto, self._config)

    def edit(self, duty: str, brief: str, tree: str) -> tuple[str, str]:
        """Returns the tree that the agent leaves, and its closing words. Raises a `Failure` if it fails."""
        with self._working_on(duty, brief, tree) as request:
            self.agent.metered_edit(request)
            snapshot = request.workspace.snapshot()
        if snapshot.leaks:
            raise secret_failure(snapshot.leaks)
        require_committable(snapshot)
        return snapshot.tree, mask(request.answer or request.hypothesis)

    def ask(self, duty: str, role: str, text: str, tree: str) -> str:
        """Its answer about a tree. An agent that can only edit gets a workspace, which is thrown away."""
        evaluator, search = self.evaluator, self._config.search
        if not self.agent.can_answer:
            with self._working_on(duty, f"{role}\n{text}", tree) as request:
                self.agent.metered_edit(request)
            return mask(request.answer)
        (logs := evaluator.request_for_tries(duty).logs).mkdir(parents=True, exist_ok=True)
        question = Question(role, text, logs / "agent.log", search.agent_timeout, evaluator.account.part())
        with readable_copy(evaluator.spec, evaluator.scope, self._commit(tree)) as copy:
            return mask(
                self.agent.ask(replace(question, effort=search.effort, repository=copy, give_up=_yes))
            )

    @cached_property
    def _config(self) -> StudyConfig:
        """An exact path in `edit` lifts a file's protection, unless the user has put it in `protect`."""
        evaluator, config = self.evaluator, self.evaluator.spec.config
        files = evaluator.study.repo.files(evaluator.onto)
        measuring = named_by_any(filter(None, [config.benchmark, config.probe, config.screen]), files)
        own = (path for path in files if _holds_tests(path) and not evaluator.scope.foreign.origin(path))
        tests = [path for path in own if path not in measuring]
        folders = {folder_of(path) for path in tests if is_test(f"{folder_of(path)}/")}
        entries = changelog(evaluator.study.repo, evaluator.onto)
        edit = [*(config.edit or ["."]), *tests, *sorted(folders), *filter(None, [entries])]
        return config.model_copy(update={"edit": edit})

    def _commit(self, tree: str) -> str:
        return self.evaluator.study.repo.commit(tree, self.evaluator.onto, "The change\n")

    @contextlib.contextmanager
    def _working_on(self, duty: str, brief: str, tree: str) -> Iterator[EditRequest]:
        evaluator, config = self.evaluator, self._config
        trying = evaluator.request_for_tries(duty).but(spec=replace(evaluator.spec, config=config))
        trying.logs.mkdir(parents=True, exist_ok=True)

        def run(asked: TryRequest, logs: Path) -> TryResult:
            if asked.note is not None:
                return TryResult(code=1, report="Notes are for the search, which has ended.")
            is_confined = self.toolset != "shell"
            result = run_try(evaluator.executor, trying, workspace, asked, logs, confine=is_confined)
            record_usage(evaluator.study, result.runs, 0)
            return result

        # A slot of the search may hold a finished edit that a resumed run will take.
        with lease_slot(evaluator.spec, "ship") as workspace:
            fill_workspace(workspace, self._commit(tree), trying.logs, setup=not evaluator.executor.remote)
            workspace.conceal(evaluator.scope.held_out_with)
            workspace.mask_secrets()
            TryContext(request=trying, relayed=True).save(workspace)
            with serving_tries(workspace, run):
                yield EditRequest(
                    workspace=workspace,
                    brief=mask(brief),
                    objective="Do what the brief asks for.",
                    scope=self.scope,
                    timeout=config.search.agent_timeout,
                    log=trying.logs / "agent.log",
                    spend=evaluator.account.part(),
                    run_try=lambda asked: run(asked, emptied(workspace.scratch / "try")),
                    variables={"PEVO_EXPERIMENT": evaluator.win.id, "PEVO_ATTEMPT": "1", "PEVO_DUTY": duty},
                    is_experiment=False,
                    should_give_way=_yes,
                )


def _holds_tests(path: str) -> bool:
    return is_test(path) and is_source(path) and not path.endswith(("conftest.py", "__init__.py"))


def _yes() -> bool:
    """Shipping never waits for the end of a usage limit."""
    return True
