"""A user's repository, and `pevo` as they would type it. `$OUT` is a folder beside it, for scripts' notes."""

import contextlib
import functools
import json
import os
import shlex
import subprocess
import sys
import textwrap
from dataclasses import dataclass

import psutil

from prefect_evo import cli
from prefect_evo.hooks.dispatch import LAUNCHER

cli.build_parser = functools.cache(cli.build_parser)  # Building it takes longer than most commands.

FILES = {
    "solution.py": "COST = 100\n\n\ndef double(n):\n    return 2 * n\n",
    "bench.py": """\
        import os
        import solution

        with open(os.environ["OUT"] + "/runs", "a") as runs:
            print(os.environ["EVO_EXPERIMENT_ID"], file=runs)
        print(solution.COST)
    """,
    "tests/test_solution.py": """\
        import unittest
        import solution


        class Double(unittest.TestCase):
            def test_double(self):
                self.assertEqual(solution.double(2), 4, "DOUBLING-IS-BROKEN")
    """,
    ".gitignore": "/data\n/local*\n",
}
GATE = "python -m unittest discover -s tests"
BREAK = "sed -i 's/2 \\* n/3 * n/' solution.py"


def cost(value):
    """A shell command that gives the solution this score."""
    return f'sed -i "s/^COST = .*/COST = {value}/" solution.py'


def append(code, path="solution.py"):
    return f"printf '%s\\n' {shlex.quote(textwrap.dedent(code))} >> {path}"


def git(*args, cwd):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "protocol.file.allow=always"]
    return subprocess.run(
        ["git", *identity, *args], cwd=cwd, check=True, capture_output=True, text=True
    ).stdout


def shell(command, folder):
    subprocess.run(["sh", "-ec", command], cwd=folder, check=True)


@dataclass
class Result:
    code: int
    out: str
    err: str


class Project:
    def __init__(self, outside, capture):
        self.outside = outside
        self.root = outside / "my repo"
        self.root.mkdir()
        self._capture = capture
        self._children = []
        self.git("init", "-q", "-b", "main")
        self.commit(FILES)

    def git(self, *args):
        return git(*args, cwd=self.root)

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(textwrap.dedent(text))

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "Work")

    def run(self, *args):
        self._capture.readouterr()
        code = cli.main([str(arg) for arg in args])
        return Result(code, *self._capture.readouterr())

    def ok(self, *args):
        result = self.run(*args)
        assert result.code == 0, result.err
        return result

    def refused(self, *args):
        """The message of a command that must fail cleanly."""
        result = self.run(*args)
        assert result.code == 1, result.out + result.err
        assert "\nFix: " in result.err
        return result.err

    def json(self, *args):
        return json.loads(self.ok(*args, "--json").out)

    def init(self, *flags, benchmark="python bench.py", goal="min", gate=GATE):
        self.ok("init", "--benchmark", benchmark, "--goal", goal, *(["--gate", gate] if gate else []), *flags)

    def agent(self, *edits, otherwise="true"):
        """A command agent that makes these edits, one for each new experiment, and saves its briefs."""
        first = len(self.json("status")["experiments"]) + 1
        cases = "".join(f"exp-{number:04d})\n{edit}\n;;\n" for number, edit in enumerate(edits, first))
        script = self.outside / "agent"
        script.write_text(
            'cat > "$OUT/brief-$PEVO_EXPERIMENT-$PEVO_ATTEMPT"\n'
            'echo "$PEVO_EXPERIMENT" >> "$OUT/calls"\n'
            'echo "idea of $PEVO_EXPERIMENT"\n'
            f'N=$(expr "${{PEVO_EXPERIMENT#exp-}}" + 0)\n'
            f"case $PEVO_EXPERIMENT in\n{cases}*)\n{otherwise}\n;;\nesac\n"
        )
        return f"command:sh {shlex.quote(str(script))}"

    def optimize(self, *edits, flags=()):
        """Run these edits in turn, with no change in a repair, and return their experiments."""
        agent = self.agent(*(f'[ "$PEVO_ATTEMPT" = 1 ] || exit 0\n{edit}' for edit in edits))
        in_turn = ["--parallel", 1] if len(edits) > 1 else []  # A single edit has no order to keep.
        summary = self.json("optimize", "--agent", agent, "--experiments", len(edits), *in_turn, *flags)
        return summary["experiments"][-len(edits) :]

    def new(self, edit, *flags):
        """Open an experiment by hand, and make an edit in its workspace."""
        opened = self.json("new", *flags)
        shell(edit, opened["workspace"])
        return opened

    def verdict(self, *args):
        result = self.run("run", *args, "--json")
        verdict = json.loads(result.out)
        assert result.code == (0 if verdict["status"] == "kept" else 3), result.err
        return verdict

    def hook(self, event, session="one", cwd=None, env=None, **fields):
        """Run the hook as a host does, and return what it tells the model."""
        said = {"hook_event_name": event, "session_id": session, "cwd": str(cwd or self.root), **fields}
        done = subprocess.run(
            [sys.executable, "-I", "-S", LAUNCHER, "claude-code"],
            input=json.dumps(said),
            env={**os.environ, "PEVO_HOOK_DEBUG": "1", **(env or {})},
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stderr) == (0, "")
        answer = json.loads(done.stdout or "{}")
        return answer.get("reason") or answer.get("hookSpecificOutput", {}).get("additionalContext", "")

    def brief(self, number, attempt=1):
        return (self.outside / f"brief-exp-{number:04d}-{attempt}").read_text()

    def lines(self, name):
        path = self.outside / name
        return path.read_text().splitlines() if path.exists() else []

    def stored_bytes(self):
        return b"".join(path.read_bytes() for path in (self.root / ".git/pevo").rglob("*") if path.is_file())

    def spawn(self, *args, **options):
        """`pevo` as a process of its own, writing to `$OUT/output`."""
        with (self.outside / "output").open("w") as output:
            command = [sys.executable, "-m", "prefect_evo", *map(str, args)]
            process = subprocess.Popen(
                command, stdout=output, stderr=output, start_new_session=True, **options
            )
        self._children.append(process)
        return process

    def apart(self, *args):
        """`pevo` as a process that must succeed. Prefect cannot run in the thread that drives a browser."""
        assert self.spawn(*args).wait() == 0, (self.outside / "output").read_text()

    def survivors(self):
        """Live processes that were started on this project's behalf."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, SystemError):
                if process.environ().get("OUT") == str(self.outside) and process.status() != "zombie":
                    process.argv = process.cmdline()
                    found.append(process)
        return found

    def end_children(self):
        for process in self._children:
            process.kill()
            process.wait()
        for process in self.survivors():  # Such as an event sender that waits for its server.
            with contextlib.suppress(psutil.Error):
                process.kill()
