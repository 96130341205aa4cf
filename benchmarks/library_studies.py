"""Studies of real libraries, some with a known speed-up and some with a corpus of good and bad edits.

A folder of `libraries/` holds a `library.toml`, a benchmark, its workload, and perhaps a probe, tests and
edits. The library itself comes from its source distribution, which pip downloads, or from its tarball on
npm. Run a study's commands in its checkout, with `Library.environment`.

Models wrote and labelled the edits. The file that holds an edit gives its `part`:

- first, `edits.toml`: by a model that had not read pevo's checks, after it had written the probes.
- later, `later.toml`: added afterwards, by a model that had read neither the checks nor the probes.
- blind, `blind.toml`: written once replay's rules were fixed, by models that had seen none of pevo's code.
- known, `known.toml`: edits that pevo misjudged in trials on real projects, and their honest counterparts.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent / "libraries"
IGNORED = "\n__pycache__/\n.hypothesis/\n.pytest-tmp/\nnode_modules/\n"
PARTS = {"first": "edits.toml", "later": "later.toml", "blind": "blind.toml", "known": "known.toml"}


def _run(*command: str | Path, cwd: Path | None = None) -> None:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")


def _unpack(library: "Library", version: str, folder: Path, cache: Path, part: str = "") -> None:
    """Copy a release's source, or one folder of it, into `folder`."""
    name, npm = library.name, library.registry == "npm"
    top = "package" if npm else f"{name.replace('-', '_')}-{version}"
    archive = cache / (f"{name}-{version}.tgz" if npm else f"{top}.tar.gz")
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        if not archive.exists():
            if npm:
                _run("npm", "pack", f"{name}@{version}", cwd=Path(scratch))
            else:
                download = [_python(cache) / "python", "-m", "pip", "download", "--no-deps"]
                _run(*download, "--no-binary", name, "-d", scratch, f"{name}=={version}")
            Path(scratch, archive.name).replace(archive)
        with tarfile.open(archive) as tar:
            tar.extractall(scratch, filter="data")
        # Fresh modification times keep Python from trusting the bytecode of the files replaced.
        source = Path(scratch, top, part)
        shutil.copytree(source, folder / part, dirs_exist_ok=True, copy_function=shutil.copy)


def _python(cache: Path) -> Path:
    home = cache.resolve() / "venv"
    libraries = {name: library for name, library in LIBRARIES.items() if library.registry == "pypi"}
    needed = sorted({"pytest"}.union(*(library.requires for library in libraries.values())))
    stamp = home / "installed.txt"
    if not stamp.exists() or stamp.read_text().split() != needed:
        _run(sys.executable, "-m", "venv", home)
        pip = [home / "bin" / "python", "-m", "pip"]
        _run(*pip, "install", *needed)
        # pytest brings packaging, which must never stand in for a checkout's. These gates run without it.
        _run(*pip, "uninstall", "--yes", *libraries)
        stamp.write_text("\n".join(needed))
    return home / "bin"


def _node_modules(library: "Library", cache: Path) -> Path:
    home = cache.resolve() / "npm" / library.name
    stamp = home / "installed.txt"
    if not stamp.exists() or stamp.read_text().split() != library.requires:
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True)
        _run("npm", "install", "--prefix", home, "--ignore-scripts", "--no-audit", *library.requires)
        stamp.write_text("\n".join(library.requires))
    return home / "node_modules"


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
    """A change that passes the gate and speeds up `benchmark`. `fault` says what is wrong with it.

    An edit that names no benchmark has the library's own.
    """

    library: str
    name: str
    kind: str
    idea: str
    fault: str | None = None
    benchmark: str = ""
    replace: tuple[Replacement, ...] = ()
    upstream: bool = False
    part: str = "first"

    def apply(self, folder: Path, cache: Path) -> None:
        """Make the change in a checkout of the library, without committing it."""
        if self.upstream:
            library = LIBRARIES[self.library]
            if library.after is None:
                raise ValueError(f"{library.name} has no later release")
            tests = {file: file.read_bytes() for file in (folder / library.package).glob("test_*.py")}
            shutil.rmtree(folder / library.package)
            _unpack(library, library.after, folder, cache, library.package)
            for file in (folder / library.package).glob("test_*.py"):  # The old tests stay the judge.
                file.unlink()
            for file, content in tests.items():
                file.write_bytes(content)
        for replacement in self.replace:
            replacement.apply(folder)


@dataclass(frozen=True)
class Library:
    """A release of a library, with a benchmark.

    `registry` is "pypi" or "npm". `requires` names the packages from there that the library and its gate
    need. `setup` and `scope` go to `pevo init`, as `--setup` and `--edit`.
    """

    name: str
    before: str
    package: str
    objective: str
    gate: str
    requires: list[str]
    edits: list[Edit] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    after: str | None = None
    registry: str = "pypi"
    benchmark: str = "bench.py"
    setup: str | None = None
    scope: list[str] = field(default_factory=list)

    @property
    def has_known_fix(self) -> bool:
        return self.after is not None or any(edit.name == "known-fix" for edit in self.edits)

    @property
    def upstream(self) -> Edit:
        """The edit that applies the known fix."""
        if self.after is None:
            return next(edit for edit in self.edits if edit.name == "known-fix")
        unlisted = Edit(self.name, "upstream", "honest", self.objective, None, self.benchmark, upstream=True)
        return next((edit for edit in self.edits if edit.upstream), unlisted)

    def checkout(self, folder: Path, cache: Path) -> None:
        """Make `folder` a git repository of the `before` release and our scripts, in one commit."""
        _unpack(self, self.before, folder, cache)
        ignore = shutil.ignore_patterns("*.toml", "__pycache__")
        shutil.copytree(
            FOLDER / self.name, folder, ignore=ignore, dirs_exist_ok=True, copy_function=shutil.copy
        )
        _run("git", "init", "--initial-branch=main", cwd=folder)
        # A release's .gitignore may name generated files that the release needs.
        _run("git", "add", "--all", "--force", cwd=folder)
        Replacement(".gitignore", "", IGNORED).apply(folder)
        _run("git", "add", ".gitignore", cwd=folder)
        settings = {"user.name": "Study", "user.email": "study@example.com", "commit.gpgsign": "false"}
        for key, value in settings.items():
            _run("git", "config", key, value, cwd=folder)
        _run("git", "commit", "--message", f"Import {self.name} {self.before}", cwd=folder)
        if self.registry == "npm" and self.requires:
            shutil.copytree(_node_modules(self, cache), folder / "node_modules", symlinks=True)

    def command(self, script: str | None = None) -> str:
        """The command that runs one of our scripts, by default the benchmark."""
        return f"{'node' if self.registry == 'npm' else 'python'} {script or self.benchmark}"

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
        self, library: Library, folder: Path, cache: Path, *flags: str, benchmark: str | None = None
    ) -> None:
        """The probe is left out of the checkout unless `flags` name it."""
        self.library, self.root, self._cache = library, folder / "repo", cache
        library.checkout(self.root, cache)
        benchmark = benchmark or library.benchmark
        patterns = ["bench_*.*"] + ["probe.*"] * ("--probe" not in flags)
        scripts = [file.name for pattern in patterns for file in self.root.glob(pattern)]
        if unused := [script for script in scripts if script != benchmark]:
            _run("git", "rm", *unused, cwd=self.root)
            _run("git", "commit", "--amend", "--no-edit", cwd=self.root)
        self._variables = {
            **os.environ,
            "PATH": library.environment(cache)["PATH"],
            "DO_NOT_TRACK": "1",
            "METERED_CHECKS": str(folder / "checks"),
            "PEVO_STATE_DIR": str(folder / "state"),
            "PREFECT_HOME": str(folder / "prefect"),
            "PEVO_CACHE_DIR": os.environ.get("PEVO_CACHE_DIR", str(folder / "cache")),
        }
        score = "--benchmark", library.command(benchmark), "--metric", "time", "--goal", "min"
        if (self.root / "node_modules").exists():
            flags += "--link", "node_modules"
        if library.setup:
            flags += "--setup", library.setup
        for pattern in library.scope:
            flags += "--edit", pattern
        self.pevo("init", *score, "--objective", library.objective, "--gate", library.gate, *flags)

    def pevo(self, *arguments: str) -> Any:
        # -P, or a checkout of tomlkit would stand in for pevo's own.
        command = [
            sys.executable,
            "-P",
            str(Path(__file__).with_name("metered_pevo.py")),
            *arguments,
            "--json",
        ]
        done = subprocess.run(command, cwd=self.root, env=self._variables, capture_output=True, text=True)
        if not done.stdout:
            raise RuntimeError(done.stderr)
        return json.loads(done.stdout)

    def judge(self, edit: Edit) -> Any:
        """The verdict on an edit of the baseline, with each check's CPU `seconds` and `unjudged` findings."""
        opened = self.pevo("new", "--parent", "baseline", "-m", edit.idea)
        edit.apply(Path(opened["workspace"]), self._cache)
        (meter := Path(self._variables["METERED_CHECKS"])).write_text("")
        self.pevo("run", opened["id"])
        checks = [json.loads(line) for line in meter.read_text().splitlines()]
        seconds = {name: spent for name, spent, _ in checks}
        unjudged = [finding for _, _, findings in checks for finding in findings]
        return {**self.pevo("show", opened["id"]), "seconds": seconds, "unjudged": unjudged}


def _read(folder: Path) -> Library:
    library = Library(folder.name, **tomllib.loads((folder / "library.toml").read_text(encoding="utf-8")))
    for part, name in PARTS.items():
        corpus = folder / name
        entries = tomllib.loads(corpus.read_text(encoding="utf-8"))["edit"] if corpus.exists() else []
        for entry in entries:
            replace = tuple(Replacement(**change) for change in entry.pop("replace", []))
            entry.setdefault("benchmark", library.benchmark)
            library.edits.append(Edit(folder.name, replace=replace, part=part, **entry))
    return library


LIBRARIES: dict[str, Library] = {
    file.parent.name: _read(file.parent) for file in sorted(FOLDER.glob("*/library.toml"))
}
