"""The blocks of backends. A provider's fields stand beside its code, in `backends.providers`."""

from abc import ABC
from typing import Any

from pydantic import Field

from prefect_evo.backends.providers.aws import Aws, AwsSettings
from prefect_evo.backends.providers.azure import Azure, AzureSettings
from prefect_evo.backends.providers.daytona import Daytona, DaytonaSettings
from prefect_evo.backends.providers.e2b import E2b, E2bSettings
from prefect_evo.backends.providers.modal import Modal, ModalSettings
from prefect_evo.backends.providers.static import Manual, ManualSettings, Ssh, SshSettings
from prefect_evo.blocks.saved import SettingsBlock
from prefect_evo.execution.executor import Worktrees
from prefect_evo.execution.pool import Pool
from prefect_evo.tasks.cluster import Dask, Ray


class WorktreeBackend(SettingsBlock):
    """Recycled work trees in the cache directory of the machine that runs the flow."""

    _block_type_name = "Pevo Worktree Backend"
    builds = Worktrees


class PoolBackend(SettingsBlock):
    """Checkouts that you prepared on the machine that runs the flow. Their ignored build caches stay."""

    _block_type_name = "Pevo Pool Backend"
    builds = Pool

    slots: list[str] = Field(description="Two paths or more, absolute or from the repository's root.")


class RayBackend(SettingsBlock):
    """A Ray cluster that you run. Its nodes need prefect-evo and git, and no disk in common."""

    _block_type_name = "Pevo Ray Backend"
    builds = Ray

    address: str = Field(min_length=1, description="As for ray.init.", examples=["ray://head:10001", "auto"])


class DaskBackend(SettingsBlock):
    """A Dask cluster that you run. Its workers need prefect-evo and git, and no disk in common."""

    _block_type_name = "Pevo Dask Backend"
    builds = Dask

    address: str = Field(min_length=1, description="The scheduler's.", examples=["tcp://scheduler:8786"])


class ProviderBlock(SettingsBlock, ABC):
    """The settings of a backend that starts sandboxes."""

    def build(self) -> Any:
        return self.builds(self)


class SshProvider(ProviderBlock, SshSettings):
    """Linux machines that you reach with ssh. Their host keys are checked."""

    _block_type_name = "Pevo SSH Provider"
    builds = Ssh


class ManualProvider(ProviderBlock, ManualSettings):
    """Containers or machines that you already run, reached through a command. They are never destroyed."""

    _block_type_name = "Pevo Manual Provider"
    builds = Manual


class ModalProvider(ProviderBlock, ModalSettings):
    """Sandboxes at Modal. It needs the extra `modal`."""

    _block_type_name = "Pevo Modal Provider"
    builds = Modal


class E2bProvider(ProviderBlock, E2bSettings):
    """Sandboxes at E2B. It needs the extra `e2b`."""

    _block_type_name = "Pevo E2B Provider"
    builds = E2b


class DaytonaProvider(ProviderBlock, DaytonaSettings):
    """Sandboxes at Daytona. It needs the extra `daytona`."""

    _block_type_name = "Pevo Daytona Provider"
    builds = Daytona


class AwsProvider(ProviderBlock, AwsSettings):
    """EC2 instances, reached with SSH. It needs the extra `aws`."""

    _block_type_name = "Pevo AWS Provider"
    builds = Aws


class AzureProvider(ProviderBlock, AzureSettings):
    """Azure virtual machines, reached with SSH. It needs the extra `azure`."""

    _block_type_name = "Pevo Azure Provider"
    builds = Azure


KINDS: dict[str, type[SettingsBlock]] = {
    "worktree": WorktreeBackend,
    "pool": PoolBackend,
    "ssh": SshProvider,
    "manual": ManualProvider,
    "modal": ModalProvider,
    "e2b": E2bProvider,
    "daytona": DaytonaProvider,
    "aws": AwsProvider,
    "azure": AzureProvider,
    "ray": RayBackend,
    "dask": DaskBackend,
}
"""By the names that `pevo provider add` takes."""
