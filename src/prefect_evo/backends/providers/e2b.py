"""The provider for E2B."""

from typing import Any, Self

from pydantic import Field, SecretStr

from prefect_evo.backends.providers.base import PaidProvider, PaidSettings, TextConnection, calls, revealed
from prefect_evo.backends.sandbox.provider import CALL_SECONDS, NAME_LABEL, OWNER_LABEL, CreateRequest


class E2bSettings(PaidSettings):
    api_key: SecretStr | None = Field(None, description="If empty, E2B_API_KEY is used.")
    image: str | None = Field(None, description="A template. If empty, E2B's base.")
    cpu: int | None = Field(None, ge=1, description="Cores, within the template's range.")
    memory_mb: int | None = Field(None, ge=1, description="Within the template's range.")
    lifetime: int = Field(
        3600, ge=60, le=86400, description="Seconds until E2B ends a sandbox. Hobby allows 3600."
    )


@calls("E2B", "e2b")
class E2b(PaidProvider[E2bSettings]):
    """Sandboxes at E2B. It needs the extra `e2b`."""

    has_snapshots = True
    seconds_between_creates = 1  # The limit of the Hobby plan.

    @classmethod
    def from_spec(cls, name: str, argument: str) -> Self:
        return cls(E2bSettings(image=argument or None))

    def create(self, request: CreateRequest) -> str:
        options: dict[str, object] = {"idempotency_key": request.name}
        if not request.snapshot:
            options |= {"cpu_count": self.settings.cpu, "memory_mb": self.settings.memory_mb}
        image = request.snapshot or self.settings.image
        sandbox = self._sandboxes().create(image, self.settings.lifetime, request.labels, **options)
        return str(sandbox.sandbox_id)

    def connect(self, sandbox: str) -> TextConnection:
        # Connecting can only lengthen its life, so the least is asked for.
        return _Connection(self._sandboxes().connect(sandbox, timeout=1))

    def destroy(self, sandbox: str) -> None:
        self._sandboxes().kill(sandbox)

    def find(self, owner: str) -> dict[str, str]:
        from e2b import SandboxQuery

        found: dict[str, str] = {}
        pages = self._sandboxes().list(SandboxQuery(metadata={OWNER_LABEL: owner}))
        while pages.has_next:
            found |= {one.metadata.get(NAME_LABEL, ""): one.sandbox_id for one in pages.next_items()}
        return found

    def take_snapshot(self, sandbox: str, name: str) -> str:
        return str(self._sandboxes().create_snapshot(sandbox, name, request_timeout=CALL_SECONDS).snapshot_id)

    def find_snapshot(self, name: str) -> str | None:
        found = self._sandboxes().list_snapshots(name=name).next_items()
        return next((str(one.snapshot_id) for one in found if any(name in full for full in one.names)), None)

    def drop_snapshot(self, snapshot: str) -> None:
        self._sandboxes().delete_snapshot(snapshot)

    def _sandboxes(self) -> Any:
        from e2b import E2B

        return (E2B(api_key=key) if (key := revealed(self.settings.api_key)) else E2B()).Sandbox


@calls("E2B", "e2b")
class _Connection(TextConnection):
    def upload(self, path: str, data: bytes) -> None:
        self.sandbox.files.write(path, data, request_timeout=CALL_SECONDS)

    def execute(self, script: str) -> str:
        return str(self.sandbox.commands.run(script, timeout=CALL_SECONDS).stdout)
