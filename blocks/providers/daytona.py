import contextlib
import time
from functools import cached_property
from typing import Any, ClassVar

from pydantic import Field, SecretStr

from prefect_evo.blocks.providers.base import PaidProvider, explained, revealed
from prefect_evo.core.sandbox.provider import (
    CALL_SECONDS,
    NAME_LABEL,
    OWNER_LABEL,
    Connection,
    Order,
    TextConnection,
)

_explained = explained("Daytona", "daytona")


class DaytonaProvider(PaidProvider):
    """Sandboxes at Daytona. It needs the extra `daytona`."""

    _block_type_name = "Pevo Daytona Provider"
    has_snapshots: ClassVar[bool] = True

    api_key: SecretStr | None = Field(None, description="If empty, DAYTONA_API_KEY is used.")
    image: str | None = Field(None, description="One that is registered there. If empty, Daytona's default.")
    cpu: float | None = Field(None, gt=0, description="Cores.")
    memory_mb: int | None = Field(None, ge=1, description="In MiB.")
    gpu: str | None = Field(None, description="A GPU type. It needs an image.")

    @_explained
    def create(self, order: Order) -> str:
        from daytona.v2 import Resources

        image = order.snapshot or self.image
        options = {
            "labels": order.labels,
            "resources": Resources(cpu=self.cpu, memory_mib=self.memory_mb),
            "lifecycle_policy": {"timeout_seconds": self.lifetime, "on_timeout": "delete"},
            "idempotency_key": order.name,
        }
        api = self._api
        sandbox = (
            api.create_gpu(image, gpu_type=self.gpu, **options) if self.gpu else api.create(image, **options)
        )
        if sandbox.state != "started":
            sandbox.wait(timeout=CALL_SECONDS)
        return str(sandbox.id)

    @_explained
    def connect(self, sandbox: str) -> Connection:
        return _Line(self._api.get(sandbox))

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
    def take_snapshot(self, sandbox: str) -> str:
        """An image of its disk, which the service deletes once it has lain unused."""
        image = self._api.get(sandbox).capture_image(idle_expiry_seconds=self.lifetime)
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
        from daytona import Daytona, DaytonaConfig
        from daytona.v2 import SandboxEventsConfig

        events = SandboxEventsConfig(enabled=False)
        return Daytona(DaytonaConfig(api_key=revealed(self.api_key), otel_enabled=False, events=events)).v2


class _Line(TextConnection):
    def __init__(self, sandbox: Any) -> None:
        self._sandbox = sandbox

    @_explained
    def upload(self, path: str, data: bytes) -> None:
        self._sandbox.fs.write_bytes(path, data)

    @_explained
    def execute(self, script: str) -> str:
        return str(self._sandbox.exec(argv=["sh", "-c", script], timeout=CALL_SECONDS).stdout)
