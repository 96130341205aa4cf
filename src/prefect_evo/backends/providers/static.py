"""Providers for machines that the user already runs. A sandbox there is only a folder."""

import contextlib
import json
import shlex
from abc import abstractmethod
from typing import Annotated, Self, TypeVar

from pydantic import BaseModel, Field, SecretStr, StringConstraints, field_validator

from prefect_evo.backends.providers.base import ConfiguredProvider, revealed
from prefect_evo.backends.sandbox.connections import CommandConnection, SshConnection
from prefect_evo.backends.sandbox.provider import FOLDER, Connection, CreateRequest
from prefect_evo.errors import MachineLost, PevoError, Unreachable
from prefect_evo.progress import progress


class StaticHostSettings(BaseModel):
    folder: str = Field(
        FOLDER, min_length=1, description="Where pevo works there: absolute, or from the home folder."
    )


StaticS = TypeVar("StaticS", bound=StaticHostSettings)


class StaticHostProvider(ConfiguredProvider[StaticS]):
    is_disposable = False

    @abstractmethod
    def machines(self) -> list[str]:
        """The machines' addresses. One that is listed twice takes two sandboxes."""

    @abstractmethod
    def connection(self, machine: str, folder: str) -> Connection: ...

    @property
    def capacity(self) -> int:
        return len(self.machines())

    def create(self, request: CreateRequest) -> str:
        free, folder = self.machines(), f"{self._home(request.owner)}/{request.name}"
        for machine, _ in map(json.loads, request.others):
            with contextlib.suppress(ValueError):
                free.remove(machine)
        *firsts, last = dict.fromkeys(free)
        for machine in firsts:
            try:
                return self._make(machine, folder)
            except PevoError as error:
                progress.warning(f"Trying the next machine. {error.cause}")
        return self._make(last, folder)

    def connect(self, sandbox: str) -> Connection:
        return self.connection(*json.loads(sandbox))

    def destroy(self, sandbox: str) -> None:
        machine, folder = json.loads(sandbox)
        there = shlex.quote(folder)
        halt = f"[ ! -e {there}/sandbox.sh ] || sh {there}/sandbox.sh halt"
        self._call(machine, f"{halt}; rm -rf {there} || {{ chmod -R u+rwx {there} && rm -rf {there}; }}")

    def find(self, owner: str) -> dict[str, str]:
        """A machine that is down is passed over, unless all are."""
        found: dict[str, str] = {}
        errors, machines = [], dict.fromkeys(self.machines())
        for machine in machines:
            try:
                names = self._call(machine, f"ls {shlex.quote(self._home(owner))} 2>/dev/null; true").split()
            except PevoError as error:
                errors.append(error)
                continue
            found |= {name: json.dumps([machine, f"{self._home(owner)}/{name}"]) for name in names}
        if len(errors) == len(machines):
            raise errors[0]
        return found

    def _home(self, owner: str) -> str:
        return f"{self.settings.folder.removeprefix('~/')}/{owner}"

    def _make(self, machine: str, folder: str) -> str:
        try:
            self._call(machine, f"mkdir -p {shlex.quote(folder)}")
        except MachineLost as error:  # Such as a full disk, or a home folder that is not mounted yet.
            raise Unreachable(error.cause, f"see that {machine} has room for {folder}.") from None
        return json.dumps([machine, folder])

    def _call(self, machine: str, script: str) -> str:
        with contextlib.closing(self.connection(machine, "")) as connection:
            return connection.call(script).decode(errors="replace")


_Host = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[\w\[][\w@.:/\[\]-]*$")]


class SshSettings(StaticHostSettings):
    hosts: list[_Host] = Field(
        min_length=1,
        description="Each is [USER@]HOST[:PORT] or a name in your ssh config, and takes one sandbox.",
    )
    private_key: SecretStr | None = Field(None, description="The key's text. If empty, ssh finds its own.")
    host_keys: list[str] = Field(
        [], description="Lines such as `ssh-ed25519 AAAA...`. If empty, known_hosts counts."
    )


class Ssh(StaticHostProvider[SshSettings]):
    """Linux machines that you reach with ssh. Their host keys are checked."""

    @classmethod
    def from_spec(cls, name: str, argument: str) -> Self:
        return cls(SshSettings(hosts=[host for host in argument.split(",") if host.strip()]))

    def machines(self) -> list[str]:
        return list(self.settings.hosts)

    def connection(self, machine: str, folder: str) -> Connection:
        key = revealed(self.settings.private_key)
        return SshConnection(machine, folder, key=key, host_keys=self.settings.host_keys)


class ManualSettings(StaticHostSettings):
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


class Manual(StaticHostProvider[ManualSettings]):
    """Containers or machines that you already run, reached through a command. They are never destroyed."""

    @classmethod
    def from_spec(cls, name: str, argument: str) -> Self:
        return cls(ManualSettings(prefixes=[argument]))

    def machines(self) -> list[str]:
        return list(self.settings.prefixes)

    def connection(self, machine: str, folder: str) -> Connection:
        return CommandConnection(shlex.split(machine), f"`{machine}`", folder)
