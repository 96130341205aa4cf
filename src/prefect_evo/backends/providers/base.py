"""The base classes of providers, which start sandboxes. Vendor SDKs load on use."""

import contextlib
import re
from collections.abc import Iterator
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, Field, SecretStr

from prefect_evo.backends.sandbox.pool import SandboxPool
from prefect_evo.backends.sandbox.provider import SandboxService
from prefect_evo.errors import Interrupted, PevoError, Unreachable
from prefect_evo.execution.executor import Backend, BackendOptions, Executor, needing
from prefect_evo.hooks import secrets
from prefect_evo.text import one_line

_KINDS: tuple[tuple[Literal["network", "quota", "key", "other"], str, str], ...] = (
    (
        "quota",
        r"quota|limit|exhausted|budget|capacity|\b429\b",
        "raise the quota there, or lower search.sandboxes.",
    ),
    (
        "key",
        r"auth|forbidden|permission|credential|\b40[13]\b",
        "give it a valid key, in the block or the environment.",
    ),
    (
        "network",
        r"connect|time[d ]*out|unavailable|resolve|\b50[0234]\b",
        "see that this machine can reach it.",
    ),
    ("other", "", "correct its settings; pevo provider check tries them."),
)


S = TypeVar("S", bound=BaseModel)


class Provider(SandboxService, Backend):
    """A backend that evaluates in sandboxes. A sandbox needs only `sh`, git and tar."""

    @contextlib.contextmanager
    def start(self, options: BackendOptions) -> Iterator[Executor]:
        with contextlib.closing(SandboxPool(self, options)) as pool:
            yield pool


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


@contextlib.contextmanager
def explained(title: str, extra: str) -> Iterator[None]:
    """Turn whatever a vendor's SDK raises into a message for the user. It is a decorator too."""
    try:
        with needing(extra):
            yield
    except (PevoError, Interrupted):
        raise
    except Exception as error:  # noqa: BLE001 - SDKs also let their transports' errors through.
        said = one_line(secrets.mask(f"{type(error).__name__}: {error}"), 400)
        kind, _, fix = next(one for one in _KINDS if re.search(one[1], said, re.I))
        (problem := Unreachable(f"The request to {title} failed. {said}", fix)).kind = kind
        raise problem from None


def revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
