"""Flows on a repository that is given by its URL."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from prefect_evo.sharing.clone import cloned, is_url

P = ParamSpec("P")
R = TypeVar("R")


def in_clone(**defaults: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Let a flow's `repo` be a git URL. It then works in a clone, with `defaults` for empty parameters."""

    def decorate(fn: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(fn)
        def run(*args: P.args, **kwargs: P.kwargs) -> R:
            call = inspect.signature(fn).bind(*args, **kwargs)
            given = call.arguments
            if given.get("event") or not is_url(url := (given.get("repo") or "").strip()):
                return fn(*args, **kwargs)
            given |= {name: value for name, value in defaults.items() if not given.get(name)}
            with cloned(url, given.get("study")) as folder:
                given["repo"] = str(folder)
                return fn(*call.args, **call.kwargs)

        return run

    return decorate
