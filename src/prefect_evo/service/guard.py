"""Our Prefect servers' application: Prefect's own, with retries and a check of Host and Origin."""

import asyncio
import gc
import os
import random
from importlib.resources import files

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from prefect_evo.blocks.saved import LOGO_PATH
from prefect_evo.service.database import prefect_app
from prefect_evo.service.home_blocks import with_home_blocks
from prefect_evo.service.origins import guarded
from prefect_evo.service.server import USERS_DATABASE


def create_app(*, temporary: bool = False) -> ASGIApp:
    app = retry_503(prefect_app(temporary=temporary))
    if temporary:
        app = with_home_blocks(app, os.environ[USERS_DATABASE])
    app = guarded(with_logo(app))
    gc.freeze()  # Prefect's modules are most of the heap, and each full collection would walk them again.
    gc.set_threshold(50_000)  # Storing a batch of events makes many objects that live for an instant.
    return app


def create_temporary_app() -> ASGIApp:
    return create_app(temporary=True)


def with_logo(app: ASGIApp) -> ASGIApp:
    icon = files("prefect_evo") / "dashboard/static/icon.svg"
    logo = Response(icon.read_bytes(), media_type="image/svg+xml")

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        await (logo if scope.get("path") == LOGO_PATH else app)(scope, receive, send)

    return route


PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, *[1.6] * 8)


def retry_503(app: ASGIApp) -> ASGIApp:
    async def retrying(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        received: list[Message] = []
        for pause in (*PAUSES, None):
            if await _attempt(app, scope, received, receive, send, last=pause is None):
                break
            await asyncio.sleep((pause or 0) * random.uniform(0.5, 1.5))  # Or rivals would collide again.
        return None

    return retrying


async def _attempt(
    app: ASGIApp, scope: Scope, received: list[Message], receive: Receive, send: Send, *, last: bool
) -> bool:
    """Whether an answer went out. `received` holds the request as far as earlier attempts read it."""
    replay, locked = list(received), False

    async def read() -> Message:
        if replay:
            return replay.pop(0)
        received.append(await receive())
        return received[-1]

    async def write(message: Message) -> None:
        nonlocal locked
        locked = locked or (message.get("status") == 503 and not last)
        if not locked:
            await send(message)

    try:
        await app(dict(scope), read, write)
    except Exception:  # Starlette raises again what it has answered.
        if not locked:
            raise
    return not locked
