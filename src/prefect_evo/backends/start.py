"""Starting a study's backend by its name, and sweeping up the sandboxes that dead runs left."""

import contextlib
from collections.abc import Collection, Iterable, Iterator

from prefect_evo.backends.providers.base import Provider
from prefect_evo.backends.sandbox.records import SandboxRecords
from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import PevoError
from prefect_evo.execution.executor import Backend, BackendOptions, Executor
from prefect_evo.hooks.secrets import mask
from prefect_evo.progress import progress
from prefect_evo.registry import BACKENDS
from prefect_evo.repo.git import Repo


def backend_from(spec: str) -> Backend:
    if mask(spec) != spec:
        fix = "put it in a script or a block."
        raise PevoError("The backend's name holds a secret, and would be stored.", fix)
    backend: Backend = BACKENDS.create(spec)
    return backend


def is_remote(spec: str) -> bool:
    """Whether a backend measures on other machines. Nothing is started to find that out."""
    with contextlib.suppress(PevoError):  # A bad name is refused when the backend starts.
        return bool(BACKENDS.class_of(spec).remote)
    return True


@contextlib.contextmanager
def open_executor(repo: Repo, config: StudyConfig, resumed: Collection[str] = ()) -> Iterator[Executor]:
    """Start the study's backend. `resumed` are the resume keys of what a dead run left unfinished."""
    backend = backend_from(spec := config.search.backend)
    if config.confine is True and isinstance(backend, Provider):
        progress.warning("confine = true holds for agents here. Commands in a sandbox keep the network.")
    if isinstance(backend, Provider) and (life := backend.seconds_to_live) and life <= 2 * config.timeout:
        progress.warning(
            f"A sandbox lives for {life:g} s, and one command may take {config.timeout:g} s. "
            "Make the lifetime twice your longest experiment, or the sandbox may end under it."
        )
    with backend.start(BackendOptions(repo, spec, config.search.sandboxes, resumed)) as executor:
        if backend.remote:
            destroy_leftovers(repo)
        yield executor


def destroy_leftovers(repo: Repo) -> None:
    """Destroy the recorded sandboxes that no live process holds, and say so."""
    removed, errors = sweep_sandboxes(repo)
    if removed:
        progress.info(f"Destroyed what an earlier run left behind: {', '.join(removed)}.")
    for error in errors:
        progress.warning(f"An earlier run's sandboxes may still exist; pevo gc tries again. {error.cause}")


def sweep_sandboxes(
    repo: Repo, specs: Iterable[str] = (), *, dry_run: bool = False
) -> tuple[list[str], list[PevoError]]:
    def provider(spec: str) -> Provider | None:
        return backend if isinstance(backend := backend_from(spec), Provider) else None

    return SandboxRecords(repo).sweep(provider, specs, dry_run=dry_run)
