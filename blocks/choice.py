"""From the name of a backend to its machines."""

import contextlib
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from pydantic import ValidationError

from prefect_evo import blocks
from prefect_evo.blocks.backends.base import Backend, Engagement
from prefect_evo.blocks.providers.base import ProviderBlock
from prefect_evo.blocks.saved import saved_block
from prefect_evo.core.config.schema import StudyConfig
from prefect_evo.core.errors import PevoError
from prefect_evo.core.git import Repo
from prefect_evo.core.machines.base import Machines
from prefect_evo.core.machines.local import split
from prefect_evo.core.progress import progress
from prefect_evo.core.sandbox.records import sweep
from prefect_evo.core.text import one_line
from prefect_evo.hooks.secrets import mask

KINDS: dict[str, type[Backend]] = {
    "worktree": blocks.WorktreeBackend,
    "pool": blocks.PoolBackend,
    "ssh": blocks.SshProvider,
    "manual": blocks.ManualProvider,
    "modal": blocks.ModalProvider,
    "e2b": blocks.E2bProvider,
    "daytona": blocks.DaytonaProvider,
    "aws": blocks.AwsProvider,
    "azure": blocks.AzureProvider,
    "ray": blocks.RayBackend,
    "dask": blocks.DaskBackend,
}
_SPECS = (
    "use worktree, pool:PATH,PATH, ssh:HOST,HOST, manual:PREFIX, modal, e2b, daytona, ray:ADDRESS, "
    "dask:ADDRESS or block:TYPE/NAME. pevo provider add saves a block, which AWS and Azure need."
)


def backend_from(spec: str) -> Backend:
    kind, rest = split(spec)
    if mask(spec) != spec:
        raise PevoError(
            "The backend's name holds a secret, and would be stored.", "put it in a script or a block."
        )
    if kind == "block":
        saved: Backend = saved_block(rest, Backend, "a backend", "pevo provider list shows the saved ones.")
        return saved
    listed = [item for item in rest.split(",") if item.strip()]
    values: dict[str, Any] | None = {
        "worktree": None if rest else {},
        "pool": {"slots": listed},
        "ssh": {"hosts": listed},
        "manual": {"prefixes": [rest]},
        **{vendor: {"image": rest or None} for vendor in ("modal", "e2b", "daytona")},
        **{cluster: {"address": rest} for cluster in ("ray", "dask")},
    }.get(kind)
    with contextlib.suppress(ValidationError):
        if values is not None:
            return KINDS[kind](**values)
    raise PevoError(f"{one_line(spec, 80)!r} names no backend.", _SPECS)


@contextlib.contextmanager
def open_machines(repo: Repo, config: StudyConfig, resumed: Collection[str] = ()) -> Iterator[Machines]:
    """What dead runs left behind is destroyed first, unless it is still at one of the `resumed` errands."""
    spec = config.search.backend
    backend = backend_from(spec)
    if config.confine and isinstance(backend, ProviderBlock):
        progress.warning("confine holds for agents here, but not for what runs in a sandbox.")
    with backend.start(Engagement(repo, spec, config.search.sandboxes, resumed)) as machines:
        removed, errors = sweep_sandboxes(repo)
        if removed:
            progress.info(f"Destroyed what an earlier run left behind: {', '.join(removed)}.")
        for error in errors:
            progress.warning(
                f"An earlier run's sandboxes may still exist; pevo gc tries again. {error.cause}"
            )
        yield machines


def sweep_sandboxes(
    repo: Repo, specs: Iterable[str] = (), *, dry_run: bool = False
) -> tuple[list[str], list[PevoError]]:
    def provider(spec: str) -> ProviderBlock | None:
        return backend if isinstance(backend := backend_from(spec), ProviderBlock) else None

    return sweep(repo, provider, specs, dry_run=dry_run)
