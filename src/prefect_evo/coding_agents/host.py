"""The host agent: a coding agent's own program, which edits a workspace or answers a question."""

import itertools
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from prefect_evo.coding_agents.base import Agent, EditRequest, Toolset
from prefect_evo.coding_agents.plain import idea_in
from prefect_evo.coding_agents.question import Question, as_data, transcript
from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import AgentFailure, CutShort, UsageLimit
from prefect_evo.hooks import locations
from prefect_evo.hooks.secrets import mask
from prefect_evo.hosts import HOSTS, host_named
from prefect_evo.hosts.base import Call, Host, HostReport
from prefect_evo.hosts.kept_session import collect_session, set_aside
from prefect_evo.hosts.session import keep_earlier, require_installed, run_host
from prefect_evo.process.command import Finished, run_command
from prefect_evo.process.waits import wait_out
from prefect_evo.progress import long_step
from prefect_evo.prompts import prompt
from prefect_evo.repo.project import cache_dir, place_of
from prefect_evo.text import listing
from prefect_evo.timesheet import Work
from prefect_evo.workspace.environment import inherited
from prefect_evo.workspace.files import emptied

_IDEA = re.compile(r"^\W*idea\W*:\W*(\S.*)", re.I | re.M)


@dataclass
class HostAgent(Agent):
    host: str
    model: str | None = None
    shell: bool = False
    can_answer = True
    keeps_budget = True

    @classmethod
    def from_spec(cls, name: str, argument: str) -> Self:
        return cls(host_named(name).name, argument or None)

    @property
    def label(self) -> str:
        return f"{self.host}:{self.model}" if self.model else self.host

    def toolset(self, config: StudyConfig) -> Toolset:
        if self.shell or config.search.agent_shell:
            return "shell"
        return "pevo" if self._host.runs_pevo else "files"

    def warnings(self) -> list[str]:
        if not (key := self._host.key_over_subscription()):
            return []
        billed = f"{self._host.title} will bill that key and not use your subscription"
        return [f"{key} is set, so {billed}. Unset it if you do not want that."]

    def prepare(self) -> None:
        require_installed(self._host)

    def edit(self, request: EditRequest) -> None:
        host, workspace, tries = self._host, request.workspace, itertools.count()
        shell = self.toolset(workspace.spec.config) == "shell"
        if request.task:
            shell = "shell" in request.task.categories
        is_loose = not host.guards_files
        if shell:  # In a study, the user has asked for that with `search.agent_shell`.
            is_loose = bool(request.task) and not host.has_sandbox
        conversation = request.conversation if host.can_resume else None
        own = [*host.own_folders(), *filter(None, [request.shared_folder, conversation])]
        if is_loose and workspace.spec.config.confine == "auto" and not request.task:  # For its hooks.
            own += [Path(place_of(workspace.spec.repo).hosts), Path(locations.state_dir())]

        def run(argv: Sequence[str], env: Mapping[str, str], **options: Any) -> Finished:
            log, variables = keep_earlier(request.log), {**env, **request.variables}
            options |= {"own": own, "isolate_agent": is_loose}
            return workspace.run(argv, log, env=variables, for_agent=True, **options)

        def on_words(words: str) -> None:
            if idea := _IDEA.search(words):
                request.announce(idea[1])

        def call_with(session: Path | None, is_cut_off: bool) -> HostReport:
            text = prompt(
                "editor-host",
                brief=request.news if session and request.news else request.brief,
                is_cut_off=is_cut_off,
                shared=request.shared_folder,
                folder=request.folder if session else None,
            )
            call = Call(
                text,
                "shell" if shell else "edit",
                self.model,
                request.timeout,
                scratch=emptied(workspace.scratch / "host"),
                writable=(workspace.scratch, cache_dir() / "locks"),
                confined=workspace.spec.config.confine is True,
                readable=request.history_folder,
                shared=request.shared_folder,
                conversation=conversation,
                resumed=session,
                folder=request.folder,
                effort=request.effort,
            )
            return run_host(host, call, run, request.spend, on_words)

        def once() -> HostReport:
            is_cut_off, spent = bool(next(tries)), request.spend.total.tokens
            session = conversation and collect_session(host, require_installed(host), conversation)
            try:
                return call_with(session, is_cut_off)
            except AgentFailure as failure:
                is_at_a_limit = isinstance(failure, CutShort | UsageLimit)
                if not session or is_at_a_limit or request.spend.total.tokens > spent:
                    raise
            with set_aside(session, has_answered=lambda: request.spend.total.tokens > spent):
                return call_with(None, is_cut_off)

        report = wait_out(once, request.should_give_way)
        request.announce(idea_in(report.words))
        request.answer = report.words
        if report.denied and not workspace.git("ls-files", "--modified", "--others", "--exclude-standard"):
            raise AgentFailure(
                f"{host.title} changed nothing, and was denied {listing(dict.fromkeys(report.denied))}; "
                "search.agent_shell = true gives it a shell"
            )

    @long_step("An agent is answering", Work.AGENTS)
    def ask(self, question: Question) -> str:
        if not self._host.executable():
            raise AgentFailure(f"`{self._host.program}` is not on PATH")
        return wait_out(lambda: self._ask_once(question), question.give_up)

    def _ask_once(self, question: Question) -> str:
        """Without a repository to read, it runs in an empty folder."""
        copy = question.repository
        with tempfile.TemporaryDirectory(prefix="pevo-") as name:
            scratch, folder = Path(name), emptied(Path(name, "role"))

            def run(argv: Sequence[str], env: Mapping[str, str], **options: Any) -> Finished:
                log, own = keep_earlier(question.log), [*self._host.own_folders(), scratch]
                if copy:
                    return copy.workspace.run(argv, log, env=env, for_agent=True, own=own, **options)
                here = dict.fromkeys(("PWD", "PEVO_WORKTREE"), str(folder))
                variables = {**inherited(for_agent=True), **here, **env}
                return run_command(argv, cwd=folder, env=variables, log=log, **options)

            earlier = [as_data({"So far": transcript(question.history)})] if question.history else []
            call = Call(
                mask("\n".join([question.role, *earlier, question.request])),
                "read" if copy else "none",
                self.model,
                question.timeout,
                scratch,
                confined=bool(copy and copy.workspace.spec.config.confine is True),
                effort=question.effort,
            )
            return run_host(self._host, call, run, question.spend).words

    @property
    def _host(self) -> Host:
        return HOSTS[self.host]
