"""Runs a command and notes its calls of the project's programs: python3 -I -S record.py COMMAND..."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

KIT = Path(__file__).resolve().parents[1]
if TYPE_CHECKING:
    from . import common, shims
else:
    sys.path.insert(0, str(KIT))
    from command import common, shims

MOST_DISTINCT = 200
MOST_BYTES = 5_900_000


def main() -> int:
    command = sys.argv[1:]
    root = Path(os.environ.get("PEVO_WORKTREE", ".")).resolve()
    settings = json.loads((KIT / "recording.json").read_bytes())
    # This is how the second run knows that the first one built the programs.
    built = KIT / ("command-built-" + hashlib.sha256(json.dumps(command).encode()).hexdigest()[:16])
    is_second = built.exists()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    with tempfile.TemporaryDirectory(prefix="command-", dir=KIT) as folder:
        state = Path(folder)
        code, has_built = run(command, root, settings, state, is_second)
        steps, missed = collect(state)
    if has_built:
        built.touch()
    report = {
        "language": "command",
        "program": [sys.executable, "-I", "-S"],
        "paths": [],
        "modules": [],
        "steps": steps,
        "missed": missed,
        "again": has_built and not is_second,
        "build": has_built or is_second,
    }
    if steps or missed or report["again"]:
        out = KIT / settings["out"]
        out.mkdir(parents=True, exist_ok=True)
        (out / f"command-{os.getpid()}.json").write_text(json.dumps(report))
    return code


def run(
    command: list[str], root: Path, settings: dict[str, Any], state: Path, is_second: bool
) -> tuple[int, bool]:
    """The command's exit code, and whether it built a program."""
    found = shims.executables(root)
    if any(path.name.startswith(shims.ASIDE) for path in found):  # An earlier recorder was killed.
        shims.uncover(found)
    programs = shims.programs(root, found)
    before = {path: path.stat().st_mtime_ns for path in programs}
    (state / "calls").mkdir()
    shared = {**settings, "root": str(root), "programs": list(map(str, programs)), "tracked": []}
    (state / "settings.json").write_text(json.dumps(shared))
    variables = common.environment()
    # Not in a first run, in which a build system might store the path of a compiler's shim.
    if shims.fill_folder(root, settings["files"], state, programs if is_second else []):
        variables["PATH"] = f"{state / 'bin'}:{variables.get('PATH', os.defpath)}"
    try:
        for program in programs:
            shims.cover(program, root, state)
        if shutil.which(command[0], path=variables.get("PATH")) is None:
            print(f"{command[0]}: command not found", file=sys.stderr)
            return 127, False
        code = common.start(command, variables).wait()
    finally:
        (state / "settings.json").unlink()  # What still runs in the background records no more.
        found = shims.executables(root)
        shims.uncover(list({*programs, *found}))
    return code, any(path.stat().st_mtime_ns != before.get(path) for path in shims.programs(root, found))


def collect(state: Path) -> tuple[list[dict[str, Any]], dict[str, int]]:
    steps: list[dict[str, Any]] = []
    distinct: set[str] = set()
    size = 0
    for path in sorted((state / "calls").glob("*.json"), key=lambda path: path.stat().st_mtime_ns):
        text = path.read_text()
        if size + len(text) > MOST_BYTES or (text not in distinct and len(distinct) >= MOST_DISTINCT):
            continue
        distinct.add(text)
        size += len(text)
        steps.append({"id": len(steps), **json.loads(text)})
    return steps, Counter(json.loads(path.read_text()) for path in state.glob("*.missed"))


if __name__ == "__main__":
    common.end_as(main())
