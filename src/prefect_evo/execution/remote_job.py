"""An evaluation as a value, for a node of a cluster that has pevo installed and shares no disk with us."""

import io
import os
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from prefect_evo.errors import MachineLost, PevoError, WorkspaceLost
from prefect_evo.evaluation.pipeline import Driver
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest
from prefect_evo.execution import transfer
from prefect_evo.execution.executor import LocalExecutor
from prefect_evo.hooks.secrets import register, secrets_of
from prefect_evo.process.locks import first_free
from prefect_evo.process.supervisor import supervised
from prefect_evo.repo.git import Repo, object_format, run_git
from prefect_evo.repo.project import cache_dir, owner_of
from prefect_evo.workspace.environment import SET_BY_CLUSTERS, received_env
from prefect_evo.workspace.files import emptied, write_files
from prefect_evo.workspace.links import Link


@lru_cache(maxsize=8)
def _executor_for(run: str) -> LocalExecutor:
    """One for each run, which remembers the scores that this node has measured for it."""
    return LocalExecutor()


def _on_given_gpus(request: EvaluationRequest) -> EvaluationRequest:
    """Where the scheduler has chosen the devices, those replace the study's."""
    given = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]
    if not (given and request.spec.config.gpus):
        return request
    config = request.spec.config.model_copy(update={"gpus": given, "lanes": len(given)})
    return request.but(spec=replace(request.spec, config=config))


@dataclass
class RemoteResult:
    evaluation: Evaluation | None = None
    error: PevoError | None = None
    logs: dict[str, bytes] = field(default_factory=dict)
    """With neither an evaluation nor an error, the node lacks the anchor or the data."""


class RemoteJob:
    """A request as JSON, with the commits and data that it needs. It holds no code."""

    def __init__(self, request: EvaluationRequest, run: str, anchor: str, *, whole: bool) -> None:
        """Unless it is `whole`, it counts on the node having the `anchor` commit and the data already."""
        repo, archives = request.spec.repo, transfer.data_archives(request.spec, anchor)
        self._request, self._run, self._anchor = request.model_dump_json(), run, anchor
        self._owner = owner_of(repo)
        passed = (*request.spec.config.pass_env, *SET_BY_CLUSTERS)
        self._env = {name: os.environ[name] for name in passed if name in os.environ}
        self._taken = [path.relative_to(request.logs).as_posix() for path in request.logs.rglob("*.log")]
        self._archives = [(archive.name, archive.digest) for archive in archives]
        self._bundles = {anchor: transfer.bundle(repo, anchor, None)} if whole else {}
        self._bundles |= {one: transfer.bundle(repo, one, anchor) for one in request.commits if one != anchor}
        self._tag = transfer.nearest_tag(repo, anchor) if whole else ""
        self._data = {}
        for archive in archives if whole else ():
            archive.pack(buffer := io.BytesIO())
            self._data[archive.digest] = buffer.getvalue()
        self._lfs = {name for one in (anchor, *request.commits) for name in transfer.lfs_objects(repo, one)}
        self._lfs_archive = io.BytesIO()
        if whole and self._lfs:
            transfer.pack_lfs(repo, self._lfs, self._lfs_archive)

    def run(self, driver: Driver) -> RemoteResult:
        """Evaluate the request here, on the node."""
        folder = cache_dir() / "nodes" / self._owner
        request = EvaluationRequest.model_validate_json(self._request)
        with supervised(), tempfile.TemporaryDirectory() as scratch:
            with first_free([folder / "lock"]):
                repo = self._unload(folder)
            if not repo:
                return RemoteResult()
            links = [replace(Link.to(folder / digest, "data"), name=name) for name, digest in self._archives]
            logs, result = emptied(Path(scratch, "logs")), RemoteResult()
            write_files(dict.fromkeys(self._taken, b""), logs)  # So that no name is used twice.
            request = request.but(spec=replace(request.spec, repo=repo, links=tuple(links)), logs=logs)
            request = _on_given_gpus(request)
            for name, value in self._env.items():
                for secret in secrets_of(name, value):
                    register(secret, name)
            token = received_env.set(self._env)
            try:
                result.evaluation = _executor_for(self._run).evaluate(request, driver)
            except PevoError as error:
                result.error = error
            except (OSError, WorkspaceLost) as error:
                result.error = MachineLost(f"A node's disk failed: {error}.")
            finally:
                received_env.reset(token)
            files = filter(Path.is_file, logs.rglob("*"))
            written = {one.relative_to(logs).as_posix(): one.read_bytes() for one in files}
            result.logs = {name: data for name, data in written.items() if data or name not in self._taken}
            return result

    def _unload(self, folder: Path) -> Repo | None:
        repo = Repo(folder / "repo", folder / "repo/.git")
        if not repo.git_dir.exists():
            run_git("init", "-q", f"--object-format={object_format(self._anchor)}", "repo", cwd=folder)
        for digest, data in self._data.items():
            if not (folder / digest).exists():
                with tarfile.open(fileobj=io.BytesIO(data)) as archive:
                    archive.extractall(emptied(folder / "arriving"), filter="tar")
                (folder / "arriving").rename(folder / digest)
        if packed := self._lfs_archive.getvalue():
            with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
                archive.extractall(repo.git_dir, filter="tar")
            subprocess.run(["sh", repo.git_dir / "lfs/filter.sh", "install"], check=True)
        needed = [digest for _, digest in self._archives]
        needed += [f"repo/.git/lfs/objects/{transfer.lfs_place(name)}" for name in self._lfs]
        has_anchor = self._anchor in self._bundles or repo.resolve(f"refs/pevo/{self._anchor}")
        if not (has_anchor and all((folder / name).exists() for name in needed)):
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
