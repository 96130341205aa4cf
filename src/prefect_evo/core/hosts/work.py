"""A host at work: editing a workspace, or playing a role."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from prefect_evo.core.editing.assignment import Assignment
from prefect_evo.core.editing.plain import idea_in
from prefect_evo.core.errors import AgentFailure
from prefect_evo.core.hosts.base import Access, Call, Host, Outcome
from prefect_evo.core.hosts.limits import patiently
from prefect_evo.core.hosts.session import keep_earlier, run_host
from prefect_evo.core.models.question import Question, as_data, transcript
from prefect_evo.core.process.command import Finished, run_command
from prefect_evo.core.project import cache_dir
from prefect_evo.core.prompts import prompt
from prefect_evo.core.text import listing
from prefect_evo.core.workspace.files import emptied
from prefect_evo.core.workspace.shell import inherited
from prefect_evo.hooks.secrets import mask

_IDEA = re.compile(r"^\W*idea\W*:\W*(\S.*)", re.I | re.M)


def edit_with_host(host: Host, model: str | None, assignment: Assignment, *, shell: bool) -> None:
    workspace = assignment.workspace
    assignment.offer_try()
    text = prompt("editor-host", brief=assignment.brief)

    def run(argv: Sequence[str], env: Mapping[str, str], **options: Any) -> Finished:
        log, variables = keep_earlier(assignment.log), {**env, **assignment.variables}
        return workspace.run(argv, log, env=variables, for_agent=True, own=host.own_folders(), **options)

    def on_words(words: str) -> None:
        if idea := _IDEA.search(words):
            assignment.announce(idea[1])

    def once() -> Outcome:
        scratch, writable = emptied(workspace.scratch / "host"), (workspace.scratch, cache_dir() / "locks")
        access: Access = "shell" if shell else "edit"
        call = Call(text, access, model, assignment.timeout, scratch, writable, workspace.site.config.confine)
        return run_host(host, call, run, assignment.spend, on_words)

    outcome = patiently(once, assignment.should_give_way)
    assignment.announce(idea_in(outcome.words))
    assignment.answer = outcome.words
    if outcome.denied and not workspace.git("ls-files", "--modified", "--others", "--exclude-standard"):
        raise AgentFailure(
            f"{host.title} changed nothing, and was denied {listing(dict.fromkeys(outcome.denied))}; "
            "search.agent_shell = true gives it a shell"
        )


def ask_host(host: Host, model: str | None, question: Question) -> str:
    """In an empty folder, so that nothing which an agent wrote is among its instructions."""

    def once() -> Outcome:
        with tempfile.TemporaryDirectory(prefix="pevo-") as scratch:
            folder = emptied(Path(scratch, "role"))

            def run(argv: Sequence[str], env: Mapping[str, str], **options: Any) -> Finished:
                here = dict.fromkeys(("PWD", "PEVO_WORKTREE"), os.fspath(folder))
                variables = {**inherited(for_agent=True), **here, **env}
                return run_command(argv, cwd=folder, env=variables, log=keep_earlier(question.log), **options)

            earlier = [as_data({"So far": transcript(question.history)})] if question.history else []
            text = mask("\n".join([question.role, *earlier, question.request]))
            return run_host(
                host, Call(text, "none", model, question.timeout, Path(scratch)), run, question.spend
            )

    return patiently(once, question.give_up).words
