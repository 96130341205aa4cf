"""Writing settings, keeping the user's comments and all else in the file."""

from pathlib import Path
from typing import Any

import tomlkit

from prefect_evo.config.document import FILE_NAME, first_study, fold_key, read_document, read_text
from prefect_evo.config.user_files import rewrite
from prefect_evo.hooks.locations import ORIGIN_FILE


def write_study(root: Path, name: str, values: dict[str, Any], *, make_current: bool = True) -> None:
    """Set some of a study's keys. One whose value is None is removed."""
    existing = read_document(root)
    document = tomlkit.parse(read_text(root) or "# Settings for pevo. Flags override them.\n")
    first = first_study(existing) if existing and "benchmark" in existing else name
    if name == first:
        table: Any = document
        values = values if name == "default" else {"name": name, **values}
    else:
        studies = document.setdefault(_spelling(document, "studies"), tomlkit.table(True))
        table = studies.setdefault(_spelling(studies, name), tomlkit.table())
    _update(table, values)
    if make_current and (name != first or "current" in (existing or {})):
        _update(document, {"current": name})
    path = root / FILE_NAME
    if path.is_symlink() and (root / ".git" / ORIGIN_FILE).exists():
        path.unlink()  # A link in a workspace may be an agent's, and lead anywhere.
    rewrite({path: tomlkit.dumps(document)})


def write_key(path: Path, table: str, key: str, value: Any) -> None:
    document = tomlkit.parse(read_text(path.parent, path.name) or "")
    _update(document, {table: {key: value}})
    rewrite({path: tomlkit.dumps(document)})


def _update(table: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        key = _spelling(table, name)
        if value is None:
            table.pop(key, None)
        elif isinstance(value, dict):
            _update(table.setdefault(key, tomlkit.table()), value)
        elif isinstance(value, list):  # Tables in it stay inline.
            array = tomlkit.array()
            array.extend(value)
            table[key] = array
        else:
            table[key] = value


def _spelling(table: Any, key: str) -> str:
    return next((spelt for spelt in table if fold_key(spelt) == fold_key(key)), key)
