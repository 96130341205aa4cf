"""The one way to run a command: own process group, timeout, bounded output, secrets masked."""

import os
import re
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from prefect_evo.hooks.secrets import secret_values
from prefect_evo.process import lineage
from prefect_evo.process.capture import Log, Stream, masked_chunks
from prefect_evo.process.supervisor import current_supervisor
from prefect_evo.process.threads import in_background, timeout_of
from prefect_evo.text import tail


@dataclass(frozen=True)
class Finished:
    exit_code: int
    timeout: float | None
    """The limit that it ran into, if it did."""
    seconds: float
    stdout: Stream
    stderr: Stream
    output: str
    """The end of both streams together."""

    @property
    def problem(self) -> str | None:
        """How it went wrong, to follow the command's name in a sentence."""
        if self.timeout is not None:
            return f"timed out after {self.timeout:g} s"
        if self.exit_code < 0:
            return f"was killed by signal {-self.exit_code} ({signal.strsignal(-self.exit_code)})"
        return f"exited with code {self.exit_code}" if self.exit_code else None


def run_command(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    log: Path,
    stdin: str = "",
    keywords: Sequence[str] = (),
    on_first_line: Callable[[str], None] | None = None,
    on_output: Callable[[bytes], None] | None = None,
    unlogged: re.Pattern[bytes] | None = None,
) -> Finished:
    """Run a command to its end, then kill whatever it left running.

    Lines that hold one of `keywords` are kept however much output follows them.
    `on_output` gets stdout as it comes. What matches `unlogged` stays out of the log.
    Raises `Interrupted` if the supervisor stopped it.
    """
    supervisor = current_supervisor()
    supervisor.raise_if_stopped()
    job = f".{uuid.uuid4().hex[:12]}"
    secrets = [os.fsencode(secret) for secret in secret_values(env)]
    streams = Stream(keywords, on_first_line), Stream(keywords)
    bystanders = set(psutil.pids())
    sink = Log(log)
    errors: list[Exception] = []

    def drain(pipe: IO[bytes], stream: Stream) -> None:
        with pipe:
            for chunk in masked_chunks(pipe.fileno(), secrets):
                sink.add(unlogged.sub(b"", chunk) if unlogged else chunk)
                try:
                    stream.add(chunk)
                    if on_output and stream is streams[0]:
                        on_output(chunk)
                except Exception as error:  # noqa: BLE001 - the caller's, raised once the pipe is drained.
                    errors.append(error)

    try:
        with tempfile.TemporaryFile() as source:
            source.write(stdin.encode(errors="replace"))
            source.seek(0)
            started = time.perf_counter()
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env={**env, **lineage.inherited_mark(job)},
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        with (
            supervisor.watching(process.pid),
            timeout_of(timeout, lambda: lineage.kill_tree(process.pid)) as expired,
        ):
            pipes = zip((process.stdout, process.stderr), streams, strict=True)
            readers = [in_background(drain, pipe, stream) for pipe, stream in pipes]
            exit_code = process.wait()
            seconds = time.perf_counter() - started
        lineage.kill_marked(supervisor.mark + job, skip=bystanders)
        for reader in readers:
            reader.join(5)  # Only a process that shed both its group and its mark can hold a pipe open.
    finally:
        sink.close()
    if errors:
        raise errors[0]
    if exit_code:
        supervisor.raise_if_stopped()
    limit = timeout if expired.is_set() else None
    return Finished(exit_code, limit, seconds, *streams, output=tail(sink.both.text()))
