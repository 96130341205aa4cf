"""The provider for E2B."""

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

_explained = explained("E2B", "e2b")


class E2bSettings(PaidSettings):
    api_key: SecretStr | None = Field(None, description="If empty, E2B_API_KEY is used.")
    image: str | None = Field(None, description="A template. If empty, E2B's base.")
    cpu: int | None = Field(None, ge=1, description="Cores, within the template's range.")
    memory_mb: int | None = Field(None, ge=1, description="Within the template's range.")
    lifetime: int = Field(
        3600, ge=60, le=86400, description="Seconds until E2B ends a sandbox. Hobby allows 3600."
    )


class E2b(PaidProvider[E2bSettings]):
    """Sandboxes at E2B. It needs the extra `e2b`."""

    has_snapshots = True
    seconds_between_creates = 1  # The limit of the Hobby plan.

    @classmethod
    def from_spec(cls, name: str, argument: str) -> Self:
        return cls(E2bSettings(image=argument or None))

    @_explained
    def create(self, request: CreateRequest) -> str:
        size = (
            {} if request.snapshot else {"cpu_count": self.settings.cpu, "memory_mb": self.settings.memory_mb}
        )
        sandbox = self._sandboxes().create(
            request.snapshot or self.settings.image,
            self.settings.lifetime,
            request.labels,
            idempotency_key=request.name,
            **size,
        )
        return str(sandbox.sandbox_id)

    @_explained
    def connect(self, sandbox: str) -> Connection:
        # Connecting can only lengthen its life, so the least is asked for.
        return _Connection(self._sandboxes().connect(sandbox, timeout=1))

    @_explained
    def destroy(self, sandbox: str) -> None:
        self._sandboxes().kill(sandbox)

    @_explained
    def find(self, owner: str) -> dict[str, str]:
        from e2b import SandboxQuery

        found: dict[str, str] = {}
        pages = self._sandboxes().list(SandboxQuery(metadata={OWNER_LABEL: owner}))
        while pages.has_next:
            found |= {one.metadata.get(NAME_LABEL, ""): one.sandbox_id for one in pages.next_items()}
        return found

    @_explained
    def take_snapshot(self, sandbox: str, name: str) -> str:
        return str(self._sandboxes().create_snapshot(sandbox, name, request_timeout=CALL_SECONDS).snapshot_id)

    @_explained
    def find_snapshot(self, name: str) -> str | None:
        found = self._sandboxes().list_snapshots(name=name).next_items()
        return next((str(one.snapshot_id) for one in found if any(name in full for full in one.names)), None)

    @_explained
    def drop_snapshot(self, snapshot: str) -> None:
        self._sandboxes().delete_snapshot(snapshot)

    def _sandboxes(self) -> Any:
        from e2b import E2B

        return (E2B(api_key=key) if (key := revealed(self.settings.api_key)) else E2B()).Sandbox


class _Connection(TextConnection):
    def __init__(self, sandbox: Any) -> None:
        self._sandbox = sandbox

    @_explained
    def upload(self, path: str, data: bytes) -> None:
        self._sandbox.files.write(path, data, request_timeout=CALL_SECONDS)

    @_explained
    def execute(self, script: str) -> str:
        return str(self._sandbox.commands.run(script, timeout=CALL_SECONDS).stdout)
