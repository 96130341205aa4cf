"""Loading settings: tables and flags become checked values, or a message that says what to correct."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import platformdirs
from pydantic import BaseModel, ValidationError

from prefect_evo.config.advice import advice_for, refused_value
from prefect_evo.config.document import FILE_NAME, SHARED, read_document, study_table
from prefect_evo.config.schema import Gate, Preferences, Search, StudyConfig
from prefect_evo.config.setting import tables_of
from prefect_evo.errors import PevoError

Model = TypeVar("Model", bound=BaseModel)


def load_config(root: Path, study: str | None = None, search: Mapping[str, Any] | None = None) -> StudyConfig:
    """A study's settings, with the values in `search` that are not None laid over `[search]`."""
    config = validated(StudyConfig, study_table(root, study), FILE_NAME)
    overrides = {key: value for key, value in (search or {}).items() if value is not None}
    merged = validated(Search, {**config.search.model_dump(exclude_unset=True), **overrides}, "the options")
    return config.model_copy(update={"search": merged})


def validated(model: type[Model], values: Mapping[str, Any], source: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # An unknown key comes first: a misspelt one also explains the missing one.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise _explain(model, problems[0], source) from None


def _explain(model: type[BaseModel], problem: Mapping[str, Any], source: str) -> PevoError:
    path = [part for part in problem["loc"] if isinstance(part, str)]
    key = ".".join(path)
    if problem["type"] == "extra_forbidden":
        return PevoError(f"Unknown key `{key}` in {source}.", _suggest(model, path[-1], ".".join(path[:-1])))
    if problem["type"] == "missing":
        return PevoError(f"`{key}` is missing from {source}.", f'add a line such as {path[-1]} = "...".')
    if not key:
        return PevoError(f"Two settings in {source} do not fit together.", advice_for(problem))
    return PevoError(f"`{key}` in {source} cannot be {refused_value(problem)}.", advice_for(problem))


def _suggest(whole: type[BaseModel], key: str, table: str) -> str:
    tables = {"": whole, **tables_of(whole)}
    for home, model in tables.items():
        if key in model.model_fields:
            return f"move it under [{home}]." if home else "move it above the first [table] heading."
    known = list(tables.get(table, Gate).model_fields)
    if close := difflib.get_close_matches(key, known, n=1):
        return f"did you mean `{close[0]}`?"
    return f"remove it. The keys here are {', '.join(known)}."


def user_file() -> Path:
    return Path(os.environ.get("PEVO_CONFIG_DIR") or platformdirs.user_config_dir("pevo"), "config.toml")


def load_preferences(root: Path, study: StudyConfig | None = None) -> Preferences:
    """Load the settings that need no study. Each table knows which of its keys were written down."""
    path = user_file()
    layers = [validated(Preferences, read_document(path.parent, path.name) or {}, str(path))]
    tables = {key: table for key, table in (read_document(root) or {}).items() if key in SHARED}
    layers.append(validated(Preferences, tables, FILE_NAME))
    if study:
        layers.append(Preferences(llm=study.llm, ultracode=study.ultracode))
    written: dict[str, dict[str, Any]] = {table: {} for table in Preferences.model_fields}
    for layer in layers:
        for table, values in layer.model_dump(exclude_unset=True).items():
            written[table] |= values
    return Preferences.model_validate(written)
