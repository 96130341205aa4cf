"""Following what a host spends while it runs, and charging for it however it ends."""

import contextlib
import json
import threading
from collections.abc import Callable
from pathlib import Path

from prefect_evo.budget.cost import Cost
from prefect_evo.budget.pool import Reservation
from prefect_evo.hosts.base import Host, HostReport

OTHER_SHAPES = ValueError, TypeError, KeyError, AttributeError, FileNotFoundError
"""Output that cannot be read leaves the outcome unfinished, which is a failure."""
_LONGEST_EVENT = 16 * 1024 * 1024


def first_guess(host: Host) -> Cost:
    """One reply of a host that streams its usage, or a whole call of one that does not."""
    return Cost.of(100_000 if host.streams_usage else 250_000, None)


class Listener:
    """Reads a host's events into its report and its reservation, and stops it past its share."""

    def __init__(
        self, host: Host, call: Reservation, on_words: Callable[[str], None], stop: Callable[[], None]
    ) -> None:
        self.report = HostReport()
        self.has_stopped_it = False
        self._host, self._call, self._on_words, self._stop = host, call, on_words, stop
        self._held = bytearray()
        self._session: Path | None = None
        self._position = 0
        self._lock = threading.RLock()

    def hear(self, chunk: bytes) -> None:
        self._held.extend(chunk)
        if chunk.endswith(b"\n") or len(self._held) >= _LONGEST_EVENT:
            with self._lock:
                self.read_session()  # First, so that each reply is seen before a total that holds it.
                self._take(bytes(self._held))
            self._held.clear()

    def watch(self) -> None:
        """Stop the host if it has passed its share, and goes on to ask for more."""
        call = self._call
        stops_itself = self._host.caps_dollars and not call.account.budget.cap.tokens
        with self._lock:
            self.read_session()
            if call.takes_share and call.is_past_share and self.report.awaits_reply and not stops_itself:
                self.has_stopped_it = True
                self._stop()

    def read_session(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._session = self._session or self._host.session_file(self.report)
            if self._session:
                with self._session.open("rb") as file:
                    file.seek(self._position)
                    lines, newline, _ = file.read().rpartition(b"\n")
                self._position += len(lines + newline)
                self._take(lines)

    def settle(self, *, is_cut_off: bool) -> None:
        """Charge what the host reported, and in full the replies whose end it did not report."""
        call, report = self._call, self.report
        call.update(report.cost)
        lost = [] if self.has_stopped_it else list(report.open_replies.values())
        for reply in lost:
            call.charge_lost_reply(at_least=reply)
        if is_cut_off and report.awaits_reply and not lost:
            call.charge_lost_reply()
        elif report.finished and not (report.cost or report.error or lost):
            call.account(0, None)  # It worked, and gave no figures. That still uses up the budget.
            call.account.budget.add(call.guess, call.account)

    def _take(self, lines: bytes) -> None:
        report, call = self.report, self._call
        for line in lines.split(b"\n"):
            before = report.words
            with contextlib.suppress(*OTHER_SHAPES):
                self._host.hear(json.loads(line), report)
            call.update(report.cost)
            if report.words != before:
                self._on_words(report.words)
