"""Prefect's server on its SQLite database: the first start, and how its transactions begin.

It holds every use of the server's private code. `prefect server start` offers no place for a guard in
front, takes several seconds to make a database, and has no setting for the order of writers.
"""

import asyncio
import contextlib
import os
import sqlite3
import tempfile
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path

from prefect.server.api.server import create_app
from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import (
    provide_database_interface,
    set_database_config,
    temporary_database_interface,
)
from prefect.settings import PREFECT_SERVER_DATABASE_CONNECTION_URL, get_current_settings, temporary_settings
from sqlalchemy.ext.asyncio import AsyncSession, AsyncSessionTransaction
from starlette.types import ASGIApp

SCHEMA = files(__package__) / "prefect-schema.sql"
"""What the migrations of the oldest Prefect that we support come to. Running them takes several seconds."""
_SQLITE = "sqlite+aiosqlite:///"


class _WritersInTurn(AioSqliteConfiguration):
    """Transactions that take the write lock as they begin, in the order of their arrival.

    One that reads first and writes later fails at once if another has written meanwhile.
    Beside a busy study, it would fail again and again.
    """

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._turn = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def begin_transaction(
        self, session: AsyncSession, with_for_update: bool = False
    ) -> AsyncIterator[AsyncSessionTransaction]:
        async with self._turn, super().begin_transaction(session, with_for_update=True) as transaction:
            yield transaction


def prefect_app(*, temporary: bool) -> ASGIApp:
    """A `temporary` one has no UI and no scheduler. A database other than SQLite is left to Prefect."""
    secret = get_current_settings().server.database.connection_url
    url = secret.get_secret_value() if secret else ""
    if url.startswith(f"{_SQLITE}/") and "?" not in url:
        if not (file := Path(url.removeprefix(_SQLITE))).exists():
            _create(file)
        set_database_config(_WritersInTurn(url))
    return create_app(ephemeral=temporary)


def _create(file: Path) -> None:
    """Some of Prefect's migrations commit halfway, so they run on a draft that is then linked into place."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="first-start-", dir=file.parent) as folder:
        with contextlib.closing(sqlite3.connect(draft := Path(folder, file.name))) as database:
            database.executescript(SCHEMA.read_text(encoding="utf-8"))
        migrate(draft)
        with contextlib.suppress(OSError):  # Another start came first, or this disk has no links.
            os.link(draft, file)


def migrate(file: Path) -> None:
    """Bring a database up to the installed Prefect, in a thread: the server's own loop is running."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, _migrate(file)).result()


async def _migrate(file: Path) -> None:
    with (
        temporary_settings({PREFECT_SERVER_DATABASE_CONNECTION_URL: f"{_SQLITE}{file}"}),
        temporary_database_interface(),
    ):
        database = provide_database_interface()
        await database.create_db()
        await (await database.engine()).dispose()  # The last connection to close empties the write-ahead log.


if __name__ == "__main__":  # Prints the schema of the installed Prefect.
    with tempfile.TemporaryDirectory() as scratch:
        migrate(empty := Path(scratch, "prefect.db"))
        print(*sqlite3.connect(empty).iterdump(), sep="\n")
