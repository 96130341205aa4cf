import contextlib
import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field, SecretStr

from prefect_evo.blocks.backends.base import Backend, Engagement, needing
from prefect_evo.core.errors import Interrupted, PevoError, Unreachable
from prefect_evo.core.machines.base import Machines
from prefect_evo.core.sandbox.fleet import Fleet
from prefect_evo.core.sandbox.provider import Connection, Order
from prefect_evo.core.text import one_line
from prefect_evo.hooks import secrets

_FIXES = (
    (r"quota|limit|exhausted|budget|capacity|\b429\b", "raise the quota there, or lower search.sandboxes."),
    (
        r"auth|forbidden|permission|credential|\b40[13]\b",
        "give it a valid key, in the block or the environment.",
    ),
    (r"connect|time[d ]*out|unavailable|resolve", "see that this machine can reach it."),
    ("", "correct its settings; pevo provider check tries them."),
)


class ProviderBlock(Backend):
    """Implements `core.sandbox.provider.Provider`."""

    seconds_to_live: ClassVar[Any] = None
    capacity: ClassVar[Any] = None
    has_snapshots: ClassVar[Any] = False

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        for value in vars(self).values():
            if isinstance(value, SecretStr):
                secrets.register(value.get_secret_value())

    @contextlib.contextmanager
    def start(self, engagement: Engagement) -> Iterator[Machines]:
        fleet = Fleet(self, engagement.spec, engagement.repo, engagement.most, engagement.resumed)
        with contextlib.closing(fleet):
            yield fleet

    @abstractmethod
    def create(self, order: Order) -> str: ...

    @abstractmethod
    def connect(self, sandbox: str) -> Connection: ...

    @abstractmethod
    def destroy(self, sandbox: str) -> None: ...

    @abstractmethod
    def find(self, owner: str) -> dict[str, str]: ...

    def take_snapshot(self, sandbox: str) -> str:
        raise PevoError("This provider makes no snapshots.", "nothing needs mending.")

    def drop_snapshot(self, snapshot: str) -> None:
        """It has none."""


class PaidProvider(ProviderBlock):
    lifetime: int = Field(
        7200,
        ge=60,
        le=23 * 3600,
        description="Seconds until the service ends a sandbox, whatever becomes of pevo.",
    )

    @property
    def seconds_to_live(self) -> float:
        return self.lifetime


@contextlib.contextmanager
def explained(title: str, extra: str) -> Iterator[None]:
    """Whatever a vendor's SDK raises becomes a message for the user. It serves as a decorator too."""
    try:
        with needing(extra):
            yield
    except (PevoError, Interrupted):
        raise
    except Exception as error:  # noqa: BLE001 - SDKs also let their transports' errors through.
        said = one_line(secrets.mask(f"{type(error).__name__}: {error}"), 400)
        fix = next(fix for signs, fix in _FIXES if re.search(signs, said, re.I))
        raise Unreachable(f"The request to {title} failed. {said}", fix) from None


def revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
