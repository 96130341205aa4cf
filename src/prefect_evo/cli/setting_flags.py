"""The flags of settings, made from their fields. Importing this loads pydantic."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any

from prefect_evo.config.schema import SETTINGS
from prefect_evo.config.setting import Setting
from prefect_evo.text import duration

_NUMBERS = {"N": int, "SCORE": float, "DOLLARS": float}


def add_setting_flags(parser: ArgumentParser, table: str) -> None:
    """Add the flags of a table of pevo.toml. Those of the top level are `pevo init`'s."""
    for key, setting in _with_flags(table).items():
        options: dict[str, Any] = {"action": BooleanOptionalAction}
        if setting.takes:
            options = {"metavar": setting.takes, "type": _NUMBERS.get(setting.takes)}
        if setting.flag.endswith("..."):
            options["action"] = "append"
        names = setting.flag.partition(" ")[0].split("/")
        parser.add_argument(*names, dest=key.rpartition(".")[2], help=_help(setting), **options)
        if key == "gates":
            meaning = "a gate that runs after the benchmark (repeatable)"
            parser.add_argument("--gate-after", metavar="CMD", action="append", default=[], help=meaning)


def settings_from(arguments: Namespace) -> dict[str, Any]:
    """The keys of pevo.toml that the flags of `pevo init` give."""
    values: dict[str, Any] = {}
    for key in _with_flags(""):
        table, _, name = key.rpartition(".")
        if (value := getattr(arguments, name)) is not None:
            home = values.setdefault(table, {}) if table else values
            home[name] = value[0] if name == "agent" and len(value) == 1 else value
    for command in arguments.gate_after:
        values["gates"] = [*values.get("gates", ()), {"command": command, "phase": "after"}]
    return values


def _with_flags(table: str) -> dict[str, Setting]:
    return {
        key: setting
        for key, setting in SETTINGS.items()
        if setting.flag and (key.rpartition(".")[0] == table or (setting.in_init and not table))
    }


def _help(setting: Setting) -> str:
    text, default = setting.help.replace("%", "%%"), setting.default
    if setting.flag.endswith("..."):
        return f"{text} (repeatable)"
    if setting.takes == "TIME":
        text, default = f"{text}, such as 90s, 20m or 8h", default and duration(default)
    if not default or default is ...:
        return text
    return f"{text} (default: {'on' if default is True else default})"
