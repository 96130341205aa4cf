"""Runs a Harbor task's verifier as a benchmark, without a container.

It runs on a temporary copy of the files, in whose text the container's paths lead into that copy.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
LARGEST_TEXT = 1_000_000
PACKAGE_MANAGERS = ("apt-get", "apt", "apk", "dnf", "yum")
NEVER_RAN = re.compile(
    r".*: (command not found|No module named \w+|unrecognized arguments: --ctrf.*)$", re.MULTILINE
)


def relocated(text: bytes, paths: list[str], root: Path) -> bytes:
    """A path counts where it starts a word, so not in `$HOME/app` or `/application`.

    One in a binary file, or one that is put together from pieces, is not found.
    """
    names = b"|".join(re.escape(path.encode()) for path in paths)
    pattern = rb"(?:(?<![\w./})*~-])|(?<=:-)|(?<= -[IL]))(?=(?:%s)(?![\w.-]))" % names
    return re.sub(pattern, lambda _: os.fsencode(root), text)


def lay_out(paths: list[str], root: Path) -> None:
    for path in paths:
        source, target = HERE / path[1:], root / path[1:]
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, ignore=shutil.ignore_patterns(".gitkeep", "__pycache__"))
        elif source.exists():
            shutil.copy(source, target)
    for file in root.rglob("*"):
        if file.is_file() and file.stat().st_size < LARGEST_TEXT and b"\0" not in (text := file.read_bytes()):
            text = text.replace(b"\r\n", b"\n") if file.suffix == ".sh" else text
            file.write_bytes(relocated(text, paths, root))
    for name in ("verifier", "agent", "artifacts"):
        (root / "logs" / name).mkdir(parents=True, exist_ok=True)


def environment(given: dict[str, str], paths: list[str], root: Path) -> dict[str, str]:
    """The task's variables. Its Python is this one, and it installs no package of the system."""
    variables = dict(os.environ)

    def value_of(found: re.Match[str]) -> str:
        return variables.get(found[1] or found[3], found[2] or "")

    for name, value in given.items():
        moved = relocated(value.encode(), paths, root).decode()
        variables[name] = re.sub(r"\$\{(\w+)(?::-([^}]*))?\}|\$(\w+)", value_of, moved)
    (stand_ins := root / ".bin").mkdir()
    for name in PACKAGE_MANAGERS:
        (stand_ins / name).write_text("#!/bin/sh\n")
        (stand_ins / name).chmod(0o755)
    programs = [str(stand_ins), str(Path(sys.executable).parent), variables["PATH"], os.environ["PATH"]]
    variables["PATH"] = os.pathsep.join(programs)
    return variables


def rewards_in(folder: Path) -> dict[str, float]:
    """As in Harbor, reward.json comes before reward.txt."""
    found = [path for path in (folder / "reward.json", folder / "reward.txt") if path.exists()]
    if not found:
        sys.exit("The verifier wrote neither reward.txt nor reward.json to /logs/verifier.")
    text = found[0].read_text(encoding="utf-8-sig", errors="replace")
    try:
        rewards = json.loads(text) if text.lstrip().startswith("{") else {"reward": text}
        figures = {name: float(value) for name, value in rewards.items()}
    except (ValueError, TypeError):
        figures = {}
    return figures or sys.exit(f"{found[0].name} must hold numbers, and holds: {text[:200]!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verifier", type=Path)
    parser.add_argument("--workdir", required=True)
    parser.add_argument("--paths", nargs="*", default=[], help="the container's paths that lie here")
    parser.add_argument("--env", type=json.loads, default={}, help="the task's variables, as JSON")
    options = parser.parse_args()
    target, traces = (os.environ.pop(name, None) for name in ("EVO_RESULT_PATH", "EVO_TRACES_DIR"))
    paths = [*options.paths, "/tests", "/logs"]
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        lay_out(paths, root)
        (workdir := root / options.workdir[1:]).mkdir(parents=True, exist_ok=True)
        script = root / options.verifier.resolve().relative_to(HERE)
        with (root / ".output").open("w+", errors="replace") as log:
            variables = environment(options.env, paths, root)
            subprocess.call(["bash", str(script)], cwd=workdir, env=variables, stdout=log, stderr=log)
            log.seek(0)
            output = log.read().replace(str(root), "")
        print(output, file=sys.stderr)
        rewards = rewards_in(root / "logs" / "verifier")
    score = rewards.get("reward", rewards.get("score", sum(rewards.values()) / len(rewards)))
    if not score and (missing := NEVER_RAN.search(output)):
        sys.exit(f"The reward is zero, and the verifier lacks a program or a plug-in: {missing[0]}")
    if traces:
        trace = {"task_id": "verifier", "score": score, "summary": output[-1500:]}
        Path(traces, "task_verifier.json").write_text(json.dumps(trace))
    report = json.dumps({"score": score, "metrics": rewards if len(rewards) > 1 else {}})
    if target:
        Path(target).write_text(report)
    print(report)


if __name__ == "__main__":
    main()
