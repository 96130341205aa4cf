"""A record of each sandbox, written before it exists. Whoever uses one holds its lock."""

import contextlib
import functools
import hashlib
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from prefect_evo.backends.sandbox.provider import SandboxService
from prefect_evo.errors import PevoError
from prefect_evo.hooks import locations
from prefect_evo.process.locks import try_lock
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import data_dir, owner_of
from prefect_evo.workspace.base import Purpose


class Contents(BaseModel):
    """What a sandbox holds. One made from a snapshot starts with a copy."""

    commits: list[str] = []
    """The first is what later bundles build on."""
    data: list[str] = []
    lfs: list[str] = []
    setups: dict[str, list[Any]] = {}
    made: dict[str, list[str]] = {}
    """Both by workspace."""


class SandboxRecord(BaseModel):
    name: str = Field(default_factory=lambda: f"pevo-{secrets.token_hex(6)}")
    backend: str
    id: str | None = None
    is_snapshot: bool = False
    purpose: Purpose = "measure"
    created_at: float = Field(default_factory=time.time)
    resume_key: str = ""
    """That of the evaluation in hand."""
    jobs: str = ""
    """The folder of that evaluation's jobs."""
    contents: Contents = Contents()
    scores: dict[str, float] = {}


class SandboxRecords:
    def __init__(self, repo: Repo) -> None:
        self.owner = owner_of(repo)
        self._folder = data_dir(repo) / "sandboxes"

    def all(self) -> Iterator[SandboxRecord]:
        for path in sorted(self._folder.glob("*.json")):
            with contextlib.suppress(FileNotFoundError, ValidationError):
                yield SandboxRecord.model_validate_json(path.read_bytes())

    def save(self, record: SandboxRecord) -> None:
        locations.write(self._path(record.name, "json"), record.model_dump_json())

    def dispose(self, provider: SandboxService, record: SandboxRecord) -> None:
        """The record goes last, so that a failure is tried again."""
        if not record.is_snapshot and record.id:
            provider.destroy(record.id)
        elif record.is_snapshot and (snapshot := record.id or provider.find_snapshot(record.name)):
            provider.drop_snapshot(snapshot)
        for suffix in ("json", "lock"):
            self._path(record.name, suffix).unlink(missing_ok=True)

    def success_mark(self, backend: str) -> Path:
        """A file that exists once the backend has made a sandbox. Until then, no failure is waited out."""
        return self._folder.with_name("backends") / hashlib.sha256(backend.encode()).hexdigest()[:16]

    def held(self, name: str) -> contextlib.AbstractContextManager[bool]:
        return try_lock(self._path(name, "lock"))

    def is_free(self, name: str) -> bool:
        with self.held(name) as free:
            return free

    def sweep(
        self, resolve: Callable[[str], SandboxService | None], specs: Iterable[str], *, dry_run: bool = False
    ) -> tuple[list[str], list[PevoError]]:
        """Destroy what no live process holds: what is recorded, or has our label in `specs` or theirs.

        Returns the names, and what went wrong.
        """
        removed, errors = [], []

        def remove(provider: SandboxService, record: SandboxRecord) -> None:
            with self.held(record.name) as free:
                try:
                    if free:
                        if not dry_run:
                            self.dispose(provider, record)
                        removed.append(record.name)
                except PevoError as error:
                    errors.append(error)

        recorded = [record for record in self.all() if self.is_free(record.name)]
        for backend in dict.fromkeys([*specs, *(record.backend for record in recorded)]):
            strays = {record.name: record for record in recorded if record.backend == backend}
            try:
                if not (provider := resolve(backend)):
                    continue
                for name, found in provider.find(self.owner).items():
                    if re.fullmatch(r"pevo-[0-9a-f]{12}", name):
                        strays[name] = SandboxRecord(name=name, backend=backend, id=found)
            except PevoError as error:
                errors.append(error)
                continue
            with ThreadPoolExecutor(16) as threads:
                list(threads.map(functools.partial(remove, provider), strays.values()))
        return sorted(removed), errors

    def _path(self, name: str, suffix: str) -> Path:
        return self._folder / f"{name}.{suffix}"
