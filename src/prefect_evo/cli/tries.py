"""An agent's own commands in its workspace. What they run, runs on the backend that will measure its work."""

import contextlib
import os
import shlex
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from prefect_evo.backends.start import open_executor
from prefect_evo.cli.common import emit, remark
from prefect_evo.cli.flows import prefect_for
from prefect_evo.config.document import FILE_NAME
from prefect_evo.config.load import load_config
from prefect_evo.discovery.proposal import try_proposal
from prefect_evo.errors import PevoError
from prefect_evo.evaluation.pipeline import COMMAND_LOG
from prefect_evo.execution.executor import Executor, LocalExecutor
from prefect_evo.execution.tries import TryContext, TryRequest, TryResult, run_try
from prefect_evo.execution.try_server import ask_try_server
from prefect_evo.process.supervisor import supervised
from prefect_evo.process.threads import repeating
from prefect_evo.scope import Scope
from prefect_evo.search.loading import load_edit
from prefect_evo.study.store import find_study
from prefect_evo.text import fenced


def try_files(arguments: Namespace) -> int:
    answer = ask("try", TryRequest(benchmark=not arguments.gates_only, gates=not arguments.benchmark_only))
    text = fenced(answer.report) if answer.code else answer.report
    emit(arguments, {"passed": not answer.code, "report": answer.report}, [text])
    return answer.code


def execute(arguments: Namespace) -> int:
    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not words or arguments.json:
        fix = "for example: pevo exec nvidia-smi"
        raise PevoError("pevo exec takes a command, and prints its output as it is.", fix)
    command = shlex.join(words) if words[1:] else words[0]
    if words[-1] == "-" and not sys.stdin.isatty():  # As in `python - <<END`.
        command = f"printf %s {shlex.quote(sys.stdin.read())} | {command}"
    answer = ask("exec", TryRequest(command=command, both=arguments.both))
    if arguments.both:
        emit(arguments, None, [answer.report])
    elif answer.report:
        remark(answer.report)
    return answer.code


def undo(arguments: Namespace) -> int:
    found = TryContext.around(Path.cwd())
    paths = [os.path.relpath(path, found[1].path if found else None) for path in arguments.paths]
    if arguments.to is None or not found or found[0].relayed:
        return answer_with(arguments, "undo", TryRequest(undo=paths, load=arguments.to))
    request = found[0].request
    repo, config = request.spec.repo, request.spec.config
    with find_study(repo, config.name) as study:
        scope = Scope(repo, study.epoch().base, config, request.gates)
        said = load_edit(study, found[1], scope, arguments.to, paths)
    emit(arguments, {"report": said}, [said])
    return 0


def go_on(arguments: Namespace) -> None:
    if not is_relayed() or "PEVO_DUTY" in os.environ:
        raise PevoError(
            "pevo continue works only for an agent of pevo optimize, in its workspace.",
            "to build on an experiment by hand, use pevo new --from EXPERIMENT.",
        )
    report = tell_run("continue", TryRequest(next_step=arguments.text))
    emit(arguments, {"report": report}, [report])


def tell_run(name: str, asked: TryRequest) -> str:
    """What the run answers. Its refusal is raised."""
    answer = ask(name, asked)
    if answer.code:
        cause, _, fix = answer.report.partition("\nFix: ")
        raise PevoError(cause, fix or "finish your edit.")
    return answer.report


def answer_with(arguments: Namespace, name: str, asked: TryRequest) -> int:
    answer = ask(name, asked)
    emit(arguments, {"report": answer.report}, [answer.report])
    return answer.code


def is_relayed() -> bool:
    """Whether this is the workspace of an agent of the loop."""
    found = TryContext.around(Path.cwd())
    return bool(found and found[0].relayed)


def ask(name: str, asked: TryRequest) -> TryResult:
    if not (found := TryContext.around(Path.cwd())):
        fix = "in your checkout, use pevo check."
        raise PevoError(f"pevo {name} works only inside an agent's workspace.", fix)
    context, workspace = found
    request, manual = context.request, workspace.folder.name.startswith("hand-")
    if context.relayed and not manual:
        return ask_try_server(workspace, asked, _following)
    with supervised(), contextlib.ExitStack() as stack:
        if not request.parent and asked.command is None:
            return try_proposal(workspace, asked)
        repo = request.spec.repo
        executor: Executor = LocalExecutor()
        runs_code = not asked.diff and asked.undo is None
        if manual and runs_code and (repo.root / FILE_NAME).exists():  # It may be on another branch.
            config = load_config(repo.root, request.spec.config.name)
            stack.enter_context(prefect_for(config.search.backend))
            executor = stack.enter_context(open_executor(repo, config))
        logs = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=workspace.scratch)))
        with _following(logs):
            return run_try(executor, request, workspace, asked, logs)


@contextlib.contextmanager
def _following(logs: Path) -> Iterator[None]:
    """Print the command's output as it grows."""
    shown = 0

    def show() -> None:
        nonlocal shown
        with contextlib.suppress(FileNotFoundError, BrokenPipeError), (logs / COMMAND_LOG).open("rb") as log:
            log.seek(shown)
            shown += sys.stdout.buffer.write(log.read())
            sys.stdout.flush()

    try:
        with repeating(0.2, show):
            yield
    finally:
        show()
