"""The provider for Daytona."""

import contextlib
import secrets
import time
from functools import cached_property
from typing import Any, Self

from pydantic import Field, SecretStr

from prefect_evo.backends.providers.base import PaidProvider, PaidSettings, explained, revealed
from prefect_evo.backends.sandbox.provider import (
    CALL_SECONDS,
    NAME_LABEL,
    OWNER_LABEL,
    Connection,
    CreateRequest,
    TextConnection,
)

_explained = explained("Daytona", "daytona")
_LONGEST_OUTPUT = 64 * 1024


class DaytonaSettings(PaidSettings):
    api_key: SecretStr | None = Field(None, description="If empty, DAYTONA_API_KEY is used.")
    image: str | None = Field(None, description="One that is registered there. If empty, Daytona's default.")
    cpu: float | None = Field(None, gt=0, description="Cores.")
    memory_mb: int | None = Field(None, ge=1, description="In MiB.")
    gpu: str | None = Field(None, description="A GPU type. It needs an image.")


class Daytona(PaidProvider[DaytonaSettings]):
    """Sandboxes at Daytona. It needs the extra `daytona`."""

    has_snapshots = True

    @classmethod
    def from_spec(cls, name: str, argument: str) -> Self:
        return cls(DaytonaSettings(image=argument or None))

    @_explained
    def create(self, request: CreateRequest) -> str:
        from daytona.v2 import Resources

        image = request.snapshot or self.settings.image
        options = {
            "labels": request.labels,
            "resources": Resources(cpu=self.settings.cpu, memory_mib=self.settings.memory_mb),
            "lifecycle_policy": {"timeout_seconds": self.settings.lifetime, "on_timeout": "delete"},
            "idempotency_key": request.name,
        }
        api = self._api
        sandbox = (
            api.create_gpu(image, gpu_type=self.settings.gpu, **options)
            if self.settings.gpu
            else api.create(image, **options)
        )
        if sandbox.state != "started":
            sandbox.wait(timeout=CALL_SECONDS)
        return str(sandbox.id)

    @_explained
    def connect(self, sandbox: str) -> Connection:
        return _Connection(self._api.get(sandbox))

    @_explained
    def destroy(self, sandbox: str) -> None:
        from daytona import DaytonaNotFoundError

        with contextlib.suppress(DaytonaNotFoundError):
            self._api.get(sandbox).delete()

    @_explained
    def find(self, owner: str) -> dict[str, str]:
        found = self._api.search_iter(labels={OWNER_LABEL: owner})
        return {
            one.labels.get(NAME_LABEL, ""): one.id
            for one in found
            if one.state not in ("destroying", "destroyed")
        }

    @_explained
    def take_snapshot(self, sandbox: str, name: str) -> str:
        """An image of its disk, which the service deletes once it has lain unused."""
        image = self._api.get(sandbox).capture_image(idle_expiry_seconds=self.settings.lifetime)
        deadline = time.monotonic() + CALL_SECONDS
        while image.status in ("pending", "building") and time.monotonic() < deadline:
            time.sleep(1)
            image = self._api.images.get(image.id)
        if image.status != "ready":
            raise ValueError(f"the image is {image.status}")
        return str(image.id)

    @_explained
    def drop_snapshot(self, snapshot: str) -> None:
        from daytona import DaytonaNotFoundError

        with contextlib.suppress(DaytonaNotFoundError):
            self._api.images.delete(snapshot)

    @cached_property
    def _api(self) -> Any:
        import daytona
        from daytona.v2 import SandboxEventsConfig

        events = SandboxEventsConfig(enabled=False)
        return daytona.Daytona(
            daytona.DaytonaConfig(api_key=revealed(self.settings.api_key), otel_enabled=False, events=events)
        ).v2


class _Connection(TextConnection):
    def __init__(self, sandbox: Any) -> None:
        self._sandbox = sandbox

    @_explained
    def upload(self, path: str, data: bytes) -> None:
        self._sandbox.fs.write_bytes(path, data)

    @_explained
    def execute(self, script: str) -> str:
        """The service drops the start of a long output, so that is fetched as a file."""
        file = f"/tmp/pevo-{secrets.token_hex(8)}"
        printed = self._run(
            f"{{ {script}; }} >{file}; "
            f'if [ "$(wc -c <{file})" -le {_LONGEST_OUTPUT} ]; '
            f"then cat {file}; rm {file}; else echo {file}; fi"
        )
        if file not in printed:
            return printed
        content: bytes = self._sandbox.fs.read_bytes(file, max_response_bytes=0)
        self._run(f"rm {file}")
        return content.decode(errors="replace")

    def _run(self, script: str) -> str:
        return str(self._sandbox.exec(argv=["sh", "-c", script], timeout=CALL_SECONDS).stdout)
