"""The edits that a win is made of, and what each needs of those before it."""

import builtins
import keyword
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from prefect_evo.repo.git import both_sides
from prefect_evo.repo.marks import without_marks
from prefect_evo.search.origins import origins_of
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study

_MOST_OTHER_WINS = 20
_NAME = re.compile(r"[A-Za-z_$][\w$]*")
_COMMENT = re.compile(r'""".*?"""|/\*.*?\*/|(?:^|\s)(?:# |//)[^\n]*', re.DOTALL)
_METHOD_CALL = re.compile(r"\.[\w$]+\(")
_BOUND = re.compile(r"(?<![.\w$])([\w$]+) = |\bfor ([\w$]+) in\b")
_OF_THE_LANGUAGE = {*keyword.kwlist, *dir(builtins), "const", "let", "var", "function", "static", "inline"}


@dataclass(frozen=True, eq=False)
class Edit:
    """One experiment's own change."""

    study: Study
    origin: Experiment
    step: Experiment
    """The win that has it now, which may be a retry or a merge."""

    @cached_property
    def before(self) -> str:
        return self._unmarked(self.study.get(self.origin.parent))

    @cached_property
    def after(self) -> str:
        return self._unmarked(self.origin)

    def _unmarked(self, experiment: Experiment) -> str:
        base = self.study.epoch_of(experiment).base
        return without_marks(self.study.repo, base, self.study.repo.tree_of(experiment.sha))

    @cached_property
    def files(self) -> dict[str, tuple[str, str]]:
        """Each changed file's text, before and after."""
        changes = self.study.repo.changes(self.before, self.after)
        sides = zip(changes, both_sides(self.study.repo, changes), strict=True)
        return {
            one.path: (old.decode(errors="replace"), new.decode(errors="replace"))
            for one, (old, new) in sides
        }

    @cached_property
    def lines(self) -> set[tuple[str, str]]:
        """Those that it adds and removes, each with its file and its sign."""
        found = set[tuple[str, str]]()
        for path, (old, new) in self.files.items():
            found |= {(path, f"+{line}") for line in _only_in(new, old)}
            found |= {(path, f"-{line}") for line in _only_in(old, new)}
        return found

    def repeats(self, other: "Edit") -> bool:
        return 2 * len(self.lines & other.lines) > len(other.lines)

    def needs(self, earlier: "Edit") -> bool:
        """Whether it may break without the other where no test runs.

        It may use a name that the other brought in, or remove one whose last use the other took out.
        """
        for path, (old, new) in self.files.items():
            added = "\n".join(_only_in(new, old))
            used = _names(added) - {name for bound in _BOUND.findall(added) for name in bound}
            removed = _defined(old) - _names(new)
            for their_path, (their_old, their_new) in earlier.files.items():
                brought = used & (_defined(their_new) - _names(their_old))
                freed = removed & _names("\n".join(_only_in(their_old, their_new)))
                if path != their_path:  # Between files, a common word says nothing.
                    brought = {name for name in brought if not self._occurs(name, earlier.before, their_path)}
                    freed = {name for name in freed if not self._occurs(name, self.after, path)}
                if brought or freed:
                    return True
        return False

    def _occurs(self, name: str, commit: str, like: str) -> bool:
        words = "grep", "-lwF", "-e", name, commit, "--", f"*{PurePosixPath(like).suffix}"
        return bool(self.study.repo.git(*words, check=False))


def _only_in(text: str, other: str) -> list[str]:
    extra = Counter(map(str.strip, text.splitlines())) - Counter(map(str.strip, other.splitlines()))
    return [line for line in extra if line]


def _names(source: str) -> set[str]:
    return set(_NAME.findall(_COMMENT.sub("", source))) - _OF_THE_LANGUAGE


def _defined(source: str) -> set[str]:
    """The names that it may define. One that is only called as a method comes from elsewhere."""
    return _names(_METHOD_CALL.sub("(", source))


def applied(edits: Iterable[Edit], tree: str) -> str | None:
    """The tree with these edits. None if one conflicts."""
    for edit in edits:
        if not (added := edit.study.repo.transplant(edit.before, edit.after, tree)):
            return None
        tree = added
    return tree


def edits_of(study: Study, win: Experiment, *, with_others: bool) -> list[Edit]:
    """Those on the path to a win. `with_others` adds kept wins beside it that no merge has tried."""
    steps = study.path_to(win)[1:]
    if with_others:
        present = study.contained_in(win)
        for other in study.unmerged_wins(present, _MOST_OTHER_WINS):
            path = study.path_to(other)
            fork = [one for one in path if one.id in present][-1]
            if study.repo.transplant(fork.sha, other.sha, win.sha) not in (None, win.tree):
                steps += (one for one in path if one.id not in present)
    edits: dict[str, Edit] = {}
    for step in steps:
        for origin in origins_of(study, [step]):
            edits.setdefault(origin.id, Edit(study, origin, step))
    return list(edits.values())
