"""One sandbox, driven through `sandbox.sh`."""

import contextlib
import hashlib
import io
import secrets
import shlex
import tempfile
from collections.abc import Callable
from importlib.resources import files
from typing import IO

from prefect_evo.core.errors import MachineLost, PevoError, Unreachable
from prefect_evo.core.git import Repo, object_format
from prefect_evo.core.machines import cargo
from prefect_evo.core.process.supervisor import current_supervisor
from prefect_evo.core.sandbox.provider import Connection
from prefect_evo.core.sandbox.records import Record

_PART, _SMALL = 16 * 1024 * 1024, 1024 * 1024
PAUSES = (0.5, 2.0, 5.0)
"""Between tries, while the line is down. A job goes on meanwhile."""


class Sandbox:
    def __init__(self, connection: Connection, record: Record, save: Callable[[], None]) -> None:
        self.connection = connection
        self.record = record
        self.contents = record.contents
        self.save = save
        self.root = ""
        self.unsent: dict[str, bytes] = {}
        self.unsure: set[str] = set()
        """The workspaces whose last job was only read again, so that later ones may have changed them."""
        self._chain = ""

    def prepare(self, commit: str) -> None:
        folder, script = shlex.quote(self.connection.folder), files(__package__) / "sandbox.sh"
        install = f"mkdir -p {folder} && chmod 700 {folder} && cd {folder} && cat >new && mv new sandbox.sh"
        try:
            root = self._call(
                f"{install} && sh ./sandbox.sh init {object_format(commit)}", script.read_bytes()
            )
        except MachineLost as error:
            if "it lacks" not in error.cause and "%N" not in error.cause:
                raise
            raise PevoError(
                error.cause, "use a Linux image with git, tar, coreutils and util-linux."
            ) from None
        self.root = root.decode()

    def begin(self, errand: str) -> None:
        """If it is the errand that a dead run left here, its jobs are read again and not run again."""
        if not (errand and errand == self.record.errand):
            self.record.errand, self.record.jobs = errand, secrets.token_hex(4)
            self.save()
        self._chain = ""
        self.unsure.clear()

    def next_job(self, *facts: object, replayable: bool = True) -> str:
        """Its name follows from all that the errand has run, so a job is only ever taken for its twin."""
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
        if len(bundle := cargo.bundle(repo, commit, anchor)) < _SMALL and anchor:
            self.unsent[commit] = bundle
        else:
            self._send(
                io.BytesIO(bundle), "receive", commit, "" if anchor else cargo.nearest_tag(repo, commit)
            )
            self.note_sent(commit)

    def note_sent(self, commit: str) -> None:
        commits = self.contents.commits
        commits[:] = [*commits[:1], *commits[1:][-200:], commit]
        self.unsent.pop(commit, None)

    def send_crate(self, crate: cargo.Crate) -> None:
        if crate.digest not in self.contents.data:
            with tempfile.TemporaryFile() as file:
                crate.pack(file)
                file.seek(0)
                self._send(file, "store", crate.digest)
            self.contents.data.append(crate.digest)
            self.save()

    def _send(self, file: IO[bytes], *words: str) -> None:
        number, part = 0, file.read(_PART)
        while following := file.read(_PART):
            self.verb("part", number, data=part)
            number, part = number + 1, following
        self.verb(*words, number, data=part)

    def _call(self, script: str, data: bytes) -> bytes:
        for pause in (*PAUSES, 0):
            current_supervisor().raise_if_stopped()
            try:
                return self.connection.call(script, data)
            except Unreachable as error:
                cause = error.cause
                current_supervisor().stopped.wait(pause)
        raise MachineLost(cause)
