"""What a shim starts, to make one call and note it: watch.py STATE NAME REAL ARGV0 ARGUMENT..."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import select
import signal
import socket
import stat
import subprocess
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from . import common, shims
else:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from command import common, shims

INSIDE = "PEVO_INSIDE_PROGRAM"
TAKES_VALUE = ("-W", "-X", "-o", "-r", "--require", "--import")
CHUNK = 65536


def main() -> int:
    state, name, real, argv = Path(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4:]
    words, variables = argv[1:], common.environment()
    try:
        settings = json.loads((state / "settings.json").read_bytes())
        root = Path(settings["root"])
        if name in shims.COMPILERS or (name in ("go", "cargo") and {"build", "install"} & set(words[:1])):
            return build(name, real, argv, settings, state)
        on, rest = split(name, words, root, settings["files"])
        is_full = len(list(os.scandir(state / "calls"))) >= (1000 if settings["whole"] else 200)
        if not on or is_full or INSIDE in variables:
            pass_through(real, argv)
        before = [input_file(word) for word in rest]
        started = time.time_ns()
        os.fstat(0)
    except (OSError, ValueError):
        pass_through(real, argv)
    if rest or len(on) > 1:  # A program without arguments may be a test that runs the real one.
        variables[INSIDE] = "1"
    code, stdin = call(real, argv, variables, rest)
    if not rest and not stdin:
        return code
    with suppress(OSError, ValueError):
        inputs = [value.get("name") for value in before if isinstance(value, dict)]
        step: dict[str, Any] = {
            "name": " ".join(word for word in on if word != "--"),
            "do": "call",
            "on": on,
            "args": [argument(word, before[index], inputs) for index, word in enumerate(rest)],
            "options": {"stdin": {"t": "bytes", "v": stdin.decode("latin-1")}} if stdin else {},
            "gave": True,
            "raised": f"exit {code if code > 0 else 128 - code}" if code else "",
        }
        if None in step["args"] or len(stdin) > common.LARGEST_INPUT:
            save(json.dumps(step["name"]), state / f"{started}-{os.getpid()}.missed", started)
            return code
        text = json.dumps(step)
        for spelling in (str(root), common.latin(root)):
            text = text.replace(json.dumps(spelling)[1:-1], common.WORKTREE)
        key = f"{started}-{os.getpid()}" if settings["whole"] else hashlib.sha256(text.encode()).hexdigest()
        save(text, state / "calls" / f"{key}.json", started)
    return code


def save(text: str, path: Path, started: int) -> None:
    draft = path.with_name(f"{os.getpid()}.draft")
    draft.write_text(text)
    os.utime(draft, ns=(started, started))  # The order of the steps.
    draft.replace(path)


def pass_through(real: str, argv: list[str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, which would be inherited.
        signal.signal(number, signal.SIG_DFL)
    os.execve(real, argv, common.environment())


def build(name: str, real: str, argv: list[str], settings: dict[str, Any], state: Path) -> int:
    """Take shims out of a builder's way: go refuses to overwrite one, and the others would end it."""
    root, programs = Path(settings["root"]), list(map(Path, settings["programs"]))
    if name in shims.COMPILERS:
        programs = [path for path in programs if path in [Path(word).resolve() for word in argv]]
    variables = common.environment()
    if INSIDE in variables:
        pass_through(real, argv)
    shims.uncover(programs)
    code = common.start(argv, {**variables, INSIDE: "1"}, executable=real).wait()
    with suppress(OSError):
        if (state / "settings.json").exists():
            for program in shims.programs(root, programs):
                shims.cover(program, root, state)
    return code


def split(name: str, words: list[str], root: Path, files: list[str]) -> tuple[list[str], list[str]]:
    """The fixed words of a call and its arguments. No fixed words if it is not the project's program."""

    def relative(word: str | Path) -> str:
        return str(Path(word).resolve().relative_to(root))

    if name.startswith("./"):
        return [name if name.count("/") == 1 else name[2:]], words
    if name == "cargo" and words[:1] == ["run"]:
        end = 1
        while words[end:] and words[end] != "--" and _is_cargo_option(words[end - 1], words[end]):
            end += 1
        rest = words[end + 1 :] if words[end : end + 1] == ["--"] else words[end:]
        on = [relative(word) if word.endswith("Cargo.toml") else word for word in words[:end]]
        if relative(".") != "." and "--manifest-path" not in on and Path("Cargo.toml").exists():
            on += ["--manifest-path", relative("Cargo.toml")]
        return [name, *on, "--"], rest
    if name == "go" and words[:1] == ["run"]:
        for first, word in enumerate(words):
            if word.startswith(".") or word.endswith(".go"):
                end = first + 1
                while word.endswith(".go") and words[end:] and words[end].endswith(".go"):
                    end += 1
                return [name, *words[:first], *map(relative, words[first:end])], words[end:]
    if name == "java" and "-jar" in words[:-1]:
        at = words.index("-jar") + 1
        if shims.untracked(root, [root / relative(words[at])]):
            return [name, *words[:at], relative(words[at])], words[at + 1 :]
    if name in shims.INTERPRETERS:
        for at, word in enumerate(words):
            previous = words[at - 1] if at else ""
            if word.startswith("-") or previous in TAKES_VALUE or (previous == "-I" and Path(word).is_dir()):
                continue
            if previous == "-m":
                if word in common.python_modules(root, files):
                    return [name, *words[: at + 1]], words[at + 1 :]
            elif previous != "-c" and relative(word) in files:
                return [name, *words[:at], relative(word)], words[at + 1 :]
            break
    return [], words


def _is_cargo_option(previous: str, word: str) -> bool:
    takes_value = "-p -F -j --bin --example --package --features --profile --target --manifest-path"
    return word.startswith("-") or previous in takes_value.split()


def named_path(word: str) -> tuple[str, Path]:
    option, equals, value = word.partition("=")
    if equals and option.startswith("-"):
        return option + equals, Path(value)
    return "", Path(word)


def input_file(word: str) -> dict[str, str] | os.stat_result | None:
    """What a word names before the call: a file's value, the status of what cannot be stored, or nothing."""
    prefix, path = named_path(word)
    try:
        status = path.stat()
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode) or status.st_size > common.LARGEST_INPUT or path.match("/dev/std*"):
        return status
    value = {"t": "file", "name": path.name, "v": path.read_bytes().decode("latin-1")}
    if prefix:
        value["prefix"] = prefix
    return value


def argument(word: str, before: dict[str, str] | os.stat_result | None, inputs: list[Any]) -> Any:
    """The value for a word after the call, or None if it is too large."""
    if isinstance(before, dict):  # Even if it was rewritten, since it may have been edited in place.
        return before
    prefix, path = named_path(word)
    try:
        after = path.stat()
    except OSError:
        return word
    if before is None or (before.st_size > common.LARGEST_INPUT and before.st_mtime_ns != after.st_mtime_ns):
        return prefix + ("out-" if path.name in inputs else "") + path.name
    if stat.S_ISREG(before.st_mode) and before.st_size > common.LARGEST_INPUT:
        return None
    return word


def call(real: str, argv: list[str], variables: dict[str, str], rest: list[str]) -> tuple[int, bytes]:
    """The exit code, and the program's input."""
    mode = os.fstat(0).st_mode
    can_peek = stat.S_ISSOCK(mode) or (stat.S_ISFIFO(mode) and sys.platform == "linux")
    if can_peek or (stat.S_ISFIFO(mode) and (not rest or "-" in rest)):
        reader, writer = os.pipe()
        child = common.start(argv, variables, executable=real, stdin=reader)
        data = relay(child, reader, writer, can_peek)
        return child.wait(), data
    data, offset = b"", 0
    if stat.S_ISREG(mode):
        with suppress(OSError):
            offset = os.lseek(0, 0, os.SEEK_CUR)
            data = os.pread(0, common.LARGEST_INPUT + 1, offset)
    code = common.start(argv, variables, executable=real).wait()
    if offset and os.lseek(0, 0, os.SEEK_CUR) == offset:  # The rest of a surrounding loop's input.
        return code, b""
    return code, data


def relay(child: subprocess.Popen[bytes], reader: int, writer: int, can_peek: bool) -> bytes:
    """Offer the program a copy of what waits in stdin, and take from stdin only what it then reads."""
    data = bytearray()
    with suppress(OSError):
        while child.poll() is None:
            if not select.select([0], [], [], 0.002)[0]:
                continue
            chunk = peek() if can_peek else os.read(0, select.PIPE_BUF)
            if not chunk:
                break
            os.set_blocking(writer, False)
            offered = os.write(writer, chunk)
            pause = 0.00005
            while unread(reader) and child.poll() is None:
                time.sleep(pause)
                pause = min(2 * pause, 0.005)
            if can_peek:
                chunk = os.read(0, offered - unread(reader))
            if len(data) <= common.LARGEST_INPUT:
                data += chunk
    os.close(writer)
    os.close(reader)
    return bytes(data)


def peek() -> bytes:
    if stat.S_ISSOCK(os.fstat(0).st_mode):  # What Node gives its children.
        with socket.socket(fileno=os.dup(0)) as stream:
            return stream.recv(CHUNK, socket.MSG_PEEK)
    reader, writer = os.pipe()
    common.LIBC.tee(0, writer, CHUNK, 0)
    os.close(writer)
    with os.fdopen(reader, "rb") as copy:
        return copy.read()


def unread(pipe: int) -> int:
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


if __name__ == "__main__":
    common.end_as(main())
