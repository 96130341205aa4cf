"""Writing settings, keeping the user's comments and all else in the file."""

from pathlib import Path
from typing import Any

import tomlkit

from prefect_evo.config.document import FILE_NAME, first_study, fold_key, read_document, read_text


def write_study(root: Path, name: str, values: dict[str, Any], *, make_current: bool = True) -> None:
    """Set some of a study's keys. One whose value is None is removed."""
    existing = read_document(root)
    document = tomlkit.parse(read_text(root) or "# Settings for pevo. Flags override them.\n")
    first = first_study(existing) if existing and "benchmark" in existing else name
    if name == first:
        table: Any = document
        values = values if name == "default" else {"name": name, **values}
    else:
        table = _child(_child(document, "studies", tomlkit.table(True)), name, tomlkit.table())
    for key, value in values.items():
        if isinstance(value, dict):
            section = _child(table, key, tomlkit.table())
            for member, item in value.items():
                _put(section, member, item)
        else:
            _put(table, key, value)
    if make_current and (name != first or "current" in (existing or {})):
        document[_spelling(document, "current")] = name
    _save(document, root / FILE_NAME)


def write_key(path: Path, table: str, key: str, value: Any) -> None:
    document = tomlkit.parse(read_text(path.parent, path.name) or "")
    _put(_child(document, table, tomlkit.table()), key, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    _save(document, path.resolve())  # It is often a link into the user's dotfiles.


def _save(document: tomlkit.TOMLDocument, path: Path) -> None:
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.write_text(tomlkit.dumps(document), encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _put(table: Any, key: str, value: Any) -> None:
    if value is None:
        table.pop(_spelling(table, key), None)
    else:
        table[_spelling(table, key)] = _inline(value)


def _spelling(table: Any, key: str) -> str:
    return next((spelt for spelt in table if fold_key(spelt) == fold_key(key)), key)


def _child(table: Any, key: str, empty: Any) -> Any:
    key = _spelling(table, key)
    if key not in table:
        table[key] = empty
    return table[key]


def _inline(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    array = tomlkit.array()
    array.extend(value)
    return array
