"""The settings that need no study: the user's, and over them the project's."""

import os
from pathlib import Path

import platformdirs

from prefect_evo.core.config.document import FILE_NAME, SHARED, read_document
from prefect_evo.core.config.load import validated
from prefect_evo.core.config.schema import Preferences, StudyConfig


def user_file() -> Path:
    return Path(os.environ.get("PEVO_CONFIG_DIR") or platformdirs.user_config_dir("pevo"), "config.toml")


def load_preferences(root: Path, study: StudyConfig | None = None) -> Preferences:
    """Each table knows which of its keys were written down."""
    path = user_file()
    layers = [validated(Preferences, read_document(path.parent, path.name) or {}, str(path))]
    tables = {key: table for key, table in (read_document(root) or {}).items() if key in SHARED}
    layers.append(validated(Preferences, tables, FILE_NAME))
    if study:
        layers.append(Preferences(llm=study.llm, ultracode=study.ultracode))
    written = [layer.model_dump(exclude_unset=True) for layer in layers]
    return Preferences.model_validate(
        {
            table: {key: value for layer in written for key, value in layer.get(table, {}).items()}
            for table in Preferences.model_fields
        }
    )
