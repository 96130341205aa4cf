"""One headless run of a host, judged by its exit code and its own report together."""

import contextlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from prefect_evo.errors import AgentFailure, CutShort, Outage, PevoError, UsageLimit
from prefect_evo.hosts.base import Call, Host, HostReport
from prefect_evo.process.command import Finished
from prefect_evo.text import one_line

Runner = Callable[..., Finished]
"""Takes an argv, the variables to add, and options of `run_command`."""

_LONGEST_ARGUMENT = 128 * 1024 - 1  # Linux's limit.
_LONGEST_EVENT = 16 * 1024 * 1024
_OTHER_SHAPES = ValueError, TypeError, KeyError, AttributeError, FileNotFoundError
"""Output that cannot be read leaves the outcome unfinished, which is a failure."""
_LIMIT = re.compile(r"usage[ _]limit|hit your .{0,30}limit|(hour|weekly|daily|session) limit|\b429\b", re.I)
_BUSY = re.compile(
    r"(?i)\b(50[0234]|529)\b|overloaded|at capacity|too many requests|rate.?limit|high demand"
    r"|service unavailable|internal server error"
)
_OUT_OF_REACH = re.compile(
    r"(?i)unable to connect|connection (error|refused|reset)|stream disconnected|timed out"
)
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
    spend: Callable[[int, float | None], None],
    on_words: Callable[[str], None] = lambda words: None,
) -> HostReport:
    """Run a host once, and read its report. Raises an `AgentFailure` unless its model finished."""
    executable, launch, report = require_installed(host), host.launch(call), HostReport()
    if not launch.stdin and len(call.prompt.encode(errors="replace")) > _LONGEST_ARGUMENT:
        raise AgentFailure(f"{host.title} takes its prompt as an argument, and this one is over 128 KB")
    unset = [word for name in _NESTING for word in ("-u", name)]
    held = bytearray()

    def listen(chunk: bytes) -> None:
        held.extend(chunk)
        if not chunk.endswith(b"\n") and len(held) < _LONGEST_EVENT:
            return
        for line in held.split(b"\n"):
            before = report.words
            with contextlib.suppress(*_OTHER_SHAPES):
                host.hear(json.loads(line), report)
            if report.words != before:
                on_words(report.words)
        held.clear()

    try:
        finished = run(
            ["env", *unset, executable, *launch.arguments],
            launch.env,
            timeout=call.timeout,
            stdin=call.prompt if launch.stdin else "",
            on_output=listen,
        )
        with contextlib.suppress(*_OTHER_SHAPES):
            host.conclude(call, finished.stdout.tail.text(), report)
    finally:
        if not report.tokens:
            report.tokens = sum(tokens for tokens, _ in report.replies.values())
            report.dollars = sum(dollars for _, dollars in report.replies.values())
        if report.tokens:
            _have_answered.add(host.name)
            spend(report.tokens, report.dollars or None)
    _require_success(host, report, finished)
    on_words(report.words)
    return report


def keep_earlier(log: Path) -> Path:
    """Move aside the transcript of an earlier call, as before a wait."""
    if log.exists():
        log.rename(log.with_suffix(f".{len(list(log.parent.glob(f'{log.stem}.*')))}.log"))
    return log


def _require_success(host: Host, report: HostReport, finished: Finished) -> None:
    last_words = one_line(finished.stderr.tail.text().strip().rpartition("\n")[2], 300)
    if finished.timeout is not None:
        raise CutShort(f"{host.title} {finished.problem}", finished.output)
    if report.out_of_budget:
        raise CutShort(f"{host.title} spent what was left of the budget", finished.output)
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
