"""Finding the study that a command means, and printing."""

import contextlib
import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from prefect_evo.errors import PevoError
from prefect_evo.hooks.locations import locate
from prefect_evo.hooks.secrets import mask, mask_json
from prefect_evo.repo.project import cache_dir, find_repo
from prefect_evo.study.store import Study, find_study
from prefect_evo.text import logged, plain


@contextlib.contextmanager
def open_study(arguments: Namespace) -> Iterator[Study]:
    repo, place = find_repo(Path.cwd()), locate(".")
    with find_study(repo, arguments.study or (place.study if place else None)) as study:
        yield study


def among_agents() -> bool:
    """Whether this runs in a workspace, where nothing that is held out may show."""
    return "PEVO_WORKTREE" in os.environ or Path.cwd().is_relative_to(cache_dir())


def seconds(text: str, flag: str) -> float:
    from prefect_evo.config.fields import seconds_in

    try:
        return float(seconds_in(text))
    except ValueError as rule:
        raise PevoError(f"{flag} cannot be {text!r}.", f"{rule}.") from None


def emit(arguments: Namespace, data: Any, lines: Iterable[str]) -> None:
    if arguments.json:
        print(json.dumps(mask_json(data), indent=2))
    else:
        print(logged(mask(plain("\n".join(lines)))))


def budget_from(arguments: Namespace) -> dict[str, Any]:
    return {key: getattr(arguments, key) for key in ("max_tokens", "max_dollars", "default_budget")}


def remark(text: str) -> None:
    print(logged(mask(plain(text))), file=sys.stderr, flush=True)


def agrees(question: str) -> bool:
    """Ask a yes-or-no question. Without a terminal, the answer is no."""
    if not sys.stdin.isatty():
        return False
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
