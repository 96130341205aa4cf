"""`pevo config`."""

import json
import tomllib
from argparse import Namespace
from typing import Any

from prefect_evo.cli.common import emit, open_study
from prefect_evo.config.document import fold_key, read_document, study_tables
from prefect_evo.config.load import load_config, validated
from prefect_evo.config.schema import SETTINGS, StudyConfig
from prefect_evo.config.write import write_study
from prefect_evo.errors import PevoError
from prefect_evo.steering.orders import steer


def show(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        settings = load_config(study.repo.root, study.name).by_key()
    if not (key := fold_key(getattr(arguments, "key", ""))):
        emit(arguments, settings, [f"{name} = {json.dumps(value)}" for name, value in settings.items()])
    else:
        value = settings[_known(key)]
        emit(arguments, value, [value if isinstance(value, str) else json.dumps(value)])


def change(arguments: Namespace) -> None:
    """Set or unset a key. Only the result must be valid, so this can mend a file that is not."""
    with open_study(arguments) as study:
        tables = study_tables(read_document(study.repo.root) or {})
        key, text = fold_key(arguments.key), getattr(arguments, "value", None)
        if key == "name" or study.name not in tables:
            raise PevoError("A study's name cannot be set here.", "make a study with pevo init --study NAME.")
        try:
            patch, config = _patched(tables[study.name], key, _parsed(text))
        except PevoError:  # Such as a command that reads as a number.
            patch, config = _patched(tables[study.name], key, text)
        value = config.by_key().get(key)
        write_study(study.repo.root, study.name, patch, make_current=False)
        lines = [f"{key} = {json.dumps(value)}"]
        if study.live_run():
            steers = steer(study, {key.removeprefix("search."): value})
            lines.append("The run under way takes it up now." if steers else "It applies from the next run.")
    emit(arguments, {key: value}, lines)


def _parsed(text: str | None) -> Any:
    if text is None:
        return None
    spelt = text.lower() if text.lower() in ("true", "false") else text
    try:
        return tomllib.loads(f"value = {spelt}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _patched(table: dict[str, Any], key: str, value: Any) -> tuple[dict[str, Any], StudyConfig]:
    """A value of None takes the key out."""
    section, _, name = key.rpartition(".")
    inner = table.get(section, {}) if section else table
    if not isinstance(inner, dict) or isinstance(value, dict) or (value is None and name not in inner):
        _known(key)
    changed = {one: item for one, item in {**inner, name: value}.items() if item is not None}
    config = validated(StudyConfig, {**table, section: changed} if section else changed, "the settings")
    return {section: {name: value}} if section else {name: value}, config


def _known(key: str) -> str:
    if key not in SETTINGS:
        raise PevoError(f"There is no setting `{key}`.", "pevo config lists them all.")
    return key
