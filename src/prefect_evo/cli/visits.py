"""`pevo try` and `pevo exec`: an agent's own runs, on the backend that will measure its work."""

import contextlib
import shlex
import sys
import tempfile
import threading
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from prefect_evo.cli.common import emit, remark
from prefect_evo.cli.flows import open_machines
from prefect_evo.core.config.document import FILE_NAME
from prefect_evo.core.config.load import load_config
from prefect_evo.core.discovery.proposal import attempt_proposal
from prefect_evo.core.errors import PevoError
from prefect_evo.core.machines import relay
from prefect_evo.core.machines.base import Home, Machines
from prefect_evo.core.machines.visits import OUTPUT, Answer, Visit, pay_visit
from prefect_evo.core.measure.draft import Draft
from prefect_evo.core.process.supervisor import supervised
from prefect_evo.core.text import fenced


def attempt(arguments: Namespace) -> int:
    answer = _visit("try", Visit(benchmark=not arguments.gates_only))
    passed = not answer.code
    emit(
        arguments,
        {"passed": passed, "report": answer.report},
        [answer.report if passed else fenced(answer.report)],
    )
    return answer.code


def execute(arguments: Namespace) -> int:
    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not words or arguments.json:
        raise PevoError(
            "pevo exec takes a command, and prints its output as it is.", "for example: pevo exec nvidia-smi"
        )
    answer = _visit("exec", Visit(command=shlex.join(words) if words[1:] else words[0]))
    if answer.report:
        remark(answer.report)
    return answer.code


def _visit(name: str, visit: Visit) -> Answer:
    found = Draft.around(Path.cwd())
    if not found:
        raise PevoError(
            f"pevo {name} works only inside an agent's workspace.", "in your checkout, use pevo check."
        )
    draft, workspace = found
    by_hand, repo = workspace.folder.name.startswith("hand-"), draft.site.repo
    if draft.relayed and not by_hand:
        return relay.ask(workspace, visit, _following)
    with supervised(), contextlib.ExitStack() as stack:
        if not draft.ruler and visit.command is None:
            passed, report = attempt_proposal(workspace, benchmark=visit.benchmark)
            return Answer(code=0 if passed else 1, report=report)
        machines: Machines = Home()
        if by_hand and (repo.root / FILE_NAME).exists():  # It may be on another branch.
            machines = stack.enter_context(
                open_machines(repo, load_config(repo.root, draft.site.config.name))
            )
        logs = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=workspace.scratch)))
        with _following(logs):
            return pay_visit(machines, draft, workspace, visit, logs)


@contextlib.contextmanager
def _following(logs: Path) -> Iterator[None]:
    done, shown = threading.Event(), 0

    def show() -> None:
        nonlocal shown
        with contextlib.suppress(FileNotFoundError, BrokenPipeError), (logs / OUTPUT).open("rb") as log:
            log.seek(shown)
            shown += sys.stdout.buffer.write(log.read())
            sys.stdout.flush()

    def follow() -> None:
        while not done.wait(0.2):
            show()

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        done.set()
        follower.join()
        show()
