"""The Markdown templates in `agents/`."""

import re
from functools import cache
from importlib.resources import files

import jinja2

from prefect_evo.text import fenced

_ENGINE = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_ENGINE.filters["fenced"] = fenced


@cache
def _template(name: str) -> jinja2.Template:
    source = (files("prefect_evo") / "agents" / f"{name}.md").read_text(encoding="utf-8")
    return _ENGINE.from_string(re.sub(r"\A---\n.*?\n---\n", "", source, flags=re.DOTALL))


def prompt(name: str, /, **values: object) -> str:
    """Fill a template, leaving out its front matter. A missing value is an error."""
    return _template(name).render(values).strip() + "\n"
