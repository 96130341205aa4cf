"""Numbered workspaces on this machine, recycled from one experiment to the next."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Literal

from prefect_evo.core.errors import PevoError, WorkspaceLost
from prefect_evo.core.process.locks import try_lock
from prefect_evo.core.project import data_dir, workspaces_dir
from prefect_evo.core.workspace.site import Site
from prefect_evo.core.workspace.workspace import Workspace

Purpose = Literal["edit", "measure"]
"""An agent's workspace is never one that measures."""


@contextlib.contextmanager
def lease_slot(site: Site, purpose: Purpose) -> Iterator[Workspace]:
    # The locks lie beside the store, so that emptying the cache cannot hand out a slot twice.
    locks = data_dir(site.repo) / "studies" / site.config.name / "slots"
    for name in (f"{purpose}-{number:03d}" for number in itertools.count()):
        with try_lock(locks / name) as held:
            if not held:
                continue
            workspace = Workspace(site, workspaces_dir(site.repo, site.config.name) / name)
            workspace.path.mkdir(parents=True, exist_ok=True)
            try:
                yield workspace
            except (OSError, PevoError):
                if not workspace.path.is_dir():
                    raise WorkspaceLost(workspace.path) from None
                raise
            return


def edited_slots(site: Site) -> dict[str, Workspace]:
    """The workspaces that still hold a finished edit, by its label."""
    folders = workspaces_dir(site.repo, site.config.name).glob("edit-*")
    workspaces = (Workspace(site, folder) for folder in folders)
    return {one.receipt.read_text(errors="replace"): one for one in workspaces if one.receipt.is_file()}
