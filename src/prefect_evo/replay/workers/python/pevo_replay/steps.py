"""Making the call that a step describes."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from types import CoroutineType
from typing import Any


def make(step: Any, target: Any, args: list[Any], options: dict[str, Any]) -> Any:
    do = step["do"]
    if do == "method":
        result = getattr(target, step["member"])(*args, **options)
    elif do == "get":
        return getattr(target, step["member"])
    elif do == "value":
        return args[0]
    elif do == "set":
        return setattr(target, step["member"], args[0])
    else:
        result = target(*args, **options)
    return import_module("asyncio").run(result) if type(result) is CoroutineType else result


def refs_in(value: Any) -> Iterator[int]:
    """The ids of the steps whose results a value holds."""
    if type(value) is dict and value["t"] == "ref":
        yield value["v"][0]
    elif type(value) is dict:
        yield from refs_in(value["v"])
    elif type(value) is list:
        for item in value:
            if type(item) in (dict, list):
                yield from refs_in(item)


def referred_to(steps: list[Any]) -> set[int]:
    return set(refs_in([[step["on"], step["args"], [*step["options"].values()]] for step in steps]))
