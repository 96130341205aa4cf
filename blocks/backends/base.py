from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from prefect.blocks.core import Block

from prefect_evo.core.measure.trial import Job, Trial
from prefect_evo.core.workspace.site import Site
from prefect_evo.core.workspace.slots import Purpose
from prefect_evo.core.workspace.workspace import Workspace


class Backend(Block, ABC):
    @abstractmethod
    def lease(self, site: Site, purpose: Purpose) -> AbstractContextManager[Workspace]:
        """A workspace that nobody else holds. It may hold anything until it is materialized."""

    @contextmanager
    def trial(self, job: Job) -> Iterator[Trial]:
        """A trial that holds its workspaces, all on one machine, until the block ends."""
        with ExitStack() as leases:
            yield Trial(job, lambda: leases.enter_context(self.lease(job.site, "measure")))
