"""What set-up installs goes to a folder of the workspace, which lies in front of the user's environment."""

import os

from .files import names_in

LISTED = ("bin/*", "lib/node_modules/*", "python/lib/*/site-packages/*-info")
"""Patterns for the names in that folder which say what is installed."""
_LEAD_THERE = {
    "npm_config_prefix": "",
    "CARGO_INSTALL_ROOT": "",
    "GOBIN": "/bin",
    "PIPX_HOME": "/pipx",
    "PIPX_BIN_DIR": "/bin",
    "UV_TOOL_DIR": "/uv",
    "UV_TOOL_BIN_DIR": "/bin",
}
SHARED_BUILDS = (
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_BUILD_BUILD_DIR",
    "UV_PROJECT_ENVIRONMENT",
)
"""Without these, a tool builds in the workspace."""


def prepare(folder: str) -> None:
    """Make a virtual environment there that extends the Python on PATH, if there is one."""
    python = python_on_path()
    if python and not os.path.exists(f"{folder}/python"):
        script = os.path.join(os.path.dirname(__file__), "extend_python.py")
        os.spawnv(os.P_WAIT, python, [python, script, f"{folder}/python"])


def python_on_path() -> str:
    for place in os.environ.get("PATH", "").split(":"):
        for path in (f"{place}/python3", f"{place}/python"):
            # Without Apple's developer tools, that one only offers to install them.
            is_stub = path == "/usr/bin/python3" and os.path.exists("/System/Library") and not _has_xcode()
            if place.startswith("/") and os.access(path, os.X_OK) and not is_stub:
                return path
    return ""


def _has_xcode() -> bool:
    return any(map(os.path.exists, ("/Library/Developer/CommandLineTools", "/Applications/Xcode.app")))


def for_installers(folder: str) -> "dict[str, str]":
    return {name: folder + place for name, place in _LEAD_THERE.items()}


def shared_builds() -> "list[str]":
    return [name for name in SHARED_BUILDS if os.environ.get(name, "").startswith("/")]


def for_use(folder: str, env: "dict[str, str]", *, is_installing: bool) -> "dict[str, str]":
    """The variables with which a command finds it all. While no package is there, Python is the user's."""
    found, places = {}, [f"{folder}/bin"]
    python = f"{folder}/python"
    packages = [f"{python}/lib/{version}/site-packages" for version in names_in(f"{python}/lib")]
    if packages and (is_installing or len(names_in(packages[0])) > 1):
        places.insert(0, f"{python}/bin")
        if "VIRTUAL_ENV" in env or "CONDA_PREFIX" in env:
            found["VIRTUAL_ENV"] = python
        else:
            found["PYTHONUSERBASE"] = python
    found["PATH"] = ":".join([*places, env.get("PATH", os.defpath)])
    return found
