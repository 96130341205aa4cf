"""The kinds of value that a setting can hold, read as users type them."""

import posixpath
import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
)

from prefect_evo.objective import WALL_TIME, Limit
from prefect_evo.registry import Registry, canonical
from prefect_evo.text import listing

_YEAR = 365 * 86400
_GOALS = {
    **dict.fromkeys(("minimize", "minimise", "lower"), "min"),
    **dict.fromkeys(("maximize", "maximise", "higher"), "max"),
}


def _keyword(value: Any) -> Any:
    return value.strip().lower().replace("_", "-") if isinstance(value, str) else value


def angle_in(value: Any) -> Any:
    return _keyword(value).replace("-", "_") if isinstance(value, str) else value


def goal_in(value: Any) -> Any:
    return _GOALS.get(_keyword(value), _keyword(value)) if isinstance(value, str) else value


def confine_in(value: Any) -> Any:
    if _keyword(value) == "auto":
        return "auto"
    try:
        return TypeAdapter(bool).validate_python(_keyword(value))
    except ValidationError:
        raise ValueError('give "auto", true or false') from None


def as_list(value: Any) -> Any:
    """Accept one item where a list is expected, and pass over empty rows."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list):
        return items
    return [item for item in items if not isinstance(item, str) or item.strip()]


def unless_blank(value: Any) -> Any:
    return None if isinstance(value, str) and not value.strip() else value


def one_or_more_agents(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        agents = validate(value)
    except ValidationError:
        raise ValueError('give an agent such as "codex", or a list of them') from None
    return agents[0] if isinstance(agents, list) and len(agents) == 1 else agents or None


def seconds_in(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if match := re.fullmatch(r"(\d+\.?\d*|\.\d+) *([smhd]?)", _keyword(value)):
        return float(match[1]) * {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]]
    raise ValueError("give a duration such as 90, 90s, 20m or 8h")


def percentage_in(value: Any) -> Any:
    """A smallest gain as text such as `1%`. A bare 0.5 could be meant either way, and is refused."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(%?)", str(value).strip())
    if not match or (float(match[1]) >= 100 if match[2] else float(match[1]) > 0.2):
        raise ValueError('give a percentage under 100, such as "1%" or "0.5%", or 0')
    return f"{float(match[1]) * (1 if match[2] else 100):.10f}".rstrip("0").rstrip(".") + "%"


def tie_break_in(text: str) -> str:
    name, _, goal = text.rpartition(":")
    if not name.strip() or goal_in(goal) not in ("min", "max") or '"' in name:
        raise ValueError('give a metric and its goal, such as "cost:min"')
    return f"{name.strip().lower()}:{goal_in(goal)}"


def devices_in(value: Any) -> Any:
    items = value if isinstance(value, list) else [value]
    names = [name for item in items for name in re.split(r"[,\s]+", str(item)) if name]
    are_devices = all(re.fullmatch(r"\d{1,3}|(GPU|MIG)-[\w-]{1,64}", name) for name in names)
    if not are_devices or len(set(names)) < len(names):
        raise ValueError("give each device once, by its number or its UUID, such as 0,1,2,3")
    return [str(int(name)) if name.isdigit() else name for name in names]


def _inside_repo(path: str) -> str:
    normal = posixpath.normpath(path)
    if normal.startswith("/") or normal.split("/")[0] in ("..", "~", ".git"):
        raise ValueError(f"{path} must be a path inside the repository, relative to its root")
    return normal


def _inside_or_beside_repo(path: str) -> str:
    """A dependency may lie beside the repository, as `../dep`. Some names are taken beside a workspace."""
    up, _, below = posixpath.normpath(path).partition("/")
    if up != ".." or not below or below.startswith(".."):
        return _inside_repo(path)
    if below.partition("/")[0] in ("tree", "scratch", "home", "installed", "index"):
        raise ValueError(f"a workspace has a folder {path} of its own, so give yours another name")
    return f"../{below}"


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name.lower()):
        raise ValueError("a name is up to 64 letters, digits, - and _, starting with a letter or digit")
    return name.lower()


def limit_in(text: str) -> str:
    return Limit.parse(text).text


def metric_in(name: str) -> str:
    return WALL_TIME if name.lower() == WALL_TIME else name


def named_gates(value: Any) -> Any:
    gates = as_list(value)
    if not isinstance(gates, list):
        return gates
    tables = [{"command": gate} if isinstance(gate, str) else gate for gate in gates]
    return [
        {"name": f"gate-{number}", **table} if isinstance(table, dict) else table
        for number, table in enumerate(tables, 1)
    ]


def registered(registry: Registry) -> AfterValidator:
    def check(name: str) -> str:
        if not registry.knows(name := canonical(name)):
            raise ValueError(f"it should be one of {listing(registry.paths, 30)}, or a dotted path")
        return name

    return AfterValidator(check)


KEYWORD, LIST = BeforeValidator(_keyword), BeforeValidator(as_list)

Text = Annotated[str, Field(min_length=1, max_length=20_000)]
Name = Annotated[str, AfterValidator(checked_name)]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, le=_YEAR), BeforeValidator(seconds_in)]
Texts = Annotated[list[Text], LIST]
RepoPath = Annotated[Text, AfterValidator(_inside_repo)]
RepoPaths = Annotated[list[RepoPath], LIST]
LinkPaths = Annotated[list[Annotated[Text, AfterValidator(_inside_or_beside_repo)]], LIST]
