"""The formatters, linters and type checkers that a project uses, and their commands for some of its files."""

import itertools
import posixpath
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from prefect_evo.conventions.files import Files
from prefect_evo.conventions.scripts import Call, calls_in
from prefect_evo.paths import gitignore_matcher, is_test, within
from prefect_evo.repo.git import Repo

Kind = Literal["formatter", "linter", "type checker"]


@dataclass(frozen=True)
class Tool:
    name: str
    kind: Kind
    command: str
    """A formatter's rewrites the files. The others change nothing."""


@dataclass(frozen=True)
class _Known:
    name: str
    kind: Kind
    suffixes: tuple[str, ...]
    flags: str
    sign: str = "(?!)"
    """What shows its use, in the names of the root's files or in the lines of its manifests."""


_PY, _TS = (".py", ".pyi"), (".ts", ".tsx", ".mts", ".cts")
_JS = (".js", ".mjs", ".cjs", ".jsx", *_TS)
_WEB = (*_JS, ".json", ".css")
_C = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp")
_BIOME = "--no-errors-on-unmatched --max-diagnostics=200"
_KNOWN = (
    _Known("isort", "formatter", (".py",), "-q --filter-files", r"\[(tool[.:])?isort\]|\.isort\.cfg"),
    _Known("ruff format", "formatter", _PY, "--force-exclude", r"\[(tool\.ruff\.)?format\]"),
    _Known("black", "formatter", _PY, "-q", r"\[tool\.black\]"),
    _Known("prettier", "formatter", _WEB, "--write", r'\.prettierrc|prettier\.config\.|\s*"prettier":'),
    _Known("biome format", "formatter", _WEB, f"--write {_BIOME}", r"biome\.json"),
    _Known("gofmt", "formatter", (".go",), "-w", r"go\.mod$"),
    _Known("cargo fmt", "formatter", (".rs",), "--all", r"cargo\.toml$"),
    _Known("clang-format", "formatter", _C, "-i", r"[._]clang-format$"),
    _Known(
        "ruff check",
        "linter",
        _PY,
        "--no-fix --force-exclude --output-format concise",
        r"\[tool\.ruff|\.?ruff\.toml",
    ),
    _Known("flake8", "linter", (".py",), "", r"\[(tool\.)?flake8\]|\.flake8$"),
    _Known("pylint", "linter", (".py",), "", r"\[(tool\.)?pylint|\.?pylintrc"),
    _Known("eslint", "linter", _JS, "", r'\.eslintrc|eslint\.config\.|\s*"eslintConfig":'),
    _Known("biome lint", "linter", _JS, _BIOME, r"biome\.json"),
    _Known("standard", "linter", _JS, "", r'\s*"standard": *["{]'),
    _Known("go vet", "linter", (".go",), "", r"go\.mod$"),
    _Known("cargo clippy", "linter", (".rs",), "-q --message-format short --", r"\.?clippy\.toml"),
    _Known("mypy", "type checker", _PY, "--no-pretty", r"\[(tool\.)?mypy\]|\.?mypy\.ini"),
    _Known("pyright", "type checker", _PY, "", r"\[tool\.pyright\]|pyrightconfig\.json"),
    _Known("tsc", "type checker", _TS, "--noEmit --pretty false", r"tsconfig\.json"),
)
_MANIFESTS = r"pyproject\.toml|setup\.cfg|tox\.ini|\.?ruff\.toml|\.?mypy\.ini|package\.json"
_LISTS_MYPYS_FILES = re.compile(
    r"^\[(tool\.)?mypy\]\n((?!\[).*\n)*?(files|packages|modules) *=", re.MULTILINE
)
_RUNNERS = ("run", "run:", "session.run", "-m", "commands", "npx", "uvx", "exec")
_SWITCHES = re.compile(
    r"--(strict|ignore-missing-imports|skip-string-normalization|preview|errors-only|single-quote|no-semi)"
    r"|-[SE]|-Dwarnings"
)
_OPTIONS = re.compile(
    r"--((max-)?line-length|(extend-)?(select|ignore|exclude)|config(-file)?|rcfile|profile|target-version"
    r"|disable|max-warnings|style|print-width|ignore-path|project)"
)
"""With `_SWITCHES`, what is taken over from the project's own call. None of it names a file to write."""
_SHORT_OPTIONS = ("black -l", "isort -l", "eslint -c", "tsc -p", "cargo clippy -D")
is_tool_config = gitignore_matcher("""
    *.toml *.cfg *.ini .*rc .*rc.* .*ignore .editorconfig .flake8 pylintrc pyrightconfig.json package.json
    eslint.config.* prettier.config.* biome.json* tsconfig*.json ?clang-format node_modules/ .venv/
""")
"""Whether a file can change what a tool reports of other files."""


def project_tools(repo: Repo, commit: str, paths: Iterable[str], *, must_format: bool = False) -> list[Tool]:
    """Those that the project uses for any of these paths, with the formatters first.

    With `must_format`, a project that lints with Ruff and has no formatter for Python gets Ruff's.
    """
    files, paths = Files(repo, commit), list(paths)
    manifests = "\n".join(text for path, text in files.texts(_MANIFESTS).items() if "/" not in path)
    signs = "\n".join([manifests, *(path for path in files.paths if "/" not in path)])
    calls, folders = calls_in(files), {posixpath.dirname(path) for path in files.paths}
    places = {".", *files.paths, *folders, *(path.partition("/")[0] for path in files.paths)}
    uses = {known: _calls_of(known, calls, places) for known in _KNOWN}
    for known in _KNOWN:
        has_rival = known.kind == "formatter" and any(uses[one] for one in _KNOWN if _rivals(one, known))
        if not (uses[known] or has_rival) and re.search(f"(?im)^(?:{known.sign})", signs):
            uses[known] = [Call([])]
    names = {known.name: known for known in _KNOWN}
    if must_format and uses[names["ruff check"]] and not uses[names["black"]]:
        uses[names["ruff format"]].append(Call([]))
    tools = list[Tool]()
    for known, own_calls in uses.items():
        for call in own_calls:
            targets = _targets(call, places)
            taken = [path for path in paths if path.endswith(known.suffixes) and call.takes(path)]
            taken = [path for path in taken if not targets or "." in targets or within(path, {*targets})]
            if taken and (named := _arguments(known, taken, targets, manifests)) is not None:
                words = [*known.name.split(), *known.flags.split(), *_options(known, call), *named]
                tools.append(Tool(known.name, known.kind, shlex.join(words)))
                break
    return tools


def _rivals(one: _Known, other: _Known) -> bool:
    return one.kind == other.kind and one.suffixes == other.suffixes


def _calls_of(known: _Known, calls: list[Call], places: set[str]) -> list[Call]:
    """The calls of a tool, with only their arguments. A name in a list of packages is no call."""
    name, found = known.name.split(), list[Call]()
    for call in calls:
        for at, word in enumerate(call.words):
            if [re.sub(r".*[/}]", "", word), *call.words[at + 1 : at + len(name)]] != name:
                continue
            rest = call.words[at + len(name) :]
            has_argument = rest and (rest[0].startswith(("-", "{", "$")) or rest[0].rstrip("/") in places)
            if len(name) > 1 or has_argument or (at and call.words[at - 1] in _RUNNERS):
                found.append(Call(rest, call.files, call.exclude))
    return found


def _options(known: _Known, call: Call) -> list[str]:
    options = list[str]()
    for word, value in itertools.pairwise([*call.words, ""]):
        takes_value = _OPTIONS.fullmatch(word) or f"{known.name} {word}" in _SHORT_OPTIONS
        if _SWITCHES.fullmatch(word):
            options.append(word)
        elif takes_value and re.fullmatch(r"[\w.][\w.,/*-]*", value):
            options += [word, value]
    return options


def _targets(call: Call, places: set[str]) -> list[str]:
    """The files and folders that a call names. A function of Make may name them to leave them out."""
    if "$" in call.words and "filter-out" in call.words:
        return []
    targets = list[str]()
    for before, word in itertools.pairwise(["", *call.words]):
        place = posixpath.normpath(word.partition("*")[0] or ".")
        if before in ("-p", "--package") and place not in places:
            place = f"src/{place}"
        if place in places and not is_tool_config(place) and not _OPTIONS.fullmatch(before):
            targets.append(place)
    return targets


def _arguments(known: _Known, taken: list[str], targets: list[str], manifests: str) -> list[str] | None:
    """What the tool is pointed at. A type checker gets all that the project checks, for the callers' sake."""
    if known.name in ("cargo fmt", "cargo clippy", "tsc"):
        return []
    if known.name == "go vet":
        taken = sorted({posixpath.dirname(path) for path in taken})
    elif known.kind == "type checker":
        if not targets and (known.name == "pyright" or _LISTS_MYPYS_FILES.search(manifests)):
            return []
        taken = targets or [path for path in taken if not (is_test(path) or path.endswith("conftest.py"))]
    return [f"./{path}".removesuffix("/.") for path in taken] or None
