"""The HTML page that the report and the dashboard share. The files that it loads are in `web`."""

import base64
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

WEB = Path(__file__).with_name("web")
_STYLES = ("vendor/diff2html/diff2html.min.css", "report.css")
_SCRIPTS = (
    "vendor/d3/d3.min.js",
    "vendor/plot/plot.umd.min.js",
    "vendor/d3-flame-graph/d3-flamegraph.umd.min.js",
    "vendor/diff2html/diff2html.min.js",
)
_OWN_MODULES = ("address", "diff", "figures", "html", "sections", "table")
_MODULES = {
    "preact": "vendor/preact/preact.mjs",
    "preact/hooks": "vendor/preact/hooks.mjs",
    "@preact/signals": "vendor/signals/signals.mjs",
    "@preact/signals-core": "vendor/signals-core/signals-core.mjs",
    "htm": "vendor/htm/htm.mjs",
    **{f"report/{name}.js": f"{name}.js" for name in _OWN_MODULES},
}
_FLAME_GRAPH_STYLE = "'sha256-PjPkXjWPssRCMzB6p5SnF25xrwIH7ThbVHWlE+SG1DE='"
"""The hash of the one style element that d3-flame-graph adds to the page."""


class Page(NamedTuple):
    html: str
    policy: str
    """Its Content-Security-Policy."""


def page(url_of: Callable[[str], str], script: str, *, sources: str, **more: Any) -> Page:
    """A page that runs the module at the URL `script`. `url_of` says where a file of `web` is.

    Only the page's own tags can load scripts and styles. All else must come from `sources`.
    `more` has other values for the template.
    """
    nonce = secrets.token_urlsafe(16)
    policy = (
        f"default-src {sources}; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}' {_FLAME_GRAPH_STYLE}; "
        "base-uri 'none'; form-action 'none'; object-src 'none'"
    )
    template = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(
        (WEB / "page.html").read_text(encoding="utf-8")
    )
    html = template.render(
        nonce=nonce,
        policy=policy,
        styles=[*map(url_of, _STYLES)],
        libraries=[*map(url_of, _SCRIPTS)],
        imports={name: url_of(file) for name, file in _MODULES.items()},
        script=script,
        **more,
    )
    return Page(html, policy)


def standalone_page(report: dict[str, Any], text: str) -> str:
    """A report as one file that needs no network. Where scripts are off, it shows `text`."""
    files = sorted(WEB.glob("vendor/*/LICENSE*"))
    licences = {file.parent.name: file.read_text(encoding="utf-8") for file in files}
    values = {"title": report["title"], "report": report, "text": text, "licences": licences}
    return page(_data_url, _data_url("report.js"), sources="'none'", **values).html


def _data_url(name: str) -> str:
    kind = "css" if name.endswith(".css") else "javascript"
    return f"data:text/{kind};charset=utf-8;base64,{base64.b64encode((WEB / name).read_bytes()).decode()}"
