"""The provider for Modal."""

import contextlib
from functools import cached_property
from typing import Any, Self

from pydantic import Field, SecretStr

from prefect_evo.backends.providers.base import PaidProvider, PaidSettings, TextConnection, calls, revealed
from prefect_evo.backends.sandbox.provider import CALL_SECONDS, NAME_LABEL, OWNER_LABEL, CreateRequest


def _sdk() -> Any:
    import modal

    return modal


class ModalSettings(PaidSettings):
    token_id: str | None = Field(None, description="If empty, Modal's own login or variables are used.")
    token_secret: SecretStr | None = Field(None, description="The secret of that token.")
    app: str = Field("pevo", description="The Modal app that the sandboxes belong to.")
    image: str | None = Field(None, description="A registry's tag. If empty, Debian with Python and git.")
    cpu: float | None = Field(None, gt=0, description="Cores.")
    memory_mb: int | None = Field(None, ge=1, description="In MiB.")
    gpu: str | None = Field(None, description="Such as A100 or H100:2.")


@calls("Modal", "modal")
class Modal(PaidProvider[ModalSettings]):
    """Sandboxes at Modal. It needs the extra `modal`.

    `cpu` is also the limit, so that timings do not vary with spare cores.
    """

    has_snapshots = True

    @classmethod
    def from_spec(cls, name: str, argument: str) -> Self:
        return cls(ModalSettings(image=argument or None))

    def create(self, request: CreateRequest) -> str:
        if request.snapshot:
            image = _sdk().Image.from_id(request.snapshot, client=self._client)
        elif self.settings.image:
            image = _sdk().Image.from_registry(self.settings.image).entrypoint([])
        else:
            image = _sdk().Image.debian_slim().apt_install("git")
        sandbox = _sdk().Sandbox.create(
            *("sleep", str(self.settings.lifetime)),  # It would end with the image's own command.
            app=self._app,
            image=image,
            tags=request.labels,
            timeout=self.settings.lifetime,
            client=self._client,
            cpu=self.settings.cpu and (self.settings.cpu, self.settings.cpu),  # Or timings would burst.
            memory=self.settings.memory_mb,
            gpu=self.settings.gpu,
        )
        return str(sandbox.object_id)

    def connect(self, sandbox: str) -> TextConnection:
        return _Connection(self._sandbox(sandbox))

    def destroy(self, sandbox: str) -> None:
        with contextlib.suppress(_sdk().exception.NotFoundError):
            self._sandbox(sandbox).terminate()

    def find(self, owner: str) -> dict[str, str]:
        found = _sdk().Sandbox.list(app_id=self._app.app_id, tags={OWNER_LABEL: owner}, client=self._client)
        return {one.get_tags().get(NAME_LABEL, ""): one.object_id for one in found}

    def take_snapshot(self, sandbox: str, name: str) -> str:
        return str(self._sandbox(sandbox).snapshot_filesystem(CALL_SECONDS, ttl=86400).object_id)

    def drop_snapshot(self, snapshot: str) -> None:
        with contextlib.suppress(_sdk().exception.NotFoundError):
            _sdk().Image.objects.delete(snapshot, client=self._client)

    def _sandbox(self, sandbox: str) -> Any:
        return _sdk().Sandbox.from_id(sandbox, client=self._client)

    @cached_property
    def _client(self) -> Any:
        token, secret = self.settings.token_id, revealed(self.settings.token_secret)
        return _sdk().Client.from_credentials(token, secret) if token and secret else None

    @cached_property
    def _app(self) -> Any:
        return _sdk().App.lookup(self.settings.app, client=self._client, create_if_missing=True)


@calls("Modal", "modal")
class _Connection(TextConnection):
    def close(self) -> None:
        self.sandbox.detach()

    def upload(self, path: str, data: bytes) -> None:
        self.sandbox.filesystem.write_bytes(data, path)

    def execute(self, script: str) -> str:
        return str(self.sandbox.exec("sh", "-c", script, timeout=CALL_SECONDS).stdout.read())
