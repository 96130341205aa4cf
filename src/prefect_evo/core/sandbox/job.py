"""Following one command in a sandbox to its end."""

import os
import shlex
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from prefect_evo.core.errors import MachineLost
from prefect_evo.core.machines import cargo
from prefect_evo.core.process.capture import TAIL_BYTES, Log, Masker, Stream
from prefect_evo.core.process.command import Finished
from prefect_evo.core.sandbox.sandbox import Sandbox
from prefect_evo.core.text import ending
from prefect_evo.hooks.secrets import secret_values

WAIT_SECONDS = 3
_PIECE = 4 * 1024 * 1024  # As in sandbox.sh.
_MOST_READ = 64 * 1024 * 1024
"""Past this much of a stream, only its end is fetched."""


@dataclass(frozen=True)
class Ended:
    finished: Finished
    found: str
    """`started`, or else whether the job was there as the `latest` or an `earlier` one."""
    files: dict[str, bytes]
    """Its report and its outbox, by their paths in the sandbox."""


class _Pipe:
    def __init__(self, sink: Log, secrets: list[bytes], keywords: Sequence[str]) -> None:
        self.offset = 0
        self.stream = Stream(keywords)
        self._sink = sink
        self._masker = Masker(secrets)
        self._skipped = False

    def take(self, data: bytes, size: int) -> tuple[bytes, bool]:
        """Return the rest of `data`, and whether all `size` bytes of the stream are here now."""
        length = max(0, min(size - self.offset, _PIECE))
        piece = data[:length].partition(b"\n")[2] if self._skipped else data[:length]  # No half of a secret.
        self._pass_on(self._masker.feed(piece))
        self.offset += length
        complete = self.offset >= size
        self._skipped = self.offset > _MOST_READ and size - self.offset > TAIL_BYTES
        if self._skipped:
            self.offset, self._masker.held = size - TAIL_BYTES, b""
        return data[length:], complete

    def flush(self) -> None:
        self._pass_on(self._masker.held)

    def _pass_on(self, lines: bytes) -> None:
        self._sink.add(lines)
        self.stream.add(lines)


def run_job(
    sandbox: Sandbox,
    job: str,
    plan: str,
    env: Mapping[str, str],
    *,
    limit: float,
    log: Path,
    keywords: Sequence[str],
) -> Ended:
    """The variables travel in a file, which is removed before the command starts."""
    exports = "".join(f"export {shlex.quote(f'{name}={value}')}\n" for name, value in env.items())
    commits = {f"commit-{commit}": bundle for commit, bundle in sandbox.unsent.items()}
    papers = cargo.packed(
        {"plan": os.fsencode(plan), "env": os.fsencode(exports), "out": b"", "err": b""} | commits
    )
    sink, secrets = Log(log), [os.fsencode(secret) for secret in secret_values(env)]
    out, err = _Pipe(sink, secrets, keywords), _Pipe(sink, secrets, keywords)
    try:
        found, _, reply = sandbox.verb("start", job, WAIT_SECONDS, data=papers).partition(b"\n")
        for commit in list(sandbox.unsent) if found == b"started" else ():
            sandbox.note_sent(commit)
        while True:
            header, _, rest = reply.partition(b"\n")
            state, out_size, err_size = header.split()
            rest, out_complete = out.take(rest, int(out_size))
            rest, err_complete = err.take(rest, int(err_size))
            if state == b"ended" and out_complete and err_complete:
                break
            reply = sandbox.verb("follow", job, WAIT_SECONDS, out.offset, err.offset)
        out.flush()
        err.flush()
        files = cargo.unpacked(rest)
        status, began, ended = files[f"{job}/report/exit"].split()
        code, seconds = int(status), float(ended) - float(began)
    except (ValueError, KeyError):
        raise MachineLost("The sandbox's answer made no sense.") from None
    finally:
        sink.close()
    code = 128 - code if 128 < code < 128 + signal.NSIG else code
    timeout = limit if code == -signal.SIGKILL and seconds >= limit else None
    finished = Finished(code, timeout, seconds, out.stream, err.stream, ending(sink.both.text()))
    return Ended(finished, found.decode(), files)
