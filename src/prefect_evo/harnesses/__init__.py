"""Drivers that run single cases of tools which have no quick way to. A benchmark names one by a variable."""

import base64
from functools import cache
from importlib.resources import files


def harnesses_for(command: str) -> dict[str, str]:
    """The variables that it names. Each holds its driver whole, so that no file has to reach a sandbox."""
    return {name: value for name, value in _variables().items() if name in command}


@cache
def _variables() -> dict[str, str]:
    node = base64.b64encode((files(__name__) / "node_cases.mjs").read_bytes()).decode()
    return {
        "PEVO_ASV": (files(__name__) / "asv_cases.py").read_text(encoding="utf-8"),
        "PEVO_NODE_CASES": f"--import=data:text/javascript;base64,{node}",
    }
