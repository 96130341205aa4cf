"""The host agent: a coding agent's own program, which edits a workspace or answers a question."""

import itertools
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from prefect_evo.coding_agents.base import Agent, BudgetKind, EditRequest, Toolset
from prefect_evo.coding_agents.plain import idea_in
from prefect_evo.coding_agents.question import Question, as_data, transcript
from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import AgentFailure
from prefect_evo.hooks.secrets import mask
from prefect_evo.hosts import HOSTS, host_named
from prefect_evo.hosts.base import Access, Call, Host, HostReport
from prefect_evo.hosts.session import keep_earlier, require_installed, run_host
from prefect_evo.process.command import Finished, run_command
from prefect_evo.process.waits import wait_out
from prefect_evo.prompts import prompt
from prefect_evo.repo.project import cache_dir
from prefect_evo.text import listing
from prefect_evo.workspace.environment import inherited
from prefect_evo.workspace.files import emptied


@dataclass
class HostAgent(Agent):
    host: str
    model: str | None = None
    shell: bool = False
    can_answer = True

    @classmethod
    def from_spec(cls, name: str, argument: str) -> Self:
        return cls(host_named(name).name, argument or None)

    @property
    def label(self) -> str:
        return f"{self.host}:{self.model}" if self.model else self.host

    def knows(self, kind: BudgetKind) -> bool:
        return kind in HOSTS[self.host].meters

    def toolset(self, config: StudyConfig) -> Toolset:
        if self.shell or config.search.agent_shell:
            return "shell"
        return "pevo" if HOSTS[self.host].runs_pevo else "files"

    def warnings(self) -> list[str]:
        host = HOSTS[self.host]
        if not (key := host.key_over_subscription()):
            return []
        return [
            f"{key} is set, so {host.title} will bill that key and not use your subscription. "
            "Unset it, or set a budget."
        ]

    def prepare(self) -> None:
        require_installed(HOSTS[self.host])

    def edit(self, request: EditRequest) -> None:
        shell = self.shell or request.workspace.spec.config.search.agent_shell
        if request.task:
            shell = "shell" in request.task.categories
        edit_with_host(HOSTS[self.host], self.model, request, shell=shell)

    def ask(self, question: Question) -> str:
        if not HOSTS[self.host].executable():
            raise AgentFailure(f"`{HOSTS[self.host].program}` is not on PATH")
        return ask_host(HOSTS[self.host], self.model, question)


_IDEA = re.compile(r"^\W*idea\W*:\W*(\S.*)", re.I | re.M)


def edit_with_host(host: Host, model: str | None, request: EditRequest, *, shell: bool) -> None:
    workspace = request.workspace
    tries = itertools.count()

    def run(argv: Sequence[str], env: Mapping[str, str], **options: Any) -> Finished:
        log, variables = keep_earlier(request.log), {**env, **request.variables}
        return workspace.run(argv, log, env=variables, for_agent=True, own=host.own_folders(), **options)

    def on_words(words: str) -> None:
        if idea := _IDEA.search(words):
            request.announce(idea[1])

    def once() -> HostReport:
        text = prompt("editor-host", brief=request.brief, is_resumed=bool(next(tries)))
        scratch, writable = emptied(workspace.scratch / "host"), (workspace.scratch, cache_dir() / "locks")
        access: Access = "shell" if shell else "edit"
        call = Call(
            text,
            access,
            model,
            request.timeout,
            scratch,
            writable,
            workspace.spec.config.confine,
            readable=request.history_folder,
            effort=request.effort,
            dollars=request.dollars_left(),
        )
        return run_host(host, call, run, request.spend, on_words)

    report = wait_out(once, request.should_give_way)
    request.announce(idea_in(report.words))
    request.answer = report.words
    if report.denied and not workspace.git("ls-files", "--modified", "--others", "--exclude-standard"):
        raise AgentFailure(
            f"{host.title} changed nothing, and was denied {listing(dict.fromkeys(report.denied))}; "
            "search.agent_shell = true gives it a shell"
        )


def ask_host(host: Host, model: str | None, question: Question) -> str:
    """Ask a host a question. Without a repository to read, it runs in an empty folder."""
    copy = question.repository

    def once() -> HostReport:
        with tempfile.TemporaryDirectory(prefix="pevo-") as scratch:
            folder = emptied(Path(scratch, "role"))

            def run(argv: Sequence[str], env: Mapping[str, str], **options: Any) -> Finished:
                if copy:
                    log, own = keep_earlier(question.log), [*host.own_folders(), Path(scratch)]
                    return copy.workspace.run(argv, log, env=env, for_agent=True, own=own, **options)
                here = dict.fromkeys(("PWD", "PEVO_WORKTREE"), os.fspath(folder))
                variables = {**inherited(for_agent=True), **here, **env}
                return run_command(argv, cwd=folder, env=variables, log=keep_earlier(question.log), **options)

            earlier = [as_data({"So far": transcript(question.history)})] if question.history else []
            text = mask("\n".join([question.role, *earlier, question.request]))
            access: Access = "read" if copy else "none"
            confined = bool(copy and copy.workspace.spec.config.confine)
            call = Call(
                text,
                access,
                model,
                question.timeout,
                Path(scratch),
                confined=confined,
                effort=question.effort,
            )
            return run_host(host, call, run, question.spend)

    return wait_out(once, question.give_up).words
