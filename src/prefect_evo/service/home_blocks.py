"""The blocks in the user's own Prefect database, as the temporary server offers them.

That database is only read, whichever Prefect made it. So the queries name just the columns that every
Prefect 3 has, and use none of the installed one's models.
"""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from sqlalchemy import RowMapping, make_url, text
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.ext.asyncio import create_async_engine
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_ONE = re.compile(r"/api/block_types/slug/([^/]+)/block_documents/name/([^/]+)")
_ALL = "/api/block_documents/filter"
_DOCUMENTS = """SELECT CAST(document.id AS TEXT) AS id, document.name, is_anonymous, slug, checksum,
    CAST(data AS TEXT) AS data, CAST(block_schema_id AS TEXT) AS schema_id,
    CAST(block_type.id AS TEXT) AS type_id, block_type.name AS type_name
    FROM block_document AS document JOIN block_type ON block_type.id = document.block_type_id
    JOIN block_schema ON block_schema.id = block_schema_id"""
_REFERENCES = """SELECT name, CAST(parent_block_document_id AS TEXT) AS parent,
    CAST(reference_block_document_id AS TEXT) AS child FROM block_document_reference"""
_KEY = "SELECT CAST(value AS TEXT) AS value FROM configuration WHERE key = 'ENCRYPTION_KEY'"

Rows = Sequence[RowMapping]


class HomeBlocks:
    def __init__(self, documents: Rows = (), references: Rows = (), keys: Rows = ()) -> None:
        self._documents = {row["id"]: row for row in documents}
        self._references = references
        stored = json.loads(keys[0]["value"])["fernet_key"] if keys else ""
        self._key = os.environ.get("PREFECT_SERVER_ENCRYPTION_KEY") or stored

    @classmethod
    async def read(cls, address: str) -> "HomeBlocks":
        """A database that is missing or cannot be read has none."""
        url = make_url(address)
        if url.get_backend_name() == "sqlite":
            file = Path(url.database or "").absolute()
            url = url.set(database=file.as_uri(), query={"mode": "ro", "uri": "true"})
        engine = create_async_engine(url)
        try:
            async with engine.connect() as connection:
                results = [await connection.execute(text(sql)) for sql in (_DOCUMENTS, _REFERENCES, _KEY)]
                return cls(*(result.mappings().all() for result in results))
        except (SQLAlchemyError, OSError):
            return cls()
        finally:
            await engine.dispose()

    def find(self, slug: str, name: str) -> dict[str, Any] | None:
        for row in self._documents.values():
            if (row["slug"], row["name"]) == (slug, name):
                try:
                    return _document(row) | {"data": self._data(row)}
                except (InvalidToken, ValueError):  # Its key is in a variable that is not set here.
                    return None
        return None

    def besides(self, ours: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Those of other names, without their data."""
        taken = {(one["block_type"]["slug"], one["name"]) for one in ours}
        named = (row for row in self._documents.values() if not row["is_anonymous"])
        return [_document(row) for row in named if (row["slug"], row["name"]) not in taken]

    def _data(self, row: RowMapping) -> dict[str, Any]:
        data: dict[str, Any] = json.loads(Fernet(self._key).decrypt(json.loads(row["data"])))
        for reference in self._references:
            if reference["parent"] == row["id"]:
                data[reference["name"]] = self._data(self._documents[reference["child"]])
        return data


def _document(row: RowMapping) -> dict[str, Any]:
    kind = {"block_type_id": row["type_id"]}
    kind["block_type"] = {"id": row["type_id"], "name": row["type_name"], "slug": row["slug"]}
    schema = {"id": row["schema_id"], "checksum": row["checksum"], **kind}
    names = {"id": row["id"], "name": row["name"]}
    return {**names, "block_schema_id": row["schema_id"], "block_schema": schema, **kind}


def with_home_blocks(app: ASGIApp, address: str) -> ASGIApp:
    """The server answers first, so it checks the password, and its own blocks come first."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        one = _ONE.fullmatch(path := scope.get("path", ""))
        if not (one or path == _ALL):
            return await app(scope, receive, send)
        answer: list[Message] = []

        async def keep(message: Message) -> None:
            answer.append(message)

        headers = [header for header in scope["headers"] if header[0] != b"accept-encoding"]
        await app({**scope, "headers": headers}, receive, keep)
        status = answer[0]["status"]
        found: object = None
        if one and status == 404:
            found = (await HomeBlocks.read(address)).find(*one.groups())
        elif not one and status == 200:
            ours = json.loads(b"".join(message["body"] for message in answer[1:]))
            found = [*ours, *(await HomeBlocks.read(address)).besides(ours)]
        if found:
            return await JSONResponse(found)(scope, receive, send)
        for message in answer:
            await send(message)
        return None

    return route
