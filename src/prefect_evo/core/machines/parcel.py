"""An errand as a value, for a node that has pevo installed and shares no disk with us."""

import io
import os
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from prefect_evo.core.errors import Failure, MachineLost, PevoError, WorkspaceLost
from prefect_evo.core.git import Repo, object_format, run_git
from prefect_evo.core.machines import cargo
from prefect_evo.core.machines.base import Errand, Home, Machine
from prefect_evo.core.process.locks import first_free
from prefect_evo.core.process.supervisor import supervised
from prefect_evo.core.project import cache_dir, owner_of
from prefect_evo.core.workspace.files import emptied
from prefect_evo.core.workspace.links import Link

_homes: dict[str, Home] = {}
"""What this worker has measured, by run."""


@dataclass
class Reply:
    value: Any = None
    error: Exception | None = None
    logs: dict[str, bytes] = field(default_factory=dict)
    lacks_base: bool = False


class Parcel:
    def __init__(
        self, errand: Errand, work: Callable[[Machine], Any], run: str, anchor: str, *, whole: bool
    ) -> None:
        """Unless it is `whole`, it counts on the node having the anchor and the data already."""
        repo, crates = errand.site.repo, cargo.crates(errand.site, anchor)
        self._errand, self._work, self._run, self._anchor = errand, work, run, anchor
        self._owner = owner_of(repo)
        self._env = {name: os.environ[name] for name in errand.site.config.pass_env if name in os.environ}
        self._taken = [path.relative_to(errand.logs).as_posix() for path in errand.logs.rglob("*.log")]
        self._crates = [(crate.name, crate.digest) for crate in crates]
        self._bundles = {anchor: cargo.bundle(repo, anchor, None)} if whole else {}
        self._bundles |= {
            commit: cargo.bundle(repo, commit, anchor) for commit in errand.commits if commit != anchor
        }
        self._tag = cargo.nearest_tag(repo, anchor) if whole else ""
        self._data = {}
        for crate in crates if whole else ():
            crate.pack(buffer := io.BytesIO())
            self._data[crate.digest] = buffer.getvalue()

    def open(self) -> Reply:
        """On the node."""
        os.environ.update(self._env)
        folder = cache_dir() / "nodes" / self._owner
        with supervised(), tempfile.TemporaryDirectory() as scratch:
            with first_free([folder / "lock"]):
                repo = self._unload(folder)
            if not repo:
                return Reply(lacks_base=True)
            sources = ((name, folder / digest) for name, digest in self._crates)
            links = tuple(replace(Link.to(source, "data"), name=name) for name, source in sources)
            logs, reply = Path(scratch, "logs"), Reply()
            cargo.lay_out(dict.fromkeys(self._taken, b""), emptied(logs))  # So that no name is used twice.
            errand = replace(self._errand, site=replace(self._errand.site, repo=repo, links=links), logs=logs)
            try:
                reply.value = _homes.setdefault(self._run, Home()).run(errand, self._work)
            except (PevoError, Failure) as error:
                reply.error = error
            except (OSError, WorkspaceLost) as error:
                reply.error = MachineLost(f"A node's disk failed: {error}.")
            written = {
                path.relative_to(logs).as_posix(): path.read_bytes()
                for path in logs.rglob("*")
                if path.is_file()
            }
            reply.logs = {name: data for name, data in written.items() if data or name not in self._taken}
            return reply

    def _unload(self, folder: Path) -> Repo | None:
        repo = Repo(folder / "repo", folder / "repo/.git")
        if not repo.git_dir.exists():
            run_git("init", "-q", f"--object-format={object_format(self._anchor)}", "repo", cwd=folder)
        for digest, data in self._data.items():
            if not (folder / digest).exists():
                with tarfile.open(fileobj=io.BytesIO(data)) as archive:
                    archive.extractall(emptied(folder / "arriving"), filter="tar")
                (folder / "arriving").rename(folder / digest)
        has_anchor = self._anchor in self._bundles or repo.resolve(f"refs/pevo/{self._anchor}")
        if not (has_anchor and all((folder / digest).exists() for _, digest in self._crates)):
            return None
        for commit, data in self._bundles.items():
            if not repo.resolve(f"refs/pevo/{commit}"):
                (folder / "bundle").write_bytes(data)
                repo.git("bundle", "unbundle", str(folder / "bundle"))
                with (repo.git_dir / "shallow").open("a") as shallow:
                    print(commit, file=shallow)
                repo.pin(commit, commit)
        if self._tag:
            repo.git("update-ref", f"refs/tags/{self._tag}", self._anchor)
        return repo
