"""What a provider of sandboxes must offer."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from prefect_evo.errors import MachineLost, PevoError, Unreachable
from prefect_evo.text import one_line

OWNER_LABEL, NAME_LABEL = "pevo-owner", "pevo-name"
FOLDER = ".cache/pevo/sandboxes"
"""Under the home folder of whoever we are there."""
CALL_SECONDS = 600


@dataclass(frozen=True)
class CreateRequest:
    name: str
    owner: str
    snapshot: str | None = None
    others: Sequence[str] = ()
    """The ids of the run's other sandboxes."""

    @property
    def labels(self) -> dict[str, str]:
        return {OWNER_LABEL: self.owner, NAME_LABEL: self.name}


class Connection(ABC):
    folder = f"{FOLDER}/own"

    @abstractmethod
    def exchange(self, script: str, data: bytes) -> bytes:
        """Run a script with `data` on its stdin, and return its stdout. Raises `Unreachable`."""

    def close(self) -> None:  # noqa: B027
        """Let go of the sandbox, which stays."""

    def call(self, script: str, data: bytes = b"") -> bytes:
        """Run a script from the home folder. Marks tell its output and failure from the connection's."""
        mark = secrets.token_hex(8)
        framed = (
            f"cd 2>/dev/null; printf {mark}; {{ said=$( ({script}) 2>&1 >&3); code=$?; }} 3>&1; "
            f'printf "{mark}%s %s{mark}" "$code" "$said"'
        )
        pieces = self.exchange(framed, data).split(mark.encode())
        if len(pieces) != 4:
            fix = "see that it has `sh` and is still there."
            raise Unreachable("The sandbox's answer was cut short.", fix)
        code, _, said = pieces[2].decode(errors="replace").partition(" ")
        if code != "0":
            raise MachineLost(f"The sandbox failed: {one_line(said, 400) or f'exit code {code}'}.")
        return pieces[1]


class SandboxService(ABC):
    """The calls that make, reach and destroy sandboxes.

    Each method raises a `PevoError` that names the cause and holds no secret."""

    is_disposable: ClassVar[bool] = True
    """Whether a sandbox holds nothing of the user's, so that commands need no isolation there."""
    has_snapshots: ClassVar[bool] = False
    seconds_between_creates: ClassVar[float] = 0

    @property
    def seconds_to_live(self) -> float | None:
        """When the service ends a paid sandbox. None on the user's own machines."""
        return None

    @property
    def capacity(self) -> int | None:
        """The most sandboxes that can exist at once, if that is known."""
        return None

    @abstractmethod
    def create(self, request: CreateRequest) -> str:
        """Start a sandbox and return its id. A paid one must end by itself when its time is up."""

    @abstractmethod
    def connect(self, sandbox: str) -> Connection: ...

    @abstractmethod
    def destroy(self, sandbox: str) -> None:
        """End a sandbox. One that is gone already is no error."""

    @abstractmethod
    def find(self, owner: str) -> dict[str, str]:
        """The ids of the owner's sandboxes, by their names."""

    def take_snapshot(self, sandbox: str, name: str) -> str:
        raise PevoError("This provider makes no snapshots.", "nothing needs mending.")

    def find_snapshot(self, name: str) -> str | None:
        """The id of a snapshot whose making was cut short. One that expires by itself need not be found."""
        return None

    def drop_snapshot(self, snapshot: str) -> None:  # noqa: B027 - most have none.
        """Delete a snapshot."""
