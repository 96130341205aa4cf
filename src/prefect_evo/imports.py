"""Which of a commit's sources import which, as far as their text tells."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache

from prefect_evo.paths import is_peripheral, is_source
from prefect_evo.repo.git import Repo

_MOST_FILES, _MOST_BYTES = 10_000, 200_000
_PYTHON = re.compile(r"^[ \t]*(?:from +([\w.]+) +import +(\([^)]*|.*)|import +([\w., ]+))", re.MULTILINE)
_QUOTED = re.compile(r"""(?:\bfrom|\bimport|\brequire|#\s*include)\s*\(?\s*["'<]([^"'>\n]+)["'>]""")
_GO = re.compile(r'^\s*(?:import )?(?:\w+ )?"([\w./-]+)"$', re.MULTILINE)
_RUST = re.compile(r"\b(?:mod|crate::|super::) ?(\w+)")
_ENTRIES = ("__init__", "index", "mod", "lib")


class ImportGraph:
    """Names are matched by the end of a path, so it needs no knowledge of the project's layout."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.files = list(texts)
        self._texts = texts
        self._by_name = defaultdict[str, list[str]](list)
        self._by_folder = defaultdict[str, list[str]](list)
        for path in texts:
            self._by_folder[posixpath.dirname(path)].append(path)
            module = posixpath.splitext(path)[0]
            names = [module, posixpath.dirname(path)] if posixpath.basename(module) in _ENTRIES else [module]
            for parts in (name.split("/") for name in names):
                for start in range(len(parts)):
                    self._by_name["/".join(parts[start:])].append(path)

    @staticmethod
    @lru_cache(maxsize=4)
    def of(repo: Repo, commit: str) -> "ImportGraph":
        paths = sorted(filter(is_source, repo.files(commit)), key=is_peripheral)[:_MOST_FILES]
        contents = zip(paths, repo.read(f"{commit}:{path}" for path in paths), strict=True)
        return ImportGraph({path: data[:_MOST_BYTES].decode(errors="replace") for path, data in contents})

    def imported_by(self, paths: Iterable[str]) -> dict[str, int]:
        """These files and all that they lead to, each with the number of imports in between."""
        return _distances(paths, self._imports)

    def importers_of(self, paths: Iterable[str]) -> dict[str, int]:
        return _distances(paths, self._importers)

    def popularity(self, path: str) -> int:
        """How many files import it."""
        return len(self._importers.get(path, ()))

    @cached_property
    def _imports(self) -> dict[str, set[str]]:
        return {path: set(self._read(path, text)) - {path} for path, text in self._texts.items()}

    @cached_property
    def _importers(self) -> dict[str, set[str]]:
        importers = defaultdict(set)
        for path, imported in self._imports.items():
            for target in imported:
                importers[target].add(path)
        return importers

    def _read(self, path: str, text: str) -> Iterator[str]:
        folder = posixpath.dirname(path)
        if path.endswith(".py"):
            for module in _python_modules(folder, text):
                yield from self._nearest(module, path, ".py")
        elif path.endswith(".go"):
            yield from (one for one in self._by_folder[folder] if not one.endswith("_test.go"))
            for package in _GO.findall(text):
                folders = (one for one in self._by_folder if one and package.endswith(f"/{one}"))
                yield from self._by_folder.get(max(folders, key=len, default="/"), ())
        elif path.endswith(".rs"):
            for name in (*_RUST.findall(text), *(() if "src/" in path else ("lib",))):
                yield from self._nearest(name, path, ".rs")
        else:
            for name in _QUOTED.findall(text):
                target = posixpath.normpath(posixpath.join(folder, name)) if name[0] == "." else name
                # A header stands for the source of the same name, and `a.js` may be written as `a.ts`.
                stem = posixpath.splitext(target)[0] if is_source(target) else target
                yield from self._by_name.get("index" if stem == "." else stem, ())[:4]

    def _nearest(self, name: str, importer: str, suffix: str) -> list[str]:
        found = [path for path in self._by_name.get(name, ()) if path.endswith(suffix)]
        return sorted(found, key=lambda path: (-len(posixpath.commonpath([path, importer])), len(path)))[:1]


def _python_modules(folder: str, text: str) -> Iterator[str]:
    """Each module that an import may mean, and the packages above it, as paths."""
    for source, names, plain in _PYTHON.findall(text):
        start = source.lstrip(".").replace(".", "/")
        if dots := len(source) - len(source.lstrip(".")):
            start = posixpath.normpath(posixpath.join(folder, *[".."] * (dots - 1), start))
        modules = [
            posixpath.join(start, name.replace(".", "/")) for name in re.findall(r"[\w.]+", names or plain)
        ]
        for module in (start, *modules):
            while module not in ("", "."):
                yield module.removeprefix("./")
                module = "" if dots else posixpath.dirname(module)


def _distances(start: Iterable[str], edges: Mapping[str, set[str]]) -> dict[str, int]:
    distances = dict.fromkeys(start, 0)
    pending = list(distances)
    for path in pending:
        for target in sorted(edges.get(path, set()) - distances.keys()):
            distances[target] = distances[path] + 1
            pending.append(target)
    return distances
