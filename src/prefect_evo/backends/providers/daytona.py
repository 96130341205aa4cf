"""The provider for Daytona."""

import contextlib
import secrets
from functools import cached_property
from typing import Any, Self

from pydantic import Field, SecretStr

from prefect_evo.backends.providers.base import PaidProvider, PaidSettings, TextConnection, calls, revealed
from prefect_evo.backends.sandbox.provider import CALL_SECONDS, NAME_LABEL, OWNER_LABEL, CreateRequest
from prefect_evo.process.threads import wait_until

_LONGEST_OUTPUT = 64 * 1024
_UNDER_WAY = "pending", "building"


class DaytonaSettings(PaidSettings):
    api_key: SecretStr | None = Field(None, description="If empty, DAYTONA_API_KEY is used.")
    image: str | None = Field(None, description="One that is registered there. If empty, Daytona's default.")
    cpu: float | None = Field(None, gt=0, description="Cores.")
    memory_mb: int | None = Field(None, ge=1, description="In MiB.")
    gpu: str | None = Field(None, description="A GPU type. It needs an image.")


@calls("Daytona", "daytona")
class Daytona(PaidProvider[DaytonaSettings]):
    """Sandboxes at Daytona. It needs the extra `daytona`.

    `cpu` and `memory_mb` are the least that a sandbox gets, so timings may vary more.
    """

    has_snapshots = True

    @classmethod
    def from_spec(cls, name: str, argument: str) -> Self:
        return cls(DaytonaSettings(image=argument or None))

    def create(self, request: CreateRequest) -> str:
        from daytona.v2 import Resources

        image = request.snapshot or self.settings.image
        options = {
            "labels": request.labels,
            "resources": Resources(cpu=self.settings.cpu, memory_mib=self.settings.memory_mb),
            "lifecycle_policy": {"timeout_seconds": self.settings.lifetime, "on_timeout": "delete"},
            "idempotency_key": request.name,
        }
        if self.settings.gpu:
            sandbox = self._api.create_gpu(image, gpu_type=self.settings.gpu, **options)
        else:
            sandbox = self._api.create(image, **options)
        if sandbox.state != "started":
            sandbox.wait(timeout=CALL_SECONDS)
        return str(sandbox.id)

    def connect(self, sandbox: str) -> TextConnection:
        return _Connection(self._api.get(sandbox))

    def destroy(self, sandbox: str) -> None:
        from daytona import DaytonaNotFoundError

        with contextlib.suppress(DaytonaNotFoundError):
            self._api.get(sandbox).delete()

    def find(self, owner: str) -> dict[str, str]:
        found = self._api.search_iter(labels={OWNER_LABEL: owner})
        alive = (one for one in found if one.state not in ("destroying", "destroyed"))
        return {one.labels.get(NAME_LABEL, ""): one.id for one in alive}

    def take_snapshot(self, sandbox: str, name: str) -> str:
        """An image of its disk, which the service deletes once it has lain unused."""
        image = self._api.get(sandbox).capture_image(idle_expiry_seconds=self.settings.lifetime)
        images = self._api.images
        wait_until(lambda: images.get(image.id).status not in _UNDER_WAY, every=1, timeout=CALL_SECONDS)
        if (status := images.get(image.id).status) != "ready":
            raise ValueError(f"the image is {status}")
        return str(image.id)

    def drop_snapshot(self, snapshot: str) -> None:
        from daytona import DaytonaNotFoundError

        with contextlib.suppress(DaytonaNotFoundError):
            self._api.images.delete(snapshot)

    @cached_property
    def _api(self) -> Any:
        import daytona
        from daytona.v2 import SandboxEventsConfig

        events = SandboxEventsConfig(enabled=False)
        key = revealed(self.settings.api_key)
        return daytona.Daytona(daytona.DaytonaConfig(api_key=key, otel_enabled=False, events=events)).v2


@calls("Daytona", "daytona")
class _Connection(TextConnection):
    def upload(self, path: str, data: bytes) -> None:
        self.sandbox.fs.write_bytes(path, data)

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
        content: bytes = self.sandbox.fs.read_bytes(file, max_response_bytes=0)
        self._run(f"rm {file}")
        return content.decode(errors="replace")

    def _run(self, script: str) -> str:
        return str(self.sandbox.exec(argv=["sh", "-c", script], timeout=CALL_SECONDS).stdout)
