"""The public surface as a set of lines. `python tests/support/surface.py` prints it, to record a release."""

import argparse
import importlib
import inspect
import json
import pkgutil
import sys

from pydantic import BaseModel

READING = (
    *("status", "tree", "frontier", "show best --holdout", "show 2", "diff", "scratchpad", "report"),
    *("gate list", "directives", "config"),
)
"""Commands whose JSON is recorded, on the release's stored study."""


def commands(parser, name="pevo"):
    yield name
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, child in action.choices.items():
                yield from commands(child, f"{name} {word}")
        elif action.option_strings:
            yield from (f"{name} {flag} takes {action.nargs}" for flag in action.option_strings)
        else:
            yield f"{name} {action.dest} takes {action.nargs}"


def keys(model, prefix=""):
    for name, field in model.model_fields.items():
        if inspect.isclass(field.annotation) and issubclass(field.annotation, BaseModel):
            yield from keys(field.annotation, f"{prefix}{name}.")
        else:
            yield f"key {prefix}{name}"


def signature(name, function):
    yield name
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        position = f" at {place}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        yield f"{name}({parameter.name}){position}"
        if parameter.default is not parameter.empty:
            yield f"{name}({parameter.name}) = {parameter.default!r}"


def python_names():
    from prefect_evo import blocks, flows, sdk

    for module in pkgutil.iter_modules(flows.__path__):
        flow = getattr(importlib.import_module(f"prefect_evo.flows.{module.name}"), module.name, None)
        if hasattr(flow, "fn"):
            yield from signature(f"flow {module.name} named {flow.name}", flow.fn)
    for name in blocks.__all__:
        block = getattr(blocks, name)
        yield f"block {name} is {block.get_block_type_slug()}"
        for key, field in block.model_fields.items():
            yield f"block {name}.{key}" + ("" if field.is_required() else f" = {field.default!r}")
    for name in sdk.__all__:
        yield from signature(f"sdk {name}", getattr(sdk, name))


def json_fields(value, path):
    """Every key that the JSON of a command has, with the keys above it."""
    if isinstance(value, list):
        for item in value:
            yield from json_fields(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"json {path}.{key}"
            yield from json_fields(item, f"{path}.{key}")


def surface(parser, read_json):
    from prefect_evo.config.schema import StudyConfig

    fields = (line for words in READING for line in json_fields(read_json(*words.split()), words))
    return {*commands(parser), *keys(StudyConfig), *python_names(), *fields}


if __name__ == "__main__":
    import subprocess

    from prefect_evo.cli import build_parser

    def run(*words):
        return json.loads(subprocess.check_output([sys.executable, "-m", "prefect_evo", *words, "--json"]))

    print(*sorted(surface(build_parser(), run)), sep="\n")
