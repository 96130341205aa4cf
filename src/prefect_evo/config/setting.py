"""Declaring a setting. Its flag, its help and what a change of it does all follow from its field."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Effect(StrEnum):
    """What it does to a study when a setting changes."""

    EPOCH = "epoch"
    """Scores no longer compare, so a new epoch starts."""
    RULE = "rule"
    """Scores still compare, but the same edit may get another verdict."""
    NEITHER = ""


@dataclass(frozen=True)
class Setting:
    """One key of pevo.toml."""

    effect: Effect
    default: Any
    help: str
    flag: str = ""
    """As a usage line has it: `--confine`, `--setup CMD`, or `--edit GLOB...` if it may be repeated."""
    in_init: bool = False
    """Whether `pevo init` has the flag although the key is in a table."""
    hidden: bool = False
    """Whether agents must see nothing of it."""
    users_only: bool = False
    """Whether an agent may not propose it, since it turns a check off or hands out secrets or rights."""

    @property
    def takes(self) -> str:
        """The word for the flag's value, such as `CMD`. A switch has none."""
        return self.flag.partition(" ")[2].removesuffix("...")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False)


def setting(effect: Effect, default: Any, help: str, flag: str = "", **marks: bool) -> Any:
    """The field of a `Setting`. With `...` as its default, it is required."""
    return Field(default, description=help, json_schema_extra={"effect": effect, "flag": flag, **marks})


def tables_of(model: type[BaseModel]) -> dict[str, type[BaseModel]]:
    return {
        name: type(field.default)
        for name, field in model.model_fields.items()
        if isinstance(field.default, Section)
    }


def settings_of(model: type[BaseModel]) -> dict[str, Setting]:
    """The settings by their keys, such as `goal` and `search.agent`."""
    found: dict[str, Setting] = {}
    tables = tables_of(model)
    for name, field in model.model_fields.items():
        declared: Any = field.json_schema_extra
        if name in tables:
            found |= {f"{name}.{key}": one for key, one in settings_of(tables[name]).items()}
        elif declared:
            default = ... if field.is_required() else field.default
            found[name] = Setting(default=default, help=str(field.description), **declared)
        else:
            raise TypeError(f"{model.__name__}.{name} does not state its effect. Declare it with setting().")
    return found
