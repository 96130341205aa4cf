"""One sandbox, driven through `sandbox.sh`: sending it files, and following a command to its end."""

import contextlib
import gzip
import hashlib
import os
import secrets
import shlex
import signal
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.resources import files
from typing import IO, NamedTuple

from prefect_evo.backends.sandbox.provider import Connection
from prefect_evo.backends.sandbox.records import SandboxRecord
from prefect_evo.errors import MachineLost, PevoError, Unreachable
from prefect_evo.execution import transfer
from prefect_evo.hooks.secrets import secret_values
from prefect_evo.process.capture import TAIL_BYTES, Log, Masker, Stream
from prefect_evo.process.command import Finished
from prefect_evo.process.supervisor import current_supervisor
from prefect_evo.process.waits import retried
from prefect_evo.repo.git import Repo, object_format
from prefect_evo.text import tail
from prefect_evo.workspace.base import Job
from prefect_evo.workspace.isolation import PACKAGE, cannot_isolate, launcher

_PART, _SMALL = 16 * 1024 * 1024, 1024 * 1024
PAUSES = (0.5, 2.0, 5.0)
"""Between tries, while the line is down. A job goes on meanwhile."""
WAIT_SECONDS = 3
_PIECE = 4 * 1024 * 1024  # As in sandbox.sh.
_MOST_READ = 64 * 1024 * 1024
"""Past this much of a stream, only its end is fetched."""


class HostIsolation(NamedTuple):
    way: str
    variables: list[str]
    """The names of those that a command would inherit there."""


class Sandbox:
    def __init__(
        self,
        connection: Connection,
        record: SandboxRecord,
        save: Callable[[], None],
        outlast_outage: Callable[[], bool],
    ) -> None:
        """`outlast_outage` waits while the whole provider is out of reach, and says whether it was."""
        self._outlast_outage = outlast_outage
        self.connection = connection
        self.record = record
        self.contents = record.contents
        self.save = save
        self.root = ""
        self.isolation: HostIsolation | None = None
        """None where commands are not isolated."""
        self.unsent: dict[str, bytes] = {}
        self.unsure: set[str] = set()
        """The workspaces whose last job was only read again, so that later ones may have changed them."""
        self._chain = ""

    def prepare(self, commit: str) -> None:
        folder, script = shlex.quote(self.connection.folder), files(__package__) / "sandbox.sh"
        install = f"mkdir -p {folder} && chmod 700 {folder} && cd {folder} && cat >new && mv new sandbox.sh"
        init = f"sh ./sandbox.sh init {object_format(commit)}"
        answer = self._call(f"{install} && {init}", script.read_bytes()).decode()
        if not answer.startswith("/"):  # In place of its folder, it says what it lacks.
            fix = "use a Linux image with git, tar, coreutils and util-linux."
            raise PevoError(f"The sandbox failed: {answer.strip()}.", fix)
        self.root = answer
        self.verb("meter", data=(files("prefect_evo.process") / "meter.py").read_bytes())

    def learn_to_isolate(self) -> None:
        """Raises a `PevoError` if this machine has no way that holds."""
        sources = {f"isolation/{file.name}": file.read_bytes() for file in PACKAGE.glob("*.py")}
        answer = self.verb("try_isolating", *launcher("", self.root)[1:], data=transfer.packed(sources))
        outcome, _, said = answer.decode(errors="replace").partition(" ")
        if outcome != "yes":
            raise cannot_isolate(f"The machine of {self.record.name}", said)
        way, *variables = said.split()
        self.isolation = HostIsolation(way, variables)

    def begin(self, resume_key: str) -> None:
        """Start an evaluation. If a dead run left it here, its jobs' results are read and nothing reruns."""
        if not (resume_key and resume_key == self.record.resume_key):
            self.record.resume_key, self.record.jobs = resume_key, secrets.token_hex(4)
            self.save()
        self._chain = ""
        self.unsure.clear()

    def next_job(self, *facts: object, replayable: bool = True) -> str:
        """The next job's name. It hashes all that the evaluation has run, so only an equal job matches."""
        if not replayable:
            return f"jobs/{self.record.jobs}/{secrets.token_hex(8)}"
        self._chain = hashlib.sha256(ascii((self._chain, facts)).encode()).hexdigest()[:16]
        return f"jobs/{self.record.jobs}/{self._chain}"

    def verb(self, *words: object, data: bytes = b"") -> bytes:
        return self._call(shlex.join(["sh", f"{self.root}/sandbox.sh", *map(str, words)]), data)

    def halt(self) -> None:
        with contextlib.suppress(PevoError):
            self.connection.call(shlex.join(["sh", f"{self.root}/sandbox.sh", "halt"]))

    def send_commit(self, repo: Repo, commit: str) -> None:
        """A small one waits in `unsent`, and goes with the next job."""
        anchor = next(iter(self.contents.commits), None)
        if commit in self.contents.commits or commit in self.unsent:
            return
        if len(bundle := transfer.bundle(repo, commit, anchor)) < _SMALL and anchor:
            self.unsent[commit] = bundle
        else:
            tag = "" if anchor else transfer.nearest_tag(repo, commit)
            self._send(lambda file: file.write(bundle), "receive", commit, tag)
            self.note_sent(commit)

    def note_sent(self, commit: str) -> None:
        commits = self.contents.commits
        commits[:] = [*commits[:1], *commits[1:][-200:], commit]
        self.unsent.pop(commit, None)

    def send_archive(self, archive: transfer.DataArchive) -> None:
        if archive.digest not in self.contents.data:
            self._send(archive.pack, "store", archive.digest)
            self.contents.data.append(archive.digest)
            self.save()

    def send_lfs_content(self, repo: Repo, commit: str) -> None:
        if new := sorted(transfer.lfs_objects(repo, commit) - {*self.contents.lfs}):
            self._send(partial(transfer.pack_lfs, repo, new), "store_lfs")
            self.contents.lfs += new
            self.save()

    def start(
        self, name: str, plan: str, env: Mapping[str, str], side: int | None, inputs: Mapping[str, bytes]
    ) -> tuple[str, bytes]:
        """Start a job. Two that share a core have a `side`.

        The variables travel in a file, which is removed before the command starts.
        Returns `started`, or `latest` or `earlier` if the job was there already, and its first reply.
        """
        exports = "".join(f"export {shlex.quote(f'{key}={value}')}\n" for key, value in env.items())
        papers = {"plan": os.fsencode(plan), "env": os.fsencode(exports), "out": b"", "err": b""}
        papers |= {f"commit-{commit}": bundle for commit, bundle in self.unsent.items()}
        if inputs:
            papers["inputs.tgz"] = gzip.compress(transfer.packed(inputs), compresslevel=1)
        how: list[object] = [0.01 if side == 0 else WAIT_SECONDS]
        if side == 1:
            how.append("beside")
        found, _, reply = self.verb("start", name, *how, data=transfer.packed(papers)).partition(b"\n")
        for commit in list(self.unsent) if found == b"started" else ():
            self.note_sent(commit)
        return found.decode(), reply

    def follow(self, name: str, reply: bytes, job: Job, limit: float) -> tuple[Finished, dict[str, bytes]]:
        """Follow a job to its end. The files are its report and its result folder, by their paths there."""
        masked = [os.fsencode(secret) for secret in secret_values(job.env)]
        with contextlib.closing(Log(job.log)) as sink:
            out, err = _Pipe(sink, masked, job.keywords), _Pipe(sink, masked, job.keywords)
            try:
                files = transfer.unpacked(self._read_to_end(name, reply, out, err))
                status, began, ended = files[f"{name}/report/exit"].split()
                code, seconds = int(status), float(ended) - float(began)
            except (ValueError, KeyError):
                raise MachineLost("The sandbox's answer made no sense.") from None
        code = 128 - code if 128 < code < 128 + signal.NSIG else code
        timeout = limit if code == -signal.SIGKILL and seconds >= limit else None
        return Finished(code, timeout, seconds, out.stream, err.stream, tail(sink.both.text())), files

    def _read_to_end(self, name: str, reply: bytes, out: "_Pipe", err: "_Pipe") -> bytes:
        """Pass on a job's output from its first reply on, and return the archive that follows the last."""
        while True:
            header, _, rest = reply.partition(b"\n")
            state, out_size, err_size = header.split()
            rest, out_complete = out.take(rest, int(out_size))
            rest, err_complete = err.take(rest, int(err_size))
            if state == b"ended" and out_complete and err_complete:
                out.flush()
                err.flush()
                return rest
            reply = self.verb("follow", name, WAIT_SECONDS, out.offset, err.offset)

    def _send(self, write: Callable[[IO[bytes]], object], *words: str) -> None:
        with tempfile.TemporaryFile() as file:
            write(file)
            file.seek(0)
            number, part = 0, file.read(_PART)
            while following := file.read(_PART):
                self.verb("part", number, data=part)
                number, part = number + 1, following
        self.verb(*words, number, data=part)

    def _call(self, script: str, data: bytes) -> bytes:
        while True:
            current_supervisor().raise_if_stopped()
            try:
                return retried(lambda: self.connection.call(script, data), on=Unreachable, pauses=PAUSES)
            except Unreachable as error:
                if not self._outlast_outage():
                    raise MachineLost(error.cause) from None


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
