from contextlib import AbstractContextManager, nullcontext

from pydantic import Field

from prefect_evo.blocks.backends.base import Backend, Engagement
from prefect_evo.core.machines.base import Machines
from prefect_evo.core.machines.pool import Pool


class PoolBackend(Backend):
    """Checkouts that you prepared on the machine that runs the flow. Their ignored build caches stay."""

    _block_type_name = "Pevo Pool Backend"

    slots: list[str] = Field(description="Two paths or more, absolute or from the repository's root.")

    def start(self, engagement: Engagement) -> AbstractContextManager[Machines]:
        return nullcontext(Pool(engagement.repo, self.slots))
