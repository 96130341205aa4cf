"""Records in and out of SQLite. It only stores; what the records mean is `Study`'s business."""

import contextlib
import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

from prefect_evo.core.errors import PevoError
from prefect_evo.core.text import plain
from prefect_evo.hooks.secrets import mask, mask_json

_SCRIPTS = ("schema.sql", "format-2.sql", "format-3.sql")
"""Each leads from one format to the next."""
FORMAT = len(_SCRIPTS)
FILE_NAME = "store.sqlite"
_JSON = {
    *("fingerprint", "config", "calibration", "metrics", "tasks", "caveats", "constants", "settings"),
    "conflicts",
}
_FREE_TEXT = {"hypothesis", "reason", "detail", "text", "error", "stop_reason", "agent", "config", "settings"}


class Record(Protocol):
    table: ClassVar[str]


R = TypeVar("R", bound=Record)


class Database:
    """One study's rows. Threads share it; other processes may read while it writes."""

    def __init__(self, folder: Path, study: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._study = study
        self._lock = threading.RLock()
        self._db = sqlite3.connect(
            folder / FILE_NAME, timeout=30, isolation_level=None, check_same_thread=False
        )
        self._db.row_factory = sqlite3.Row
        self._db.execute("PRAGMA synchronous = NORMAL")
        if self._format() < FORMAT:
            self._migrate()
        if (found := self._format()) > FORMAT:
            raise PevoError(
                f"The store in {folder} has format {found}; this release reads up to {FORMAT}.",
                "upgrade prefect-evo. The store was not changed.",
            )

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All of it is stored, or none."""
        with self._lock:
            if self._db.in_transaction:
                yield
                return
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield

    def add(self, *records: Record) -> None:
        with self.transaction():
            for record in records:
                row = {"study": self._study, **_encode(vars(record))}
                columns = ", ".join(f'"{name}"' for name in row)
                self.query(f"INSERT INTO {record.table} ({columns}) VALUES (:{', :'.join(row)})", **row)

    def update(self, kind: type[Record], key: Mapping[str, Any], **changes: Any) -> None:
        assignments = ", ".join(f'"{name}" = :{name}' for name in changes)
        matches = " AND ".join(f'"{name}" = :key_{name}' for name in key)
        keys = {f"key_{name}": value for name, value in key.items()}
        sql = f"UPDATE {kind.table} SET {assignments} WHERE study = :study AND {matches}"
        self.query(sql, **_encode(changes), **keys)

    def select(
        self, kind: type[R], where: str = "1", /, order: str = "rowid", limit: int = -1, **values: Any
    ) -> list[R]:
        return list(self.iterate(kind, where, order, limit, **values))

    def iterate(
        self, kind: type[R], where: str = "1", /, order: str = "rowid", limit: int = -1, **values: Any
    ) -> Iterator[R]:
        """The rows are read now, and decoded only as far as they are used."""
        sql = f"SELECT * FROM {kind.table} WHERE study = :study AND ({where}) ORDER BY {order} LIMIT {limit}"
        return (kind(**_decode(row)) for row in self.query(sql, **values))

    def first(self, kind: type[R], where: str = "1", /, order: str = "rowid", **values: Any) -> R | None:
        return next(iter(self.select(kind, where, order=order, limit=1, **values)), None)

    def query(self, sql: str, /, **values: Any) -> list[sqlite3.Row]:
        with self._lock:
            return self._db.execute(sql, {"study": self._study, **values}).fetchall()

    def move_study(self, name: str | None) -> None:
        """Give all of this study's rows to another name or, with None, delete them."""
        with self.transaction():
            for (table,) in self.query("SELECT name FROM sqlite_master WHERE type = 'table'"):
                action = f"UPDATE {table} SET study = :name" if name else f"DELETE FROM {table}"
                self.query(f"{action} WHERE study = :study", name=name)

    def _format(self) -> int:
        return int(self.query("PRAGMA user_version")[0][0])

    def _migrate(self) -> None:
        self._db.execute("PRAGMA journal_mode = WAL")
        with self.transaction():
            for number, script in enumerate(_SCRIPTS, 1):
                if self._format() < number:  # Another process may have come first.
                    for statement in (files(__package__) / script).read_text(encoding="utf-8").split(";"):
                        self._db.execute(statement)
                    self._db.execute(f"PRAGMA user_version = {number}")


def _encode(values: Mapping[str, Any]) -> dict[str, Any]:
    cells = dict(values)
    for name in _FREE_TEXT & cells.keys():
        if value := cells[name]:
            cells[name] = mask(plain(value)) if isinstance(value, str) else mask_json(value)
    return {name: json.dumps(cell) if name in _JSON else cell for name, cell in cells.items()}


def _decode(row: sqlite3.Row) -> dict[str, Any]:
    cells = zip(row.keys(), row, strict=True)
    return {name: json.loads(cell) if name in _JSON else cell for name, cell in cells if name != "study"}
