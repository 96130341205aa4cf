from contextlib import AbstractContextManager, nullcontext

from prefect_evo.blocks.backends.base import Backend, Engagement
from prefect_evo.core.machines.base import Home, Machines


class WorktreeBackend(Backend):
    """Recycled work trees in the cache directory of the machine that runs the flow."""

    _block_type_name = "Pevo Worktree Backend"

    def start(self, engagement: Engagement) -> AbstractContextManager[Machines]:
        return nullcontext(Home())
