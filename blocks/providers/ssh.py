from typing import Annotated

from pydantic import Field, SecretStr, StringConstraints

from prefect_evo.blocks.providers.base import revealed
from prefect_evo.blocks.providers.lent import LentProvider
from prefect_evo.core.sandbox.provider import Connection
from prefect_evo.core.sandbox.shell_line import SshLine

_Host = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[\w\[][\w@.:/\[\]-]*$")]


class SshProvider(LentProvider):
    """Linux machines that you reach with ssh. Their host keys are checked."""

    _block_type_name = "Pevo SSH Provider"

    hosts: list[_Host] = Field(
        min_length=1,
        description="Each is [USER@]HOST[:PORT] or a name in your ssh config, and takes one sandbox.",
    )
    private_key: SecretStr | None = Field(None, description="The key's text. If empty, ssh finds its own.")
    host_keys: list[str] = Field(
        [], description="Lines such as `ssh-ed25519 AAAA...`. If empty, known_hosts counts."
    )

    def machines(self) -> list[str]:
        return list(self.hosts)

    def line(self, machine: str, folder: str) -> Connection:
        return SshLine(machine, folder, key=revealed(self.private_key), host_keys=self.host_keys)
