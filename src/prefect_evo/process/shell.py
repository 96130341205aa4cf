"""A user's command as a script: it runs as in bash, and a failure inside a pipeline is a failure.

`set -o pipefail` alone would fail `benchmark | head -1` whenever `head` ends its producer, and a plain
`sh` may lack it. So each pipeline of a simple command is rewritten, in POSIX shell. Each part reports
its exit code, and each reader drains its input, so that the producer ends by itself. One that
writes on for 1 MB or 30 s is cut off, and its exit code then does not count.
"""

import itertools
import os
import re
import shlex
import shutil
import sys

_FUNCTIONS = (
    "_pevo_drain() { limit=; ! command -v timeout >/dev/null || limit='timeout 30'; "
    '[ "$({ $limit head -c 1000000 || head -c 1000000 /dev/zero; } | wc -c)" -lt 1000000 ] || '
    'echo "cut$1" >&8; }; '
    "_pevo_status() ( cut=0 code=0; for note; do case $note in "
    'cut*) [ "${note#cut}" -lt $cut ] || cut=${note#cut};; '
    '*) [ "${note%:*}" -lt $cut ] || code=${note#*:};; esac; done; exit "$code" ); '
)
_PIPEFAIL = "(set -o pipefail) 2>/dev/null && set -o pipefail; "
_RESTORE_PATHS = 'eval "${PEVO_LIBRARY_PATHS-}"; '
_REQUIRE_BASH = (
    '[ -n "${BASH_VERSION-}" ] || { echo "pevo: this command has bash syntax, and this machine has no bash. '
    'Install it, or write the command for sh." >&2; exit 126; }; '
)
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\{[^{}]*\}|\$\([^()]*\)|`[^`]*`""", re.DOTALL)
_COMPOUND = re.compile(
    r"""[(){}#"'`]|<<|\|&|>\||(?<![&<>])&(?![&>])|&[89]\b|\b[89][<>]"""
    r"|(?:^|[;&|\n])\s*(?:if|for|while|until|case|select|function|time|coproc|!|\[\[)\s"
)
_BASH_ONLY = re.compile(r"&>|\[\[\s|(?<!\$)\(\(")
_ENDS_EARLY = re.compile(
    r"\|\s*(?:head|read|cmp|[ef]?grep\b[^|;&]*\s-\w*[qml]\w*|sed\b[^|]*\d ?q|awk\b[^|]*exit)\b"
)
_PIPELINE = re.compile(r"(?:[^\s;&|]|[ \t]|(?<=[<>])&|&(?=>)|\|(?!\|)(?<!\|\|)\s*)+")


def shell_argv(command: str, *, strict: bool = True) -> list[str]:
    """The words that run a command on this machine. Unless it is `strict`, its pipelines stay as typed."""
    script = shell_script(command) if strict else command
    if exports := _library_paths():
        script = f"export PEVO_LIBRARY_PATHS={shlex.quote(exports)}; {_RESTORE_PATHS}{script}"
    return [shutil.which("bash") or "sh", "-c", script]


def inner_script(command: str) -> str:
    """The script for a command that a script of ours starts in a shell of its own."""
    return _RESTORE_PATHS + shell_script(command)


def _library_paths() -> str:
    """A command that sets again what macOS removes when it starts a program of its own, such as bash."""
    removed = r"(DY)?LD_\w+" if sys.platform == "darwin" else r"DYLD_\w+"
    pairs = [f"{name}={value}" for name, value in os.environ.items() if re.fullmatch(removed, name)]
    return shlex.join(["export", *pairs]) if pairs else ""


def shell_script(command: str) -> str:
    """The script for a command, for bash or for sh. Its lines keep their numbers."""
    bare = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), command)
    # Under sh, `gate &> /dev/null` would run in the background and always pass.
    start = _REQUIRE_BASH if _BASH_ONLY.search(bare) else ""
    if "|" not in command:
        return start + command
    rest, script = command, command
    is_compound = _COMPOUND.search(bare) or "PIPESTATUS" in command
    if not (is_compound or any(map(_is_cut_short, _QUOTED.finditer(command)))):
        for found in reversed([found for found in _PIPELINE.finditer(bare) if "|" in found[0]]):
            bars = [at for at in range(*found.span()) if bare[at] == "|"]
            edges = itertools.pairwise([found.start() - 1, *bars, found.end()])
            parts = [command[after + 1 : before] for after, before in edges]
            script = script[: found.start()] + _checked(parts) + script[found.end() :]
            rest = rest[: found.start()] + " ".join(parts) + rest[found.end() :]
    if script != command:
        start += _FUNCTIONS
    # Pipelines that were not rewritten, as in a loop, get pipefail unless a reader may end early.
    if not _ENDS_EARLY.search(rest):
        start += _PIPEFAIL
    return start + script


def _is_cut_short(quoted: re.Match[str]) -> bool:
    """Whether a match may have ended at a quote or a bracket that is nested in it."""
    text = quoted[0]
    if text[0] == '"':
        is_unclosed = text.count("$(") > text.count(")") or text.count("${") > text.count("}")
        return is_unclosed or bool(text.count("`") % 2)
    if text[0] == "$":
        return bool(text.count('"') % 2 or text.count("'") % 2)
    return text.endswith("\\'") and quoted.string[: quoted.start()].endswith("$")


def _checked(parts: list[str]) -> str:
    """A pipeline whose exit code is that of its last part to fail. Descriptor 8 carries the codes."""
    wrapped = []
    for number, part in enumerate(parts):
        drain = f"_pevo_drain {number}; " if number else ""
        wrapped.append(f'{{ ( {part} ) 8>&- 9>&- || echo "{number}:$?" >&8; {drain}}}')
    run = f"_pevo_notes=$( {{ {' | '.join(wrapped)}; }} 8>&1 >&9 )"
    return f" {{ {{ {run}; }} 9>&1; _pevo_status $_pevo_notes; }} "
