"""One headless run of a host, judged by its exit code and its own report together.

Only the usage-limit messages of Claude Code and Codex are tested. For the others, an error that names a usage
limit or HTTP 429 counts.
"""

import contextlib
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from prefect_evo.budget.pool import Account
from prefect_evo.errors import AgentFailure, BudgetSpent, CutShort, Interrupted, Outage, PevoError, UsageLimit
from prefect_evo.hosts.base import Call, Host, HostReport
from prefect_evo.hosts.kept_session import collect_session, note_under_way
from prefect_evo.hosts.metering import OTHER_SHAPES, Listener, first_guess
from prefect_evo.process.command import Finished
from prefect_evo.process.supervisor import current_supervisor, supervised
from prefect_evo.process.threads import repeating
from prefect_evo.text import one_line

Runner = Callable[..., Finished]
"""Takes an argv, the variables to add, and options of `run_command`."""

_LONGEST_ARGUMENT = 128 * 1024 - 1  # Linux's limit.
_LIMIT = re.compile(r"usage[ _]limit|hit your .{0,30}limit|(hour|weekly|daily|session) limit|\b429\b", re.I)
_BUSY = re.compile(
    r"(?i)\b(50[0234]|529)\b|overloaded|at capacity|too many requests|rate.?limit|high demand"
    r"|service unavailable|internal server error"
)
_OUT_OF_REACH = re.compile(
    r"(?i)unable to connect|connection (error|refused|reset)|stream disconnected|timed out"
)
_BROKEN_OFF = re.compile(r"(?i)connection reset|stream disconnected|timed out")
_have_answered: set[str] = set()
"""The hosts whose model has answered in this process. For another, a wrong address is the likelier cause."""
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|exceeded your current quota", re.I)
# They would tell a host that it runs inside the conversation from which the user started pevo.
_NESTING = (
    *("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT", "CLAUDE_PROJECT_DIR"),
    *("CODEX_THREAD_ID", "TERMINAL_CWD"),
)


def require_installed(host: Host) -> str:
    if executable := host.executable():
        return os.path.abspath(executable)  # noqa: PTH100 - a link must stay one: some hosts go by their name.
    raise PevoError(
        f"{host.title} is not installed here: `{host.program}` is not on PATH.",
        f"install it ({host.package}) and log in. A worker or `pevo up` needs it on its own PATH.",
    )


def run_host(
    host: Host,
    call: Call,
    run: Runner,
    account: Account,
    on_words: Callable[[str], None] = lambda words: None,
) -> HostReport:
    """Run a host once, and read its report. Raises an `AgentFailure` unless its model finished."""
    executable = require_installed(host)
    if call.access != "none" and not call.confined:
        host.require_sandbox(executable)
    kind = host.name, call.model, call.access
    with (
        account.reserve(kind, first_guess(host), takes_share=host.streams_usage) as reservation,
        supervised() as supervisor,
    ):
        call = replace(call, dollars=reservation.dollars)
        listener = Listener(host, reservation, on_words, supervisor.stop)
        try:
            finished = _run(host, executable, call, run, listener)
        except Interrupted:
            finished = None
    if not finished:
        current_supervisor().raise_if_stopped()
        raise BudgetSpent(f"{host.title} spent its share of the budget")
    _require_success(host, listener.report, finished)
    on_words(listener.report.words)
    return listener.report


def _run(host: Host, executable: str, call: Call, run: Runner, listener: Listener) -> Finished:
    launch, report = host.launch(call), listener.report
    if not launch.stdin and len(call.prompt.encode(errors="replace")) > _LONGEST_ARGUMENT:
        raise AgentFailure(f"{host.title} takes its prompt as an argument, and this one is over 128 KB")
    unset = [word for name in _NESTING for word in ("-u", name)]
    current_supervisor().raise_if_stopped()
    if launch.before and (problem := run([executable, *launch.before], launch.env, timeout=120).problem):
        raise AgentFailure(f"`{host.program} {launch.before[0]}` {problem}")
    if call.resumed:
        try:
            host.restore_session(call.resumed, call, report)
        except OTHER_SHAPES:
            raise AgentFailure(f"{host.title}'s earlier session cannot be read") from None

    def watch() -> None:
        if call.conversation:
            note_under_way(call.conversation, report.session)
        listener.watch()

    finished = None
    try:
        with repeating(0.02, watch):
            finished = run(
                ["env", *unset, executable, *launch.arguments],
                launch.env,
                timeout=call.timeout,
                stdin=call.prompt if launch.stdin else "",
                on_output=listener.hear,
                unlogged=host.unlogged,
            )
        with contextlib.suppress(*OTHER_SHAPES):
            host.conclude(call, finished.stdout.tail.text(), report)
        return finished
    finally:
        listener.read_session()
        if report.cost:
            _have_answered.add(host.name)
        listener.settle(is_cut_off=_is_cut_off(report, finished))
        if call.conversation:
            note_under_way(call.conversation, report.session)
            collect_session(host, executable, call.conversation)
        elif report.session:
            host.forget_session(executable, report.session)


def _is_cut_off(report: HostReport, finished: Finished | None) -> bool:
    """Whether it may have had a request under way. One that could not log in or connect had none."""
    if not finished or finished.timeout is not None or not 0 <= finished.exit_code <= 128:
        return True
    if report.error:
        return bool(report.cost and _BROKEN_OFF.search(report.error))
    return bool(report.cost and finished.problem)


def keep_earlier(log: Path) -> Path:
    """Move aside the transcript of an earlier call, as before a wait."""
    if log.exists():
        log.rename(log.with_suffix(f".{len(list(log.parent.glob(f'{log.stem}.*')))}.log"))
    return log


def _require_success(host: Host, report: HostReport, finished: Finished) -> None:
    last_words = one_line(finished.stderr.tail.text().strip().rpartition("\n")[2], 300)
    if finished.timeout is not None:
        raise CutShort(f"{host.title} {finished.problem}", finished.output)
    if report.out_of_budget and report.finished:
        return
    if report.out_of_budget:
        raise BudgetSpent(f"{host.title} spent its share of the budget", finished.output)
    if error := one_line(report.error, 300):
        if report.resets_at or (_LIMIT.search(error) and not _NO_CREDIT.search(report.error)):
            raise UsageLimit(f"{host.title} is at its usage limit: {error}", report.resets_at)
        is_out = _BUSY.search(error) or (host.name in _have_answered and _OUT_OF_REACH.search(error))
        if is_out and not _NO_CREDIT.search(report.error):
            raise Outage(f"{host.title} cannot get an answer: {error}", None)
        raise AgentFailure(f"{host.title} reported an error: {error}", finished.output)
    if finished.problem or not report.finished:
        problem = finished.problem or "ended without a report"
        raise AgentFailure(f"{host.title} {problem}: {last_words or 'no message'}", finished.output)
