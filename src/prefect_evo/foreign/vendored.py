"""The folders that hold another project's code."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from prefect_evo.foreign.commit import Commit
from prefect_evo.paths import folders_above

_VENDOR_FOLDER = re.compile(r"_vendor|_?vendored|_?(third|3rd)[_-]?party|bower_components", re.IGNORECASE)
_LIKELY_FOLDER = re.compile(r"vendor|_?extern", re.IGNORECASE)
_LIKELY_AT_THE_TOP = re.compile(r"deps|externals?", re.IGNORECASE)
_OF_OWN_MODULE = {"models.py", "views.py", "apps.py", "mod.rs"}
_JVM_PACKAGE = re.compile(r"(^|/)src/\w+/(java|kotlin|scala)/")
_OF_A_PACKAGE = re.compile(
    r"package\.json|pyproject\.toml|setup\.py|Cargo\.toml|go\.mod|pom\.xml|build\.gradle(\.kts)?|mix\.exs"
    r"|composer\.json|CMakeLists\.txt|Package\.swift|.*\.(gemspec|csproj|cabal)"
)
_LICENCE = re.compile(r"(licen[cs]e|copying)(\.(txt|md|rst))?", re.IGNORECASE)
_GRANTS = ("Redistribution and use in source", "Permission is hereby granted")
"""How the BSD and the MIT licence begin."""
_HOLDER = re.compile(rb"Copyright\b.*\n.*")


def vendored_folders(commit: Commit, sources: list[str]) -> set[str]:
    """`sources` is the code that the project is there for, as far as its names tell."""
    licences = [path for path in commit.paths if _LICENCE.fullmatch(posixpath.basename(path))]
    texts = dict(zip(map(posixpath.dirname, licences), commit.read(licences), strict=True))
    licensed = {*_with_own_licence(texts), *_with_licence_in_heads(commit, sources, texts.get("", b""))}
    return {*_usual_folders(commit.paths), *_embedded(licensed, commit.paths, sources)}


def _usual_folders(paths: list[str]) -> Iterator[str]:
    """Some of the usual names also suit a module of the project's own, such as a shop's `vendor`."""
    own = {posixpath.dirname(path) for path in paths if posixpath.basename(path) in _OF_OWN_MODULE}
    for folder in {folder for path in paths for folder in folders_above(path)}:
        name = posixpath.basename(folder)
        is_likely = bool(_LIKELY_FOLDER.fullmatch(name))
        if _LIKELY_AT_THE_TOP.fullmatch(folder):
            is_likely = f"{folder}/__init__.py" not in paths
        is_own = folder in own or _JVM_PACKAGE.search(folder)
        if _VENDOR_FOLDER.fullmatch(name) or (is_likely and not is_own):
            yield folder


def _with_own_licence(texts: dict[str, bytes]) -> Iterator[str]:
    for folder, text in texts.items():
        if folder and all(texts.get(one) != text for one in (*folders_above(folder), "")):
            yield folder


def _with_licence_in_heads(commit: Commit, sources: list[str], ours: bytes) -> Iterator[str]:
    """Where most of the code has the whole licence of another holder, and the code around it has none."""
    granting, by_folder = set(commit.sources_with(_GRANTS)), defaultdict[str, list[str]](list)
    for path in sources:
        by_folder[posixpath.dirname(path)].append(path)
    for folder, paths in by_folder.items():
        around = by_folder.get(posixpath.dirname(folder))
        if len(granting.intersection(paths)) < 2 or not around or not granting.isdisjoint(around):
            continue
        contents = dict(zip(paths, commit.read(paths), strict=True))
        host = os.fsencode(posixpath.basename(posixpath.dirname(folder)))
        if host and any(re.search(rb"\b%s[./]" % re.escape(host), text) for text in contents.values()):
            continue  # A part that somebody has contributed uses the code around it.
        theirs = [
            text for path, text in contents.items() if path in granting and _has_other_holder(text, ours)
        ]
        if sum(map(len, theirs)) > sum(map(len, contents.values())) / 2:
            yield folder


def _has_other_holder(content: bytes, licence: bytes) -> bool:
    holder = _HOLDER.search(content)
    names = re.findall(rb"\b[A-Z][a-z]{2,}", holder[0] if holder else b"")
    return bool(licence) and any(name not in licence for name in names if name not in (b"Copyright", b"All"))


def _embedded(folders: set[str], paths: list[str], sources: list[str]) -> Iterator[str]:
    """Those that are neither a package of a monorepo nor most of the code of one."""
    manifests = (path for path in paths if _OF_A_PACKAGE.fullmatch(posixpath.basename(path)))
    packages = {"", *map(posixpath.dirname, manifests)}
    sizes = Counter(folder for path in sources for folder in ("", *folders_above(path)))
    for folder in folders - packages:
        package = next(one for one in (*folders_above(folder), "") if one in packages)
        if 0 < sizes[folder] < sizes[package] / 2:
            yield folder
