"""The base classes of providers, which start sandboxes. Vendor SDKs load on use."""

import base64
import contextlib
import inspect
import re
import shlex
import uuid
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field, SecretStr

from prefect_evo.backends.sandbox.pool import SandboxPool
from prefect_evo.backends.sandbox.provider import Connection, SandboxService
from prefect_evo.errors import Interrupted, PevoError, Unreachable
from prefect_evo.execution.executor import Backend, BackendOptions, Executor, needing
from prefect_evo.hooks import secrets
from prefect_evo.text import one_line

_SIGNS: dict[Literal["network", "quota", "key", "other"], str] = {
    "quota": r"quota|limit|exhausted|budget|capacity|\b429\b",
    "key": r"auth|forbidden|permission|credential|\b40[13]\b",
    "network": r"connect|time[d ]*out|unavailable|resolve|\b50[0234]\b",
    "other": "",
}
_FIXES = {
    "quota": "raise the quota there, or lower search.sandboxes.",
    "key": "give it a valid key, in the block or the environment.",
    "network": "see that this machine can reach it.",
    "other": "correct its settings; pevo provider check tries them.",
}

C = TypeVar("C", bound=type)
S = TypeVar("S", bound=BaseModel)


class Provider(SandboxService, Backend):
    """A backend that evaluates in sandboxes. A sandbox needs only `sh`, git and tar."""

    def start(self, options: BackendOptions) -> contextlib.AbstractContextManager[Executor]:
        return contextlib.closing(SandboxPool(self, options))


class ConfiguredProvider(Provider, Generic[S]):
    """A provider whose settings are the fields of a block."""

    def __init__(self, settings: S) -> None:
        self.settings = settings
        for value in vars(settings).values():
            if isinstance(value, SecretStr):
                secrets.register(value.get_secret_value())


class PaidSettings(BaseModel):
    lifetime: int = Field(
        7200,
        ge=60,
        le=23 * 3600,
        description="Seconds until the service ends a sandbox, whatever becomes of pevo.",
    )


PaidS = TypeVar("PaidS", bound=PaidSettings)


class PaidProvider(ConfiguredProvider[PaidS]):
    """A provider whose sandboxes cost money for as long as they exist."""

    @property
    def seconds_to_live(self) -> float:
        return self.settings.lifetime


class TextConnection(Connection):
    """A connection to a service that returns a command's output as text, and uploads files apart."""

    def __init__(self, sandbox: Any) -> None:
        self.sandbox = sandbox

    @abstractmethod
    def upload(self, path: str, data: bytes) -> None: ...

    @abstractmethod
    def execute(self, script: str) -> str: ...

    def exchange(self, script: str, data: bytes) -> bytes:
        command = f"sh -c {shlex.quote(script)} </dev/null | base64"
        if data:
            self.upload(path := f"/tmp/pevo-{uuid.uuid4().hex}", data)
            command = f"{{ rm -f {path}; sh -c {shlex.quote(script)}; }} <{path} | base64"
        with contextlib.suppress(ValueError):
            return base64.b64decode(self.execute(f"echo :; {command}").rpartition(":")[2])
        return b""


def calls(title: str, extra: str) -> Callable[[C], C]:
    """Mark a class whose public methods call a vendor's SDK. Whatever that raises becomes a message."""

    def mark(kind: C) -> C:
        for name, method in vars(kind).items():
            if inspect.isfunction(method) and not name.startswith("_"):
                setattr(kind, name, _explained(title, extra)(method))
        return kind

    return mark


@contextlib.contextmanager
def _explained(title: str, extra: str) -> Iterator[None]:
    try:
        with needing(extra):
            yield
    except (PevoError, Interrupted):
        raise
    except Exception as error:  # noqa: BLE001 - SDKs also let their transports' errors through.
        said = one_line(secrets.mask(f"{type(error).__name__}: {error}"), 400)
        kind = next(kind for kind, sign in _SIGNS.items() if re.search(sign, said, re.I))
        (problem := Unreachable(f"The request to {title} failed. {said}", _FIXES[kind])).kind = kind
        raise problem from None


def revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
