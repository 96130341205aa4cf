"""What to give in place of a value that was refused. The validator's own words are for programmers."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from prefect_evo.text import one_line

_WHOLE, _NUMBER = "give a whole number", "give a number"
_BY_PROBLEM = {
    "missing": "give it a value",
    "greater_than": "give more than {gt}",
    "greater_than_equal": "give {ge} or more",
    "less_than": "give less than {lt}",
    "less_than_equal": "give {le} or less",
    "finite_number": _NUMBER,
    "string_too_short": "give some text",
    "string_too_long": "give at most {max_length} characters",
    "string_pattern_mismatch": "check its spelling, and leave out spaces and unusual characters",
    "too_short": "give at least {min_length}",
    "too_long": "give at most {max_length}",
    "literal_error": "give {expected}",
    "enum": "give {expected}",
    "json_invalid": "give valid JSON",
    "value_error": "{error}",
}
_BY_KIND = {
    "int": _WHOLE,
    "float": _NUMBER,
    "bool": "give true or false",
    "string": "give text",
    "list": "give a list",
    "dict": "give a table",
    "model": "give a table",
}
"""By the first word of problems such as `int_parsing` and `list_type`."""


def advice_for(problem: Mapping[str, Any]) -> str:
    """The fix for one of a validation's errors, as a sentence."""
    kind = problem["type"]
    advice = _BY_PROBLEM.get(kind) or _BY_KIND.get(kind.partition("_")[0], "give another value")
    limits = {name: _without_point(limit) for name, limit in problem.get("ctx", {}).items()}
    return f"{advice.format_map(limits)}."


def first_problem(error: ValidationError) -> str:
    """Where another program's data goes wrong, and what to give there. The value may be a secret."""
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {advice_for(problem)}"


def refused_value(problem: Mapping[str, Any]) -> str:
    """The value that was refused, as it follows the words `cannot be`."""
    value = problem["input"]
    if problem["type"] == "missing" or value is None or not str(value).strip():
        return "empty"
    return one_line(repr(value), 80)


def _without_point(limit: object) -> object:
    return int(limit) if isinstance(limit, float) and limit.is_integer() else limit
