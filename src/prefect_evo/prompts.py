"""The Markdown templates in `agents/`."""

import re
from importlib.resources import files

import jinja2

from prefect_evo.text import fenced


def _source(name: str) -> str:
    source = (files("prefect_evo") / "agents" / f"{name}.md").read_text(encoding="utf-8")
    return re.sub(r"\A---\n.*?\n---\n", "", source, flags=re.DOTALL)


_ENGINE = jinja2.Environment(
    loader=jinja2.FunctionLoader(_source),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENGINE.filters["fenced"] = fenced


def prompt(name: str, /, **values: object) -> str:
    """Fill a template, leaving out its front matter. A missing value is an error."""
    return _ENGINE.get_template(name).render(values).strip() + "\n"
