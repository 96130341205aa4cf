"""Machines that the user already runs. A sandbox there is a folder, and only that is ever removed."""

import contextlib
import json
import shlex
from abc import abstractmethod

from pydantic import Field

from prefect_evo.blocks.providers.base import ProviderBlock
from prefect_evo.core.errors import PevoError
from prefect_evo.core.progress import progress
from prefect_evo.core.sandbox.provider import FOLDER, Connection, Order


class LentProvider(ProviderBlock):
    folder: str = Field(
        FOLDER, min_length=1, description="Where pevo works there: absolute, or from the home folder."
    )

    @abstractmethod
    def machines(self) -> list[str]:
        """One that is listed twice takes two sandboxes."""

    @abstractmethod
    def line(self, machine: str, folder: str) -> Connection: ...

    @property
    def capacity(self) -> int:
        return len(self.machines())

    def create(self, order: Order) -> str:
        free, folder = self.machines(), f"{self._home(order.owner)}/{order.name}"
        for machine, _ in map(json.loads, order.others):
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
        return self.line(*json.loads(sandbox))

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
        return f"{self.folder.removeprefix('~/')}/{owner}"

    def _make(self, machine: str, folder: str) -> str:
        self._call(machine, f"mkdir -p {shlex.quote(folder)}")
        return json.dumps([machine, folder])

    def _call(self, machine: str, script: str) -> str:
        with contextlib.closing(self.line(machine, "")) as line:
            return line.call(script).decode(errors="replace")
