import shlex

from pydantic import Field, field_validator

from prefect_evo.blocks.providers.lent import LentProvider
from prefect_evo.core.sandbox.provider import Connection
from prefect_evo.core.sandbox.shell_line import ShellLine


class ManualProvider(LentProvider):
    """Containers or machines that you already run, reached through a command. They are never destroyed."""

    _block_type_name = "Pevo Manual Provider"

    prefixes: list[str] = Field(
        min_length=1,
        description="Each runs the words after it there, passes stdin on, and takes one sandbox.",
        examples=[["docker exec -i box", "kubectl exec -i pod --"]],
    )

    @field_validator("prefixes")
    @classmethod
    def _are_commands(cls, prefixes: list[str]) -> list[str]:
        if not all(map(shlex.split, prefixes)):
            raise ValueError("give a command such as docker exec -i NAME")
        return prefixes

    def machines(self) -> list[str]:
        return list(self.prefixes)

    def line(self, machine: str, folder: str) -> Connection:
        return ShellLine(shlex.split(machine), f"`{machine}`", folder)
