"""The files that a command leads to.

Nothing is run to find them. We follow the paths, patterns and imports that it names, then those in the
scripts that it reached, and so on.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from prefect_evo.hooks.secret_files import files_under
from prefect_evo.paths import folders_above, folders_entered, is_source, named_by_any, outside_scripts
from prefect_evo.repo.git import SUBMODULE, SYMLINK, Repo

_POINTS_AT_FILES = re.compile(
    r"(\.(bash|toml|ya?ml|cfg|ini|mk|lst)|makefile|justfile"
    r"|(package|config|manifest|index|files|list|split)\w*\.(json|txt)"
    r"|(conf|configs?|settings|params|experiments)/.*\.json)$",
    re.IGNORECASE,
)
_SETTINGS = (".toml", ".yaml", ".yml", ".cfg", ".ini", ".json")
_KEY = re.compile(r"""(?m)(?:^[ \t-]*|(?<=[{,])\s*)["']?[\w-]+["']?[ \t]*[:=]""")
"""The name of a setting, such as `data`, is no path."""
_COMMENT = re.compile(r"(?m)^[ \t]*(#(?!include)|//).*| # .*")
_JOINED = re.compile(r"""["']\s*\)?\s*(?:[,/]|\.join(?:path)?\()\s*f?["']""")
QUOTED = re.compile(r"""["'`]([^"'`\n]{1,200})["'`]""")
_TOKEN = re.compile(r"[\w.*?/~@+-]+")
_PHRASE = re.compile(r"[\w .*?/~@+-]+")
_VARIABLE = re.compile(r"\$?\{[^{}\s]*\}|\$\w+|%[sd]")
_IMPORT = re.compile(r"(?:from ([\w.]+) )?import \(?\s*([\w., ]+)")
_LISTS_A_FOLDER = re.compile(r"glob|listdir|iterdir|scandir|walk|read_?dir", re.IGNORECASE)
_MOST_SCRIPTS, _LONGEST_SCRIPT = 2000, 200_000
_LONGEST_SETTINGS = 10_000
"""A JSON file that a command names is read as settings if it is no longer, and else taken for data."""


@dataclass
class Reach:
    """The files that some commands lead to."""

    named: set[str] = field(default_factory=set)
    swept: set[str] = field(default_factory=set)
    """Reached only as part of a folder or a pattern."""
    texts: dict[str, str] = field(default_factory=dict)
    """Of the scripts on the way."""

    def add(self, other: "Reach") -> None:
        self.named |= other.named
        self.swept |= other.swept
        self.texts |= other.texts

    @cached_property
    def all(self) -> set[str]:
        return self.named | self.swept


class Files:
    """The files of a commit, of the linked data and of set-up, and which of them a text refers to."""

    def __init__(
        self, repo: Repo, base: str, links: Sequence[str], made: Iterable[str], passed_over: Sequence[str]
    ) -> None:
        """`passed_over` are parts of scripts that do not count as those scripts' own."""
        self._repo, self._base, self._passed_over = repo, base, passed_over
        self.tracked = repo.files(base)
        self.paths = {path for path, mode in self.tracked.items() if mode != SUBMODULE}.union(made)
        for link in links:
            inside = files_under(str(repo.root / link)) if (repo.root / link).is_dir() else [link]
            self.paths.update(path.removeprefix(f"{repo.root}/") for path in inside)
        self.under: dict[str, set[str]] = defaultdict(set)
        self._called: dict[str, set[str]] = defaultdict(set)
        """The files and folders with each name. A source goes by its stem too."""
        for path in self.paths:
            self._called[posixpath.basename(path)].add(path)
            if is_source(path):
                self._called[stem_of(path)].add(path)
            for folder in folders_above(path):
                self.under[folder].add(path)
        for folder in self.under:
            self._called[posixpath.basename(folder)].add(folder)
        self._top = [path for path in self.paths if "/" not in path]
        self._scripts: dict[str, Reach] = {}
        self._matches: dict[str, set[str]] = {}

    def reach(
        self, commands: Sequence[str], also: Iterable[str] = (), *, skip: Collection[str] = ()
    ) -> Reach:
        """Where commands lead, and the files `also`. The scripts in `skip` are not followed."""
        reach = Reach(named_by_any(commands, self.paths), set(also))
        named = reach.named.difference(skip)
        given = [path for path in named if path.lower().endswith(".json") and not self._is_script(path)]
        self._follow(given, reach)
        for script in outside_scripts(" ".join(commands), self._repo.root):
            reach.add(self._mentions(script.read_bytes(), str(script)))
        for command in commands:
            reach.add(self._mentions(command.encode(), ""))
        while (room := _MOST_SCRIPTS - len(reach.texts)) > 0:
            unread = (reach.named | reach.swept).difference(reach.texts, skip)
            if not (due := sorted(filter(self._is_script, unread))[:room]):
                break
            self._follow(due, reach)
        return reach

    def _follow(self, paths: Sequence[str], reach: Reach) -> None:
        """Add what these files refer to. Each is read only once."""
        new = [path for path in paths if path not in self._scripts]
        for path, data in zip(new, self._repo.read(f"{self._base}:{one}" for one in new), strict=True):
            is_data = len(data) > _LONGEST_SETTINGS and not self._is_script(path)
            self._scripts[path] = Reach() if is_data else self._mentions(data, path)
        for path in paths:
            reach.add(self._scripts[path])

    def _is_script(self, path: str) -> bool:
        if path not in self.tracked or "\n" in path:
            return False
        return (
            is_source(path)
            or bool(_POINTS_AT_FILES.search(path))
            or self.tracked[path] in (SYMLINK, "100755")
        )

    def _mentions(self, data: bytes, script: str) -> Reach:
        """What a script refers to, or with no `script`, a command."""
        text = self._text_of(data, script)
        is_program = is_source(script) and not script.endswith(".sh")
        homes = {"", posixpath.dirname(script), *folders_entered(text)}
        reach, folders = Reach(set(self._imported(text)), texts={script: text}), set[str]()
        values = _KEY.sub(" ", text) if script.endswith(_SETTINGS) else text
        for token in _tokens(values, quoted_only=is_program):
            if "*" in token or "?" in token:
                if "/" in token or "." in token:
                    reach.swept.update(*map(self._matching, _places(token, homes)))
                token = token.rpartition("*")[2]
            if posixpath.basename(token) in self._called:
                found = {one for one in _places(token, homes) if one in self.paths or one in self.under}
                for path in found or self._ending_in(token):
                    (reach.named if path in self.paths else folders).add(path)
        for folder in folders:
            # A folder that is named with a file of its own may be only where that file lies.
            if not is_program or self.under[folder].isdisjoint(reach.named) or _LISTS_A_FOLDER.search(text):
                reach.swept |= self.under[folder]
        return reach

    def _text_of(self, data: bytes, script: str) -> str:
        text = data[:_LONGEST_SCRIPT].decode(errors="replace")
        for part in self._passed_over if script else ():
            text = text.replace(part, "")
        return _COMMENT.sub("", text).replace(f"{self._repo.root}/", "")

    def _imported(self, text: str) -> Iterator[str]:
        for package, names in _IMPORT.findall(text):
            for part in re.findall(r"\w+", f"{package} {names}"):
                for found in self._called.get(part, ()):
                    yield from (one for one in (found, f"{found}/__init__.py") if self._is_code(one))

    def _is_code(self, path: str) -> bool:
        return path in self.paths and is_source(path)

    def _ending_in(self, token: str) -> set[str]:
        end = posixpath.normpath(token).lstrip("./")
        found = self._called.get(posixpath.basename(end), set())
        return {path for path in found if f"/{end}" in f"/{path}"}

    def _matching(self, pattern: str) -> set[str]:
        if pattern not in self._matches:
            folder = posixpath.dirname(re.split(r"[*?]", pattern)[0])
            if folder and folder not in self.under:
                return set()
            glob = re.escape(pattern).replace(r"\*\*/", "(.*/)?")
            glob = glob.replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
            paths = self.under[folder] if folder else self.paths if "/" in pattern else self._top
            self._matches[pattern] = set(filter(re.compile(f"{glob}(/|$)").match, paths))
        return self._matches[pattern]


def _places(token: str, homes: Iterable[str]) -> set[str]:
    relative = token.removeprefix("*/").lstrip("/")
    return {posixpath.normpath(posixpath.join(home, relative)) for home in homes}


def _tokens(text: str, *, quoted_only: bool) -> set[str]:
    """What may be a path. In a program, `"data", "a.csv"` and `"data" / "a.csv"` are one path too."""
    text = _VARIABLE.sub("*", text)
    phrases = {*QUOTED.findall(text), *QUOTED.findall(_JOINED.sub("/", text))}
    if quoted_only:
        parts = {one for one in _TOKEN.findall(" ".join(phrases)) if "/" in one or "." in one}
    else:
        parts = set(_TOKEN.findall(text))
    return {one.strip("/") for one in parts.union(filter(_PHRASE.fullmatch, phrases)) if one.strip("*?./")}


def stem_of(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]
