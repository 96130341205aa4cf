"""The SQLite file: its migrations, and typed records in and out. All SQL stays inside this package."""

import contextlib
import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, Self, TypeVar

from prefect_evo.errors import PevoError
from prefect_evo.hooks.secrets import mask, mask_json
from prefect_evo.study.records import Row
from prefect_evo.text import plain

FORMAT = 7
"""The script `migrations/N.sql` leads to format N."""
FILE_NAME, BACKUP_NAME = "store.sqlite", "store.backup.sqlite"
_JSON = {
    *("fingerprint", "config", "calibration", "metrics", "tasks", "findings", "constants", "settings"),
    *("conflicts", "estimate", "clock", "curve", "comparison", "figures", "held_attempt", "time_spent"),
}
_FREE_TEXT = {
    *("hypothesis", "reason", "detail", "text", "error", "stop_reason", "agent", "config", "settings"),
    *("findings", "held_attempt"),
}
TROUBLES = (PevoError, sqlite3.Error, OSError)
"""What a damaged store or a full disk raises."""
R = TypeVar("R", bound=Row)
Rows = dict[str, list[dict[str, Any]]]
"""By their tables."""


class Database:
    """One study's rows. Threads share it; other processes may read while it writes."""

    def __init__(self, folder: Path, study: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._study, self._file = study, folder / FILE_NAME
        self._lock = threading.RLock()
        if not (self._file.exists() and self._file.stat().st_size) and any(folder.glob("studies/*/exp-*")):
            raise _damaged(self._file, "it is missing or empty, although there are experiments")
        self._db = sqlite3.connect(self._file, timeout=30, isolation_level=None, check_same_thread=False)
        self._db.row_factory = sqlite3.Row
        self._query("PRAGMA synchronous = NORMAL")
        if self._format() < FORMAT:
            self._migrate()
        if (found := self._format()) > FORMAT:
            raise PevoError(
                f"The store in {folder} has format {found}; this release reads up to {FORMAT}.",
                "upgrade prefect-evo. The store was not changed.",
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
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

    def add(self, *records: Row) -> None:
        with self.transaction():
            for record in records:
                row = {"study": self._study, **_encode(vars(record))}
                columns = ", ".join(f'"{name}"' for name in row)
                self._query(f"INSERT INTO {record.table} ({columns}) VALUES (:{', :'.join(row)})", **row)

    def all(self, table: type[R], /, **equal: Any) -> list[R]:
        """The records whose fields have these values, oldest first."""
        return self._select(table, _matching(equal), "rowid", **equal)

    def newest(self, table: type[R], most: int, /, **equal: Any) -> list[R]:
        """The last few of `all`, newest first."""
        return self._select(table, _matching(equal), "rowid DESC", most, **equal)

    def last(self, table: type[R], /, **equal: Any) -> R | None:
        return next(iter(self.newest(table, 1, **equal)), None)

    def change(self, table: type[Row], key: Mapping[str, Any], /, **changes: Any) -> None:
        assignments = ", ".join(f'"{name}" = :new_{name}' for name in changes)
        values = {f"new_{name}": value for name, value in _encode(changes).items()}
        where = f"study = :study AND {_matching(key)}"
        self._query(f"UPDATE {table.table} SET {assignments} WHERE {where}", **values, **key)

    def delete(self, table: type[Row], /, **equal: Any) -> None:
        self._query(f"DELETE FROM {table.table} WHERE study = :study AND {_matching(equal)}", **equal)

    def move_study(self, name: str | None) -> None:
        """Give all of this study's rows to another name or, with None, delete them."""
        with self.transaction():
            for table in self._tables():
                action = f"UPDATE {table} SET study = :name" if name else f"DELETE FROM {table}"
                self._query(f"{action} WHERE study = :study", name=name)

    def rows(self) -> Rows:
        """All of this study's rows as they are stored, at one moment."""
        with self.transaction():
            return {table: self._rows_of(table) for table in self._tables()}

    def replace_rows(self, rows: Rows) -> None:
        """Make these the study's rows. Of two with the same key, the first stands."""
        with self.transaction():
            self.move_study(None)
            for table in self._tables():
                columns = [column["name"] for column in self._query(f"PRAGMA table_info({table})")]
                sql = f"INSERT OR IGNORE INTO {table} VALUES (:{', :'.join(columns)})"
                self._db.executemany(sql, ({**row, "study": self._study} for row in rows[table]))

    def back_up(self) -> None:
        """Copy the whole store to its backup. If it is damaged, or the disk is full, the old copy stays."""
        draft = self._file.with_name(f"backup-{self._study}.new")
        with contextlib.suppress(*TROUBLES):
            draft.unlink(missing_ok=True)
            self._query("VACUUM INTO :file", file=str(draft))
            draft.replace(self._file.with_name(BACKUP_NAME))
        draft.unlink(missing_ok=True)

    def _select(self, table: type[R], where: str, order: str, limit: int = -1, /, **values: Any) -> list[R]:
        return list(self._iterate(table, where, order, limit, **values))

    def _iterate(self, table: type[R], where: str, order: str, limit: int, /, **values: Any) -> Iterator[R]:
        """The rows are read now, and decoded only as far as they are used."""
        sql = f"SELECT * FROM {table.table} WHERE study = :study AND ({where}) ORDER BY {order} LIMIT {limit}"
        return (table(**_decode(row)) for row in self._query(sql, **values))

    def _query(self, sql: str, /, **values: Any) -> list[sqlite3.Row]:
        with self._lock:
            try:
                return self._db.execute(sql, {"study": self._study, **values}).fetchall()
            except sqlite3.DatabaseError as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    raise _damaged(self._file, str(error)) from None
                raise

    def _rows_of(self, table: str) -> list[dict[str, Any]]:
        return [*map(_cells, self._query(f'SELECT * FROM "{table}" WHERE study = :study ORDER BY rowid'))]

    def _tables(self) -> list[str]:
        return [name for (name,) in self._query("SELECT name FROM sqlite_master WHERE type = 'table'")]

    def _format(self) -> int:
        return int(self._query("PRAGMA user_version")[0][0])

    def _migrate(self) -> None:
        self._db.execute("PRAGMA journal_mode = WAL")
        with self.transaction():
            for number in range(1, FORMAT + 1):
                if self._format() < number:  # Another process may have come first.
                    script = files(__package__) / "migrations" / f"{number}.sql"
                    for statement in script.read_text(encoding="utf-8").split(";"):
                        self._db.execute(statement)
                    self._db.execute(f"PRAGMA user_version = {number}")


def is_sound(file: Path) -> bool:
    with contextlib.suppress(sqlite3.DatabaseError, OSError):
        if file.stat().st_size:
            with contextlib.closing(sqlite3.connect(file, timeout=30)) as database:
                return database.execute("PRAGMA quick_check").fetchall() == [("ok",)]
    return False


def _damaged(file: Path, how: str) -> PevoError:
    return PevoError(
        f"The store {file} is damaged: {how}. Every experiment's commit is still under refs/pevo.",
        "pevo recover goes back to the last backup, and keeps the damaged file and those commits.",
    )


def _matching(fields: Iterable[str]) -> str:
    return " AND ".join(f'"{name}" IS :{name}' for name in fields) or "1"


def _encode(values: Mapping[str, Any]) -> dict[str, Any]:
    cells = dict(values)
    for name in {"findings", "held_attempt"} & cells.keys():
        cells[name] = json.loads(json.dumps(cells[name], default=vars))
    for name in _FREE_TEXT & cells.keys():
        if value := cells[name]:
            cells[name] = mask(plain(value)) if isinstance(value, str) else mask_json(value)
    return {name: json.dumps(cell) if name in _JSON else cell for name, cell in cells.items()}


def _cells(row: sqlite3.Row) -> dict[str, Any]:
    return {name: cell for name, cell in zip(row.keys(), row, strict=True) if name != "study"}


def _decode(row: sqlite3.Row) -> dict[str, Any]:
    return {name: json.loads(cell) if name in _JSON else cell for name, cell in _cells(row).items()}
