"""The first start of a Prefect server, made atomic: its SQLite file appears whole, or not at all."""

import asyncio
import contextlib
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from prefect.server.database.dependencies import provide_database_interface, temporary_database_interface
from prefect.settings import PREFECT_SERVER_DATABASE_CONNECTION_URL, get_current_settings, temporary_settings

_SQLITE = "sqlite+aiosqlite:///"


def create_database() -> None:
    """Some of Prefect's migrations commit halfway, so they run on a draft that is then linked into place."""
    secret = get_current_settings().server.database.connection_url
    url = secret.get_secret_value() if secret else ""
    if not url.startswith(f"{_SQLITE}/") or "?" in url or (file := Path(url.removeprefix(_SQLITE))).exists():
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="first-start-", dir=file.parent) as folder,
        ThreadPoolExecutor(1) as thread,
    ):
        thread.submit(asyncio.run, _migrate(draft := Path(folder, file.name))).result()
        with contextlib.suppress(OSError):  # Another start came first, or this disk has no links.
            os.link(draft, file)


async def _migrate(file: Path) -> None:
    with (
        temporary_settings({PREFECT_SERVER_DATABASE_CONNECTION_URL: f"{_SQLITE}{file}"}),
        temporary_database_interface(),
    ):
        database = provide_database_interface()
        await database.create_db()
        await (await database.engine()).dispose()  # The last connection to close empties the write-ahead log.
