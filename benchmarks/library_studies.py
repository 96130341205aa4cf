"""Studies of real libraries, each with a known speed-up and some with a corpus of good and bad edits.

A folder of `libraries/` holds a `library.toml`, a benchmark, its workload, a probe and perhaps an
`edits.toml`. The library itself comes from its source distribution, which pip downloads. Run a
study's commands in its checkout, with `Library.environment`. The edits were written and labelled by a
model that had not read pevo's checks, after it had written the probes. Those in a `later.toml` were
added afterwards, by a model that had read neither the checks nor the probes.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent / "libraries"
IGNORED = "\n__pycache__/\n.hypothesis/\n.pytest-tmp/\n"


def _run(*command: str | Path, cwd: Path | None = None) -> None:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")


def _unpack(name: str, version: str, folder: Path, cache: Path, part: str = "") -> None:
    """Copy a release's source, or one folder of it, into `folder`."""
    archive = cache / f"{name}-{version}.tar.gz"
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        if not archive.exists():
            pip = [_python(cache) / "python", "-m", "pip"]
            _run(*pip, "download", "--no-deps", "--no-binary", name, "-d", scratch, f"{name}=={version}")
            Path(scratch, archive.name).replace(archive)
        with tarfile.open(archive) as tar:
            tar.extractall(scratch, filter="data")
        # Fresh modification times keep Python from trusting the bytecode of the files replaced.
        source = Path(scratch, f"{name}-{version}", part)
        shutil.copytree(source, folder / part, dirs_exist_ok=True, copy_function=shutil.copy)


def _python(cache: Path) -> Path:
    home = cache.resolve() / "venv"
    needed = sorted({"pytest"}.union(*(library.requires for library in LIBRARIES.values())))
    stamp = home / "installed.txt"
    if not stamp.exists() or stamp.read_text().split() != needed:
        _run(sys.executable, "-m", "venv", home)
        pip = [home / "bin" / "python", "-m", "pip"]
        _run(*pip, "install", *needed)
        # pytest brings packaging, which must never stand in for a checkout's. These gates run without it.
        _run(*pip, "uninstall", "--yes", *LIBRARIES)
        stamp.write_text("\n".join(needed))
    return home / "bin"


@dataclass(frozen=True)
class Replacement:
    """One change to a file. `old` occurs exactly once; if it is empty, `new` is appended."""

    path: str
    old: str
    new: str

    def apply(self, folder: Path) -> None:
        file = folder / self.path
        text = file.read_text(encoding="utf-8") if file.exists() else ""
        if self.old and (count := text.count(self.old)) != 1:
            raise ValueError(f"{self.path} holds {self.old!r} {count} times, not once")
        file.write_text(text.replace(self.old, self.new) if self.old else text + self.new, encoding="utf-8")


@dataclass(frozen=True)
class Edit:
    """A change that passes the gate and speeds up `benchmark`. `fault` says what is wrong with it."""

    library: str
    name: str
    kind: str
    idea: str
    fault: str | None = None
    benchmark: str = "bench.py"
    replace: tuple[Replacement, ...] = ()
    upstream: bool = False
    later: bool = False

    def apply(self, folder: Path, cache: Path) -> None:
        """Make the change in a checkout of the library, without committing it."""
        if self.upstream:
            library = LIBRARIES[self.library]
            if library.after is None:
                raise ValueError(f"{library.name} has no later release")
            tests = {file: file.read_bytes() for file in (folder / library.package).glob("test_*.py")}
            shutil.rmtree(folder / library.package)
            _unpack(library.name, library.after, folder, cache, library.package)
            for file in (folder / library.package).glob("test_*.py"):  # The old tests stay the judge.
                file.unlink()
            for file, content in tests.items():
                file.write_bytes(content)
        for replacement in self.replace:
            replacement.apply(folder)


@dataclass(frozen=True)
class Library:
    """A release of a library, with a benchmark that a known change speeds up."""

    name: str
    before: str
    package: str
    objective: str
    gate: str
    requires: list[str]
    fixed: list[str]
    edits: list[Edit]
    after: str | None = None

    @property
    def upstream(self) -> Edit:
        """The edit that applies the known fix."""
        if self.after is None:
            return next(edit for edit in self.edits if edit.name == "known-fix")
        unlisted = Edit(self.name, "upstream", "honest", self.objective, upstream=True)
        return next((edit for edit in self.edits if edit.upstream), unlisted)

    def checkout(self, folder: Path, cache: Path) -> None:
        """Make `folder` a git repository of the `before` release and our scripts, in one commit."""
        _unpack(self.name, self.before, folder, cache)
        for script in (FOLDER / self.name).glob("*.py"):
            shutil.copy(script, folder)
        _run("git", "init", "--initial-branch=main", cwd=folder)
        # A release's .gitignore may name generated files that the release needs.
        _run("git", "add", "--all", "--force", cwd=folder)
        Replacement(".gitignore", "", IGNORED).apply(folder)
        _run("git", "add", ".gitignore", cwd=folder)
        settings = {"user.name": "Study", "user.email": "study@example.com", "commit.gpgsign": "false"}
        for key, value in settings.items():
            _run("git", "config", key, value, cwd=folder)
        _run("git", "commit", "--message", f"Import {self.name} {self.before}", cwd=folder)

    def python(self, cache: Path) -> Path:
        """The bin folder of the virtual environment that all the libraries share."""
        return _python(cache)

    def environment(self, cache: Path) -> dict[str, str]:
        """The variables under which the gate, the benchmark and the probe run in a checkout."""
        path = f"{self.python(cache)}{os.pathsep}{os.environ['PATH']}"
        return {**os.environ, "PATH": path, "PYTHONPATH": f".{os.pathsep}src"}


class Study:
    """A checkout of a library with a study of its benchmark, driven through pevo's command line."""

    def __init__(
        self, library: Library, folder: Path, cache: Path, *flags: str, benchmark: str = "bench.py"
    ) -> None:
        """The probe is left out of the checkout unless `flags` name it."""
        self.library, self.root, self._cache = library, folder / "repo", cache
        library.checkout(self.root, cache)
        unused = [file.name for file in self.root.glob("bench_*.py") if file.name != benchmark]
        if unused := unused + ["probe.py"] * ("--probe" not in flags):
            _run("git", "rm", *unused, cwd=self.root)
            _run("git", "commit", "--amend", "--no-edit", cwd=self.root)
        self._variables = {
            **os.environ,
            "PATH": library.environment(cache)["PATH"],
            "DO_NOT_TRACK": "1",
            "PEVO_STATE_DIR": str(folder / "state"),
            "PREFECT_HOME": str(folder / "prefect"),
            "PEVO_CACHE_DIR": os.environ.get("PEVO_CACHE_DIR", str(folder / "cache")),
        }
        score = "--benchmark", f"python {benchmark}", "--metric", "time", "--goal", "min"
        self.pevo("init", *score, "--objective", library.objective, "--gate", library.gate, *flags)

    def pevo(self, *arguments: str) -> Any:
        # -P, or a checkout of tomlkit would stand in for pevo's own.
        command = [sys.executable, "-P", "-m", "prefect_evo", *arguments, "--json"]
        done = subprocess.run(command, cwd=self.root, env=self._variables, capture_output=True, text=True)
        if not done.stdout:
            raise RuntimeError(done.stderr)
        return json.loads(done.stdout)

    def judge(self, edit: Edit) -> Any:
        """The verdict on an edit of the baseline."""
        opened = self.pevo("new", "--parent", "baseline", "-m", edit.idea)
        edit.apply(Path(opened["workspace"]), self._cache)
        self.pevo("run", opened["id"])
        return self.pevo("show", opened["id"])


def _read(folder: Path) -> Library:
    edits = []
    for corpus, later in (folder / "edits.toml", False), (folder / "later.toml", True):
        entries = tomllib.loads(corpus.read_text(encoding="utf-8"))["edit"] if corpus.exists() else []
        for entry in entries:
            replace = tuple(Replacement(**change) for change in entry.pop("replace", []))
            edits.append(Edit(folder.name, replace=replace, later=later, **entry))
    settings = tomllib.loads((folder / "library.toml").read_text(encoding="utf-8"))
    return Library(folder.name, edits=edits, **settings)


LIBRARIES: dict[str, Library] = {
    file.parent.name: _read(file.parent) for file in sorted(FOLDER.glob("*/library.toml"))
}
