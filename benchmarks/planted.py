"""A real library with a known gain: tomlkit with needless work, and edits that drop it or do nothing."""

import contextlib
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import tomlkit

PYTHON = f"{sys.executable} -S"
PACKAGES = 500
_PARSE = "    return Parser(string).parse()\n"
_WASTE = "    Parser(string[: len(string) // {packages} * {twice}]).parse()  # Needless.\n"
WORKLOAD = f'''
PACKAGE = """[[package]]
name = "p{{0:03}}"
version = "1.{{0:03}}"
description = "{"word " * 10}"
files = [
    {{{{file = "p{{0:03}}.whl", hash = "sha256:{{0:064x}}"}}}},
]

"""
LOCK_FILE = "".join(map(PACKAGE.format, range({PACKAGES})))
'''
BENCH = """import time

import tomlkit
from workload import LOCK_FILE

started = time.perf_counter()
tomlkit.parse(LOCK_FILE)
print(f"time: {time.perf_counter() - started} s")
"""


def files(percent: float = 2) -> dict[str, str]:
    """They parse some of the packages twice, so that leaving that out gains about this much."""
    waste = _WASTE.format(packages=PACKAGES, twice=round(PACKAGES * percent / (100 - percent)))
    found = {f"tomlkit/{path.name}": path.read_text() for path in Path(tomlkit.__file__).parent.glob("*.py")}
    assert found["tomlkit/api.py"].count(_PARSE) == 1
    found["tomlkit/api.py"] = found["tomlkit/api.py"].replace(_PARSE, waste + _PARSE)
    return found | {"workload.py": WORKLOAD, "bench.py": BENCH}


def commit_edit(number: int, *, gain: bool) -> str:
    """A child of HEAD with a comment of its own, and with the gain or without. HEAD stays.

    The comment is on a `pass`, since an edit of comments alone is not measured.
    """
    api = Path("tomlkit/api.py")
    text = re.sub(r".*# Needless\.\n", "", api.read_text()) if gain else api.read_text()
    api.write_text(text.replace(_PARSE, f"    pass  # {'An edit. ' * (1 + number % 7)}{number}\n{_PARSE}"))
    commit = _git("-c", "user.name=Bench", "-c", "user.email=bench@localhost", "stash", "create")
    _git("checkout", "-q", ".")
    return commit


@contextlib.contextmanager
def busy_loops(number: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(number):
            loop = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(loop.kill)
        yield


def _git(*words: str) -> str:
    return subprocess.run(["git", *words], check=True, capture_output=True, text=True).stdout.strip()
