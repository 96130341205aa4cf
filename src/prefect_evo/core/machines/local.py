"""What can be told from a backend's name, and the backends that need no Prefect."""

from prefect_evo.core.git import Repo
from prefect_evo.core.machines.base import Home, Machines
from prefect_evo.core.machines.pool import Pool

KINDS = ("worktree", "pool", "ssh", "manual", "modal", "e2b", "daytona", "ray", "dask", "block")


def split(backend: str) -> tuple[str, str]:
    kind, _, rest = backend.partition(":")
    return kind.strip().lower(), rest.strip()


def is_local(backend: str) -> bool:
    kind, rest = split(backend)
    return (kind, rest) == ("worktree", "") or kind == "pool"


def is_remote(backend: str) -> bool:
    """What `Machines.remote` will say, without starting them."""
    kind, rest = split(backend)
    saved_here = kind == "block" and rest.startswith(("pevo-worktree-backend/", "pevo-pool-backend/"))
    return not (is_local(backend) or saved_here)


def local_machines(repo: Repo, backend: str) -> Machines:
    kind, rest = split(backend)
    return Pool(repo, rest.split(",")) if kind == "pool" else Home()


def needs_server(backend: str) -> bool:
    return split(backend)[0] in ("block", "ray", "dask")


def may_have_sandboxes(backend: str) -> bool:
    return split(backend)[0] not in ("worktree", "pool", "ray", "dask")
