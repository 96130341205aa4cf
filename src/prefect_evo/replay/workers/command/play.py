"""Makes calls of the project's programs, each in a folder of its own: python3 -I -S play.py JOB ANSWER"""

from __future__ import annotations

import hashlib
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from . import common
else:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from command import common

ROOT = Path(os.environ.get("PEVO_WORKTREE", ".")).resolve()
LONGEST_TEXT = 20_000
# Not RLIMIT_AS, since Node, Java and Go reserve far more than they use.
LIMITS = {resource.RLIMIT_DATA: 4 << 30, resource.RLIMIT_FSIZE: 256 << 20, resource.RLIMIT_CORE: 0}
DEVICES = ("/dev/null", "/dev/stdin", "/dev/stdout")
UNTOUCHED = 1_000_000_000  # The time that inputs are given, so that any write to one shows.


class Stopped(Exception):
    pass


class Problem(Exception):
    pass


class Call(NamedTuple):
    outcome: dict[str, Any] | None
    cpu: float
    wall: float


class Player:
    def __init__(self, files: list[str], scratch: Path) -> None:
        self.scratch = self.folder = scratch
        self.modules = common.python_modules(ROOT, files)
        self.data = mentioned_files(files)
        self.launchers: dict[str, list[str]] = {}
        self.variables = common.environment()
        self.variables.update(TMPDIR=str(scratch), PYTHONDONTWRITEBYTECODE="1")

    def run(self, job: dict[str, Any]) -> list[list[dict[str, Any]]]:
        for batch in job["batches"]:
            for program in batch["programs"]:
                self.prepare(program)
        deadline = time.monotonic() + job["seconds"]
        answers: list[list[dict[str, Any]]] = []
        for batch in job["batches"]:
            self.variables["PYTHONHASHSEED"] = str(batch.get("seed", 0) % 2**32)
            answers.append([])
            for program in batch["programs"]:
                if time.monotonic() < deadline:
                    answers[-1].append(self.outcome(program, job["limit"]))
        return answers

    def outcome(self, program: list[dict[str, Any]], limit: float) -> dict[str, Any]:
        deadline = time.monotonic() + limit
        try:
            calls = [self.repeat(step, deadline) for step in program]
        except Stopped as reason:
            return {"stopped": str(reason)}
        steps, seconds = [call.outcome for call in calls], sum(call.wall for call in calls)
        return {"steps": steps, "state": {}, "arguments": {}, "shared": [], "marks": [], "seconds": seconds}

    def measure(self, workload: dict[str, Any]) -> dict[str, Any]:
        self.prepare(workload.get("prepare", []) + workload["steps"])
        calls: list[Call] = []
        try:
            deadline = time.monotonic() + workload["limit"]
            for step in workload.get("prepare", []):
                self.repeat(step, deadline)
            deadline = time.monotonic() + workload["limit"]
            for step in workload["steps"]:
                calls.append(self.repeat(step, deadline))
        except Stopped as reason:
            if str(reason) != "time" or not calls:
                return {"stopped": str(reason)}
        return {
            "done": len(calls),
            "errors": [at for at, call in enumerate(calls) if not call.outcome or "raised" in call.outcome],
            "cpu": sum(call.cpu for call in calls),
            "wall": sum(call.wall for call in calls),
            **dict.fromkeys(("use_cpu", "use_wall", "grown", "threads"), 0),
        }

    def prepare(self, steps: list[dict[str, Any]]) -> None:
        """Find or build the programs, before any limit applies."""
        for step in steps:
            key = json.dumps(step["on"])
            if key not in self.launchers:
                self.launchers[key] = self.launcher(step["on"])

    def launcher(self, on: list[str]) -> list[str]:
        words = [word.replace(common.WORKTREE, str(ROOT)) for word in on]
        if "/" in words[0]:
            words[0] = str(ROOT / words[0])
        if shutil.which(words[0]) is None:
            raise Problem(f"There is no program {on[0]}.")
        if words[:2] == ["cargo", "run"]:  # With echo as its runner, cargo builds it and prints its path.
            runner = 'target."cfg(all())".runner="echo"'
            return [str(ROOT / build([*words[:2], "--config", runner, *words[2:]], ROOT))]
        for at in range(1, len(words)):
            if words[at - 1] == "-m" and words[at] in self.modules:
                paths = [str(self.modules[words[at]]), self.variables.get("PYTHONPATH", "")]
                self.variables["PYTHONPATH"] = ":".join(filter(None, paths))
            elif words[at] != "run" and (ROOT / words[at]).exists():
                words[at] = str(ROOT / words[at])
        if words[:2] == ["go", "run"]:
            program, source = str(self.scratch / f"go{len(self.launchers)}"), Path(words[-1])
            build(["go", "build", "-o", program, *words[2:]], source if source.is_dir() else source.parent)
            return [program]
        return words

    def repeat(self, step: dict[str, Any], deadline: float) -> Call:
        calls = [self.call(step, deadline) for _ in range(max(1, step.get("times", 1)))]
        return Call(calls[-1].outcome, sum(call.cpu for call in calls), sum(call.wall for call in calls))

    def call(self, step: dict[str, Any], deadline: float) -> Call:
        # The folder's path is not reused, in case a program leaves something that cannot be removed.
        self.folder = Path(tempfile.mkdtemp(dir=self.scratch))
        self.variables["PWD"] = str(self.folder)
        try:
            try:
                words = self.launchers[json.dumps(step["on"])] + self.arguments(step["args"])
                stdin = step.get("options", {}).get("stdin")
                (self.scratch / "stdin").write_bytes(content(stdin) if stdin else b"")
                code, cpu, wall = self.execute(words, deadline)
            except (OSError, ValueError, TypeError, KeyError):  # Such as a NUL in a word, or one too long.
                return Call(None, 0, 0)
            seen = {"stdout": self.text(self.scratch / "stdout")}
            for path in sorted(self.folder.rglob("*")):
                if path.is_file() and not path.is_symlink() and path.stat().st_mtime != UNTOUCHED:
                    seen[f"cat {path.relative_to(self.folder)}"] = self.text(path)
            outcome: dict[str, Any] = {"seen": seen}
            if code:
                outcome["raised"] = [f"exit {code}" if code > 0 else f"signal {-code}"]
                outcome["message"] = self.text(self.scratch / "stderr")
            return Call(outcome, cpu, wall)
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)

    def arguments(self, values: list[Any]) -> list[str]:
        words = []
        inputs: dict[str, bytes] = {}
        for at, value in enumerate(values):
            if isinstance(value, str):
                word = value
            else:
                name, data = Path(value["name"]).name, content(value)
                if inputs.get(name, data) != data or name.startswith("-"):
                    name = f"input{at}/{name}"
                inputs[name] = data
                word = value.get("prefix", "") + name
            if self.leads_outside(word):
                raise Stopped("denied")
            words.append(word.replace(common.WORKTREE, str(ROOT)))
        kept = {name: data for name, data in self.data.items() if Path(name).parts[0] not in inputs}
        for name, data in {**kept, **inputs}.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            os.utime(path, (UNTOUCHED, UNTOUCHED))
        return words

    def leads_outside(self, word: str) -> bool:
        if re.search(r"\w://", word):
            return True
        for piece in [word, *re.split(r"""[\s=,:;@'"<>|(\[]""", word)]:
            piece = re.sub(r"^-+[A-Za-z]*", "", piece).replace(common.WORKTREE, str(ROOT))
            if piece.startswith("~/"):
                return True
            path = Path(os.path.realpath(self.folder / piece))
            if piece not in DEVICES and not {self.folder, ROOT} & {path, *path.parents}:
                return True
        return False

    def execute(self, words: list[str], deadline: float) -> tuple[int, float, float]:
        if time.monotonic() >= deadline:
            raise Stopped("time")
        stdin, stdout, stderr = (self.scratch / name for name in ("stdin", "stdout", "stderr"))
        cpu, started = children_cpu(), time.monotonic()
        with stdin.open("rb") as source, stdout.open("wb") as out, stderr.open("wb") as errors:
            child = subprocess.Popen(
                words,
                cwd=self.folder,
                env=self.variables,
                stdin=source,
                stdout=out,
                stderr=errors,
                start_new_session=True,
                preexec_fn=set_limits,
            )
        timer = threading.Timer(deadline - time.monotonic(), kill_group, [child.pid])
        try:
            timer.start()
            code, ended = child.wait(), time.monotonic()
        finally:
            timer.cancel()
            kill_group(child.pid)
        timer.join()
        if ended >= deadline:
            raise Stopped("time")
        return code, children_cpu() - cpu, ended - started

    def text(self, path: Path) -> str:
        try:
            text = path.read_bytes().decode("latin-1")
        except OSError:
            return "(unreadable)"
        for folder, name in ((self.folder, "."), (self.scratch, "."), (ROOT, common.WORKTREE)):
            text = text.replace(common.latin(folder), name)
        if len(text) <= LONGEST_TEXT:
            return text
        return f"{text[:LONGEST_TEXT]}... (sha256 {hashlib.sha256(text.encode('latin-1')).hexdigest()})"


def mentioned_files(files: list[str]) -> dict[str, bytes]:
    """Small tracked files that the sources name. Steps get copies, since a link could be written through."""
    names = set()
    for file in files:
        with suppress(OSError):
            names.update(re.findall(rb"""[/"']([\w.-]+)["']""", (ROOT / file).read_bytes()))
    data: dict[str, bytes] = {}
    room, sources = common.LARGEST_INPUT, set(files)
    with suppress(OSError):
        listing = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True).stdout
        for entry in listing.split(b"\0"):
            name = os.fsdecode(entry)
            if entry.rpartition(b"/")[2] not in names or name in sources or not (ROOT / name).is_file():
                continue
            if (ROOT / name).stat().st_size <= room and len(data) < 20:
                data[name] = (ROOT / name).read_bytes()
                room -= len(data[name])
    return data


def build(words: list[str], folder: Path) -> str:
    done = subprocess.run(words, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise Problem(done.stderr.decode(errors="replace").replace(str(ROOT), common.WORKTREE)[-2000:])
    return os.fsdecode(done.stdout).strip()


def content(value: dict[str, str]) -> bytes:
    return value["v"].replace(common.WORKTREE, common.latin(ROOT)).encode("latin-1")


def set_limits() -> None:
    for kind, most in LIMITS.items():
        with suppress(ValueError, OSError):  # It is lower already, or macOS does not have it.
            resource.setrlimit(kind, (most, most))


def kill_group(leader: int) -> None:
    with suppress(OSError):
        os.killpg(leader, signal.SIGKILL)


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def answer(job: dict[str, Any]) -> dict[str, Any]:
    if job["task"] == "survey":
        return {"sources": {}, "api": {}}
    with tempfile.TemporaryDirectory(prefix="pevo-play-") as scratch:
        player = Player(job.get("files", []), Path(scratch).resolve())
        try:
            if job["task"] == "run":
                return {"batches": player.run(job)}
            workloads = [player.measure(workload) for workload in job["workloads"]]
        except Problem as problem:
            return {"problem": str(problem)}
    return {"load": {"cpu": 0, "wall": 0, "bytes": 0}, "workloads": workloads}


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda received, _: sys.exit(128 + received))  # So that the step ends too.
    Path(sys.argv[2]).write_text(json.dumps(answer(json.loads(Path(sys.argv[1]).read_bytes()))))
