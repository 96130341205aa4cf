"""Finds the project's programs, and puts shell scripts in their way that start watch.py."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path
from shlex import quote

from .common import python_modules

ASIDE = ".pevo-real-"
COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++", "rustc")
INTERPRETERS = {
    "python": (".py",),
    "python3": (".py",),
    "node": (".js", ".mjs", ".cjs", ".ts"),
    "ruby": (".rb",),
    "perl": (".pl",),
    "php": (".php",),
    "lua": (".lua",),
    "Rscript": (".R", ".r"),
    "bash": (".sh", ".bash"),
    "sh": (".sh",),
}
_RUNNERS = {
    "java": ((".java", ".kt", ".scala", ".clj"), ["-jar"]),
    "go": ((".go",), ["run", "build", "install"]),
    "cargo": ((".rs",), ["run", "build"]),
}
_NATIVE = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_HEADER = b"#!/bin/sh\n# pevo's shim for "
_LIBRARY = re.compile(r"\.(so(\.\d+)*|dylib|bundle|node|o)$")
_SKIPPED = re.compile(
    r"(^|/)(\.(?!build$)[^/]*|node_modules|__pycache__|CMakeFiles|target/.+/(build|deps|incremental))$"
)
_OTHER_PROJECT = {".git", "pyvenv.cfg", "conda-meta"}
_MOST_ENTRIES = 30_000

# A version manager's own shim may look for the program on PATH, and so come back here in the same process.
_ON_PATH = """#!/bin/sh
pevo_folder={folder}
pevo_rest=${{PATH##*"$pevo_folder"}}
pevo_real=$(PATH=${{pevo_rest#:}}; command -v {name}) || pevo_real={real}
if [ "$PEVO_SHIM" = "$$ {name} $# ${{#1}} ${{#2}}" ]; then
    case $PATH in (*"$pevo_folder"*) PATH=${{PATH%"$pevo_folder"*}}${{pevo_rest#:}};; esac
    exec "$pevo_real" "$@"
fi
export PEVO_SHIM="$$ {name} $# ${{#1}} ${{#2}}"
for pevo_word do
    case $pevo_word in ({patterns}) exec {watch} {name} "$pevo_real" "$pevo_real" "$@";; esac
done
exec "$pevo_real" "$@"
"""


def _head(path: Path, size: int = 4096) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(size)
    return b""


def _watch(state: Path) -> str:
    words = [sys.executable, "-I", "-S", str(Path(__file__).with_name("watch.py")), str(state)]
    return " ".join(map(quote, words))


def executables(root: Path) -> list[Path]:
    found, seen = [], 0
    folders = deque([root])
    while folders and seen < _MOST_ENTRIES:
        folder = folders.popleft()
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        if folder != root and any(entry.name in _OTHER_PROJECT for entry in entries):
            continue
        seen += min(len(entries), _MOST_ENTRIES // 10)  # One folder of data must not hide the build.
        for entry in entries[:_MOST_ENTRIES]:
            if entry.is_dir(follow_symlinks=False):
                if not _SKIPPED.search(os.path.relpath(entry, root)):
                    folders.append(Path(entry))
            elif entry.is_file(follow_symlinks=False) and os.access(entry, os.X_OK):
                found.append(Path(entry))
    return found


def untracked(root: Path, paths: list[Path]) -> list[Path]:
    if not paths:
        return []
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=root, capture_output=True)
    if listing.returncode:
        return []
    tracked = set(os.fsdecode(listing.stdout).split("\0"))
    return [path for path in paths if os.path.relpath(path, root) not in tracked]


def programs(root: Path, paths: list[Path]) -> list[Path]:
    """Scripts are left out, since one may be sourced or handed to its interpreter."""
    named = [path for path in paths if not _LIBRARY.search(path.name) and not path.name.startswith(ASIDE)]
    return untracked(root, [path for path in named if _head(path, 4) in _NATIVE])


def cover(program: Path, root: Path, state: Path) -> None:
    # It stays in its folder, where it may look for its libraries and data.
    real = program.with_name(ASIDE + program.name)
    name = f"./{program.relative_to(root)}"
    line = f'exec {_watch(state)} {quote(name)} {quote(str(real))} "$0" "$@"\n'
    draft = program.with_name(f"{ASIDE}{program.name}.shim")
    with suppress(OSError):
        draft.write_bytes(_HEADER + os.fsencode(real).hex().encode() + b"\n" + os.fsencode(line))
        shutil.copystat(program, draft)
        program.replace(real)
        draft.replace(program)


def uncover(paths: list[Path]) -> None:
    """Put programs back, also where the command copied or moved a shim. One that it rebuilt stays."""
    originals = []
    for path in paths:
        head = _head(path)
        if not head.startswith(_HEADER):
            continue
        real = Path(os.fsdecode(bytes.fromhex(head[len(_HEADER) :].split()[0].decode())))
        if real == path.with_name(ASIDE + path.name):
            originals.append((real, path))
            continue
        with suppress(OSError):
            times = path.stat()
            shutil.copyfile(real, path)
            os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    for real, path in originals:
        with suppress(OSError):
            shutil.copystat(path, real)
        with suppress(OSError):
            real.replace(path)
    for path in paths:
        with suppress(OSError):
            (path if path.name.startswith(ASIDE) else path.with_name(ASIDE + path.name)).unlink()


def _patterns(root: Path, files: list[str]) -> dict[str, list[str]]:
    """For each program on PATH, shell patterns for the words that make a call worth a closer look."""
    patterns: dict[str, list[str]] = {}
    for file in map(Path, files):
        first_line = b"" if file.suffix else _head(root / file).partition(b"\n")[0]
        for name, suffixes in INTERPRETERS.items():
            if file.suffix in suffixes or re.match(rb"#!.*\b%b\b" % name.encode(), first_line):
                patterns.setdefault(name, []).extend([quote(file.name), "*/" + quote(file.name)])
        for name, (suffixes, words) in _RUNNERS.items():
            if file.suffix in suffixes:
                patterns[name] = words
    for module in python_modules(root, files):
        patterns["python"].append(quote(module))
        patterns["python3"].append(quote(module))
    return patterns


def fill_folder(root: Path, files: list[str], state: Path, rebuilt: list[Path]) -> bool:
    """Write the shims for PATH into state/bin, and say whether there are any."""
    patterns = _patterns(root, files)
    if rebuilt:
        for name in COMPILERS:
            patterns[name] = [start + quote(path.name) for path in rebuilt for start in ("", "*/")]
    folder = state / "bin"
    folder.mkdir()
    for name, words in patterns.items():
        real = shutil.which(name)
        if real is None:
            continue
        script = _ON_PATH.format(
            folder=quote(str(folder)),
            name=name,
            real=quote(real),
            patterns="|".join(sorted(set(words))),
            watch=_watch(state),
        )
        (folder / name).write_bytes(os.fsencode(script))
        (folder / name).chmod(0o755)
    return any(folder.iterdir())
