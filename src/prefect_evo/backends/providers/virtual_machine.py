"""What AWS and Azure have in common: a machine that boots with keys of our making, and then SSH.

An image that upgrades itself on its first boot disturbs timings, and holds apt's lock while set-up runs.
"""

import contextlib
import json
from abc import abstractmethod
from pathlib import Path
from typing import TypeVar

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from pydantic import Field

from prefect_evo.backends.providers.base import PaidProvider, PaidSettings
from prefect_evo.backends.sandbox.connections import SshConnection
from prefect_evo.backends.sandbox.provider import FOLDER, Connection, CreateRequest
from prefect_evo.errors import MachineLost, PevoError, Unreachable
from prefect_evo.hooks import locations
from prefect_evo.process.waits import retried
from prefect_evo.repo.project import cache_dir

BOOT_SECONDS = 600
_TIMER = "pevo-lifetime.timer"
# This runs before D-Bus is up. `shutdown +N` would then do nothing, or power off at once.
_ARM_TIMER = rf"""cd /run/systemd/system
printf '[Timer]\nOnBootSec={{seconds}}\nAccuracySec=1\n' > {_TIMER}
printf '[Service]\nExecStart=/bin/systemctl poweroff\n' > pevo-lifetime.service
systemctl daemon-reload
systemctl start --no-block {_TIMER}"""


class VirtualMachineSettings(PaidSettings):
    user: str = Field("ubuntu", pattern=r"^\w[\w.-]*$", description="The image's default user.")
    port: int = Field(22, ge=1, le=65535, description="Where the image's sshd listens.")
    private_address: bool = Field(
        False, description="Reach it inside its network, and give it no public address."
    )


VmS = TypeVar("VmS", bound=VirtualMachineSettings)


class VirtualMachineProvider(PaidProvider[VmS]):
    @abstractmethod
    def launch(self, request: CreateRequest, cloud_config: str, public_key: str) -> str:
        """Return the service's id for it, once it runs."""

    @abstractmethod
    def address(self, machine: str) -> str: ...

    @abstractmethod
    def terminate(self, machine: str) -> None: ...

    @abstractmethod
    def machines(self, owner: str) -> dict[str, str]: ...

    def create(self, request: CreateRequest) -> str:
        """The host key goes in with it, so that even the first connection is checked."""
        (key, public_key), (host_secret, host_key) = _key_pair(), _key_pair()
        config = {
            "ssh_keys": {"ed25519_private": host_secret, "ed25519_public": host_key},
            "ssh_authorized_keys": [public_key],
            "bootcmd": [_ARM_TIMER.format(seconds=self.settings.lifetime)],
            "packages": ["git"],
        }
        machine = self.launch(request, f"#cloud-config\n{json.dumps(config)}\n", public_key)
        sandbox = f"{request.name} {machine}"
        locations.write(_keys(request.name), json.dumps([key, host_key]))
        ask = f"cloud-init status --wait >/dev/null 2>&1; systemctl is-active {_TIMER}; true"
        pauses = [2] * BOOT_SECONDS
        with contextlib.closing(self.connect(sandbox)) as line:
            try:
                state = retried(lambda: line.call(ask), on=Unreachable, pauses=pauses, timeout=BOOT_SECONDS)
            except Unreachable as error:
                fix = "see that its network admits SSH from here, and that `user` suits the image."
                raise Unreachable(error.cause, fix) from None
        if state.strip() != b"active":
            self.destroy(sandbox)
            raise PevoError(
                "The machine's shutdown timer is not armed, so it could bill for ever. It was destroyed.",
                "use an image with systemd and cloud-init, such as Ubuntu's.",
            )
        return sandbox

    def connect(self, sandbox: str) -> Connection:
        name, machine = sandbox.split()
        if not (keys := locations.read(_keys(name))):
            raise MachineLost(f"The key to {name} is no longer in the cache.")
        key, host_key = json.loads(keys)
        destination = f"{self.settings.user}@{self.address(machine)}:{self.settings.port}"
        return SshConnection(destination, f"{FOLDER}/{name}", key=key, host_keys=[host_key])

    def destroy(self, sandbox: str) -> None:
        name, machine = sandbox.split()
        self.terminate(machine)
        _keys(name).unlink(missing_ok=True)

    def find(self, owner: str) -> dict[str, str]:
        return {name: f"{name} {machine}" for name, machine in self.machines(owner).items()}


def _keys(name: str) -> Path:
    """Beside the workspaces, which confinement hides."""
    return cache_dir() / "workspaces" / "keys" / name


def _key_pair() -> tuple[str, str]:
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode()
    return private, key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
