"""The provider for Modal."""

import contextlib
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

_explained = explained("Modal", "modal")


class ModalSettings(PaidSettings):
    token_id: str | None = Field(None, description="If empty, Modal's own login or variables are used.")
    token_secret: SecretStr | None = Field(None, description="The secret of that token.")
    app: str = Field("pevo", description="The Modal app that the sandboxes belong to.")
    image: str | None = Field(None, description="A registry's tag. If empty, Debian with Python and git.")
    cpu: float | None = Field(None, gt=0, description="Cores.")
    memory_mb: int | None = Field(None, ge=1, description="In MiB.")
    gpu: str | None = Field(None, description="Such as A100 or H100:2.")


class Modal(PaidProvider[ModalSettings]):
    """Sandboxes at Modal. It needs the extra `modal`."""

    has_snapshots = True

    @classmethod
    def from_spec(cls, name: str, argument: str) -> Self:
        return cls(ModalSettings(image=argument or None))

    @_explained
    def create(self, request: CreateRequest) -> str:
        from modal import Image, Sandbox

        if request.snapshot:
            image = Image.from_id(request.snapshot, client=self._client)
        else:
            image = (
                Image.from_registry(self.settings.image).entrypoint([])
                if self.settings.image
                else Image.debian_slim().apt_install("git")
            )
        size: dict[str, Any] = {
            "cpu": self.settings.cpu and (self.settings.cpu, self.settings.cpu),  # Or timings would burst.
            "memory": self.settings.memory_mb,
            "gpu": self.settings.gpu,
        }
        sandbox = Sandbox.create(
            *("sleep", str(self.settings.lifetime)),  # It would end with the image's own command.
            app=self._app,
            image=image,
            tags=request.labels,
            timeout=self.settings.lifetime,
            client=self._client,
            **size,
        )
        return str(sandbox.object_id)

    @_explained
    def connect(self, sandbox: str) -> Connection:
        return _Connection(self._sandbox(sandbox))

    @_explained
    def destroy(self, sandbox: str) -> None:
        from modal.exception import NotFoundError

        with contextlib.suppress(NotFoundError):
            self._sandbox(sandbox).terminate()

    @_explained
    def find(self, owner: str) -> dict[str, str]:
        from modal import Sandbox

        found = Sandbox.list(app_id=self._app.app_id, tags={OWNER_LABEL: owner}, client=self._client)
        return {one.get_tags().get(NAME_LABEL, ""): one.object_id for one in found}

    @_explained
    def take_snapshot(self, sandbox: str, name: str) -> str:
        return str(self._sandbox(sandbox).snapshot_filesystem(CALL_SECONDS, ttl=86400).object_id)

    @_explained
    def drop_snapshot(self, snapshot: str) -> None:
        from modal import Image
        from modal.exception import NotFoundError

        with contextlib.suppress(NotFoundError):
            Image.objects.delete(snapshot, client=self._client)

    def _sandbox(self, sandbox: str) -> Any:
        from modal import Sandbox

        return Sandbox.from_id(sandbox, client=self._client)

    @cached_property
    def _client(self) -> Any:
        from modal import Client

        secret = revealed(self.settings.token_secret)
        return (
            Client.from_credentials(self.settings.token_id, secret)
            if self.settings.token_id and secret
            else None
        )

    @cached_property
    def _app(self) -> Any:
        from modal import App

        return App.lookup(self.settings.app, client=self._client, create_if_missing=True)


class _Connection(TextConnection):
    def __init__(self, sandbox: Any) -> None:
        self._sandbox = sandbox

    def close(self) -> None:
        self._sandbox.detach()

    @_explained
    def upload(self, path: str, data: bytes) -> None:
        self._sandbox.filesystem.write_bytes(data, path)

    @_explained
    def execute(self, script: str) -> str:
        return str(self._sandbox.exec("sh", "-c", script, timeout=CALL_SECONDS).stdout.read())
