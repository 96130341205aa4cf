"""Prefect's private parts stay in two modules, which are all that an upgrade of Prefect has to check."""

import os
import re
from pathlib import Path

import prefect_evo

HOMES = {"prefect_internals.py", "service/database.py"}
PRIVATE = re.compile(
    r"prefect(\.\w+)*\._|from prefect\S* import .*\b_|prefect\.(server|transactions|events\.worker)\b"
    r"|PREFECT__[A-Z]|\b(Abort|TagsContext|TaskRunContext)\b|\._(to_)?block_|class \w+\((Task|Flow)\b"
)


def test_only_two_modules_use_prefects_private_parts():
    root = Path(prefect_evo.__file__).parent
    files = [Path(folder, name) for folder, _, names in os.walk(root, followlinks=True) for name in names]
    sources = {file.relative_to(root).as_posix(): file.read_text() for file in files if file.suffix == ".py"}
    assert "tasks/base.py" in sources
    assert {name for name, source in sources.items() if PRIVATE.search(source)} == HOMES
