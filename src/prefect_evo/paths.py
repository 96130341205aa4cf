"""Paths in a repository: patterns that match them, and the files that a shell command names."""

import contextlib
import os
import posixpath
import re
import shlex
from collections.abc import Callable, Container, Iterable, Iterator
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Match as .gitignore does, except that a plain path means that file or folder from the root."""
    patterns = list(patterns)
    literal = set(patterns)
    spec = GitIgnoreSpec.from_lines(pattern for pattern in patterns if re.search(r"[*?\[]", pattern))
    return lambda path: "." in literal or within(path, literal) or spec.match_file(path)


def gitignore_matcher(lines: str) -> Callable[[str], bool]:
    """Match built-in patterns in any letter case, since some file systems ignore it."""
    spec = GitIgnoreSpec.from_lines(lines.lower().split())
    return lambda path: spec.match_file(path.lower())


def within(path: str, roots: set[str]) -> bool:
    """Whether a path is one of `roots` or lies under one."""
    path = path.rstrip("/")
    while path and path not in roots:
        path = path.rpartition("/")[0]
    return bool(path)


def folders_above(path: str) -> Iterator[str]:
    """The nearest comes first, and the root is left out."""
    while path := path.rpartition("/")[0]:
        yield path


def folder_of(path: str) -> str:
    return str(PurePosixPath(path).parent)


_SCRIPTS = {".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".r", ".jl", ".lua"}
COMPILED = (
    *(".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".cu", ".pyx", ".pxd", ".f90", ".rs", ".go", ".zig"),
    *(".swift", ".java", ".kt", ".scala", ".cs", ".hs", ".ml", ".ex", ".ts", ".tsx", ".mts", ".cts"),
)
HEADERS = (".h", ".hh", ".hpp", ".d.ts")
"""These may only declare what other files define."""
INTERPRETED = (
    *(".py", ".js", ".mjs", ".cjs", ".jsx", ".rb", ".php"),
    *(".pl", ".lua", ".sh", ".r", ".jl", ".sql"),
)
READ_BY = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "cargo": ("Cargo.toml",),
    "mvn": ("pom.xml",),
    "gradle": ("build.gradle", "build.gradle.kts"),
    "./gradlew": ("build.gradle", "build.gradle.kts"),
    "rake": ("Rakefile",),
}
_ENTERS = re.compile(
    r"""(?:(?:\bcd|\s-C)\s+|\s--(?:directory|prefix|cwd)[=\s]+)("[^"]+"|'[^']+'|[^\s;&|()"']+)"""
)


def words(command: str) -> list[str]:
    """Both readings of a command: as the shell quotes it, and cut up inside quotes and options."""
    command = command.replace("{worktree}", ".")
    found = re.findall(r"""[^\s;&|()<>'"`=,:]+""", command)
    with contextlib.suppress(ValueError):
        found += shlex.split(command)
    return found


def modules(command: str) -> list[str]:
    """What it runs with `python -m`."""
    return re.findall(r"(?:^|\s)-m\s*([A-Za-z_][\w.]*)", command)


def folders_entered(command: str) -> list[str]:
    """Those in which it runs a part of itself."""
    found = _ENTERS.findall(command.replace("{worktree}", "."))
    return [posixpath.normpath(folder.strip("'\"")) for folder in found]


def named_files(command: str, files: Container[str]) -> set[str]:
    folders = [".", *folders_entered(command)]
    paths = {
        posixpath.normpath(posixpath.join(one, name)) for one in folders for name in _candidates(command)
    }
    return {path for path in paths if path in files}


def named_by_any(commands: Iterable[str], files: Container[str]) -> set[str]:
    return {path for command in commands for path in named_files(command, files)}


def is_script(path: str) -> bool:
    return posixpath.splitext(path)[1].lower() in _SCRIPTS


def is_source(path: str) -> bool:
    return path.lower().endswith(COMPILED + INTERPRETED)


LARGEST_DATA_FILE = 10_000_000
_DATA = (".json", ".jsonl", ".csv", ".tsv", ".txt", ".dat", ".npy", ".npz", ".bin", ".sol")
_NOT_DATA = ("requirements", "constraints", "cmakelists", "tsconfig", "jsconfig", ".")


def is_data(path: str) -> bool:
    """Whether a file is of a kind in which an object, such as a packing, is stored."""
    name = posixpath.basename(path).lower()
    return name.endswith(_DATA) and not name.startswith(_NOT_DATA)


is_test = gitignore_matcher("""
    tests/ test/ __tests__/ __snapshots__/ spec/ testdata/ test_*.* *_test.* *_tests.* *.test.* *.spec.*
    *_spec.rb tests.py test.py test.sh test.js
""")
is_peripheral = gitignore_matcher("""
    example/ examples/ sample/ samples/ demo/ demos/ doc/ docs/ website/ scripts/ tools/ support/ contrib/
    fuzz/ fuzzing/ fuzzers/ vendor/ third_party/ third-party/ _tools/ .*/ *.config.* *.d.ts
""")
"""Whether a file lies where projects keep what is not their library."""


def user_path(path: str | Path) -> Path:
    """A path as a user typed it. `~name` of an unknown user stays as it is, as in a shell."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises for it.


def outside_scripts(command: str, root: Path) -> list[Path]:
    """The scripts that it names outside the repository."""
    paths = {Path(word).expanduser() for word in words(command) if word.startswith(("/", "~/"))}
    scripts = (path for path in paths if is_script(path.name) and not path.is_relative_to(root))
    return sorted(path for path in scripts if path.is_file())


def _candidates(command: str) -> Iterator[str]:
    for word in words(command):
        yield re.sub(r"^\$\{?(PWD|P?EVO_WORKTREE)\}?/", "", word)
        yield from READ_BY.get(word, ())
    for target in re.findall(r"\bcargo\b[^;&|]*\s--bench[=\s]+([\w-]+)", command):
        yield from (f"benches/{target}.rs", f"benches/{target}/main.rs")
    for module in modules(command):
        for root in ("", "src/"):
            stem = root + module.replace(".", "/")
            yield from (f"{stem}.py", f"{stem}/__main__.py")
