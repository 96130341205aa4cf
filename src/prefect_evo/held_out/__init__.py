"""Held-out files: what the held-out check and the final test need, and the benchmark and the gates do not."""

import os
import posixpath
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from prefect_evo.config.schema import StudyConfig
from prefect_evo.held_out.reach import QUOTED, Files, Reach
from prefect_evo.held_out.recipes import own_recipes
from prefect_evo.held_out.splits import by_seed, likeliest, picked
from prefect_evo.paths import (
    COMPILED,
    folders_above,
    is_source,
    is_test,
    matcher,
    named_by_any,
    within,
    words,
)
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import cache_dir

_SAYS_SO = re.compile(
    r"(?:(?<![A-Za-z])|(?=[A-Z][a-z]))"
    r"(?i:h[eo]ld[_ -]?out(?!put|lier)|final[_ -]?test|hidden[_ -]?(test|case|data|set))"
)
_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/proc", "/sbin", "/sys", "/usr")


@dataclass(frozen=True)
class HeldOut:
    files: frozenset[str] = frozenset()
    """No model is shown these, and no edit may change them."""
    absent: frozenset[str] = frozenset()
    """Those of them that an agent's workspace can do without."""
    unreadable: tuple[str, ...] = ()
    """All of them, as `StudySpec.unseen` has them, with what lies outside the repository."""


def find_held_out(
    repo: Repo, base: str, config: StudyConfig, public: Sequence[str], made: Sequence[str]
) -> HeldOut:
    """`public` are the study's other commands, and `made` the files that set-up has made."""
    if not (commands := config.hidden_commands):
        return HeldOut()
    recipes = own_recipes(repo, base, commands, public)
    files = Files(repo, base, config.link, made, [recipe.text for recipe in recipes])
    steps = [*commands, *(recipe.command for recipe in recipes)]
    measuring = [command for command in public if command != config.setup]
    visible = (
        named_by_any(public, files.paths.difference(made)) | named_by_any(measuring, made) | {*config.edit}
    )
    named = named_by_any(commands, files.paths) - visible
    said_so = set(filter(_SAYS_SO.search, files.paths)) - visible
    # Compilers, test runners and npm find these by themselves.
    built = {path for path in files.tracked if path.lower().endswith(COMPILED)}
    implied = built | {path for path in files.tracked if is_source(path) and is_test(path)}
    implied |= {"package.json"} & files.paths

    hidden, apart = files.reach(steps), named | said_so
    shown = files.reach(public, implied - apart, skip=apart)
    if not shown.named:  # We cannot tell what the benchmark runs, so any code may be under study.
        implied |= set(filter(is_source, hidden.named)) - apart
        shown = files.reach(public, implied - apart, skip=apart)
    chosen = picked(files, hidden, [*steps, *_launches(hidden, shown)], config.benchmark, measuring) - visible
    if not chosen.isdisjoint(shown.texts):  # A shared script led to settings that only the check picks.
        apart |= chosen
        shown = files.reach(public, implied - apart, skip=apart)
    if made:  # Set-up names what it makes, whoever needs that.
        unused = {*made} - files.reach(measuring, implied - apart, skip=apart).all
        shown = Reach(shown.named - unused, shown.swept - unused, shown.texts)

    held = chosen | set(filter(is_source, named))
    held |= {one for one in named_by_any(steps, files.paths) - visible - shown.named if not is_source(one)}
    is_under_study = matcher([*(one for one in config.edit if one != "."), *_packages(shown)])
    for path in said_so:
        if not (is_source(path) and is_under_study(path)) and (path in hidden.all or path not in shown.named):
            held.add(path)
    code_folders = {folder for path in filter(is_source, shown.all) for folder in folders_above(path)}
    for path in hidden.all - shown.all - visible:
        is_data = path in hidden.named or posixpath.dirname(path) not in code_folders
        if is_data and not is_under_study(path):
            held.add(path)
    if not held and not by_seed(commands):
        held = likeliest(files, hidden, config.benchmark) - visible
    held = {path for path in held if posixpath.basename(path) != "__init__.py"}

    needed = files.reach(public, implied - (built & named)).all
    unreadable = [*_as_folders(held, files), *_outside(repo, steps, hidden, public, shown)]
    if not held.isdisjoint(files.tracked):
        unreadable.append(str(repo.git_dir))
    return HeldOut(frozenset(held), frozenset(held.difference(built, needed, made)), tuple(unreadable))


def _launches(hidden: Reach, shown: Reach) -> Iterator[str]:
    """The lines with which a shell script of the held-out check starts another script."""
    for path, text in hidden.texts.items():
        if path.endswith((".sh", ".bash")) and path not in shown.texts:
            yield from (line for line in text.splitlines() if any(map(is_source, words(line))))


def _packages(shown: Reach) -> set[str]:
    """The folders of the code under study. All of it stays visible, whoever imports it."""
    inits = (path for path in shown.named if path.endswith("/__init__.py"))
    return {"src", "lib", *map(posixpath.dirname, inits)}


def _as_folders(held: set[str], files: Files) -> list[str]:
    """The same files in fewer words: a folder stands for all that is in it."""
    whole = {folder for folder, inside in files.under.items() if inside <= held}
    return sorted(path for path in held | whole if not within(posixpath.dirname(path), whole))


def _outside(
    repo: Repo, commands: Sequence[str], hidden: Reach, public: Sequence[str], shown: Reach
) -> Iterator[str]:
    """Scripts and data outside the repository that only the held-out side names."""
    shared = " ".join([*public, *shown.texts.values()])
    ours = (repo.root, Path.home(), Path(__file__), Path(tempfile.gettempdir()), cache_dir())
    own = [(script, text) for script, text in hidden.texts.items() if script and script not in shown.texts]
    for script, text in (*(("", command) for command in commands), *own):
        for word, path in _absolute_paths(script, text):
            if (
                word in shared
                or within(str(path), {*_SYSTEM, str(repo.root)})
                or not os.access(path, os.R_OK)
            ):
                continue
            if path.is_dir():
                is_named = not script or bool(_SAYS_SO.search(word))
                is_held = is_named and not any(one.is_relative_to(path) for one in ours)
            else:
                is_held = is_source(word) or not os.access(path, os.X_OK)
            if is_held:
                yield str(path)


def _absolute_paths(script: str, text: str) -> Iterator[tuple[str, Path]]:
    """Each word that may be one. A script outside the repository may name what lies beside it."""
    text = re.sub(r"\$\{?HOME\}?", "~", text)
    for word in {*re.findall(r"[\w./~@+-]{2,200}", text), *QUOTED.findall(text)}:
        if "\0" in word:
            continue
        if word.startswith(("/", "~/")):
            yield word, Path(word).expanduser()
        if script.startswith("/") and ".." not in word:
            yield word, Path(script).parent / word.lstrip("/")
