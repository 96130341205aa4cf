"""Finding the study that a command means, and printing."""

import contextlib
import json
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from prefect_evo.core.config.document import (
    current_study,
    not_initialized,
    read_document,
    study_tables,
)
from prefect_evo.core.errors import PevoError
from prefect_evo.core.project import data_dir, find_repo
from prefect_evo.core.store.study import Study
from prefect_evo.core.text import listing, plain
from prefect_evo.hooks.places import locate
from prefect_evo.hooks.secrets import mask, mask_json


@contextlib.contextmanager
def open_study(arguments: Namespace) -> Iterator[Study]:
    """Stored results stay readable where pevo.toml is absent, as on another branch."""
    repo = find_repo(Path.cwd())
    document = read_document(repo.root)
    known = {folder.name for folder in (data_dir(repo) / "studies").glob("*")}
    if document is not None:
        known |= study_tables(document).keys()
    if not known:
        raise not_initialized(repo.root)
    default = (
        current_study(document) if document is not None else min(known) if len(known) == 1 else "default"
    )
    place = locate(".")
    name = (arguments.study or (place and place.study) or default).lower()
    if name not in known:
        raise PevoError(
            f"There is no study named {name!r}.", f"pass --study with one of {listing(sorted(known), 20)}."
        )
    with contextlib.closing(Study(repo, name)) as study:
        yield study


def seconds(text: str, flag: str) -> float:
    from prefect_evo.core.config.schema import seconds_in

    try:
        return float(seconds_in(text))
    except ValueError as rule:
        raise PevoError(f"{flag} cannot be {text!r}.", f"{rule}.") from None


def emit(arguments: Namespace, data: Any, lines: Iterable[str]) -> None:
    if arguments.json:
        print(json.dumps(mask_json(data), indent=2))
    else:
        print(mask(plain("\n".join(lines))))


def remark(text: str) -> None:
    print(mask(plain(text)), file=sys.stderr, flush=True)


def agrees(question: str) -> bool:
    """Without a terminal, nobody does."""
    if not sys.stdin.isatty():
        return False
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
