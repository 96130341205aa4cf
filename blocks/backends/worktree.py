from contextlib import AbstractContextManager

from prefect_evo.blocks.backends.base import Backend
from prefect_evo.core.workspace.site import Site
from prefect_evo.core.workspace.slots import Purpose, lease_slot
from prefect_evo.core.workspace.workspace import Workspace


class WorktreeBackend(Backend):
    """Recycled work trees in the cache directory of the machine that runs the flow."""

    _block_type_name = "Pevo Worktree Backend"

    def lease(self, site: Site, purpose: Purpose) -> AbstractContextManager[Workspace]:
        return lease_slot(site, purpose)
