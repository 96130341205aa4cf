"""The two versions of the code that a check replays, with what is known of both."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property

from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.paths import is_test
from prefect_evo.replay.players import Player
from prefect_evo.replay.programs import Program
from prefect_evo.replay.recording import Recording, editable_sources, recordings_of
from prefect_evo.repo.git import both_sides

_AROUND_A_CHANGE, _MOST_FILES, _LONGEST_FILE = 12, 2000, 500_000
_DEFINITION = re.compile(r"\s*(async |export )*(def |function )|\s+(?!if|for|while|switch)\w+\(.*\{$")
_PROSE = (".md", ".rst", ".txt", ".d.ts", ".pyi")


@dataclass(eq=False)
class Versions:
    context: StageContext
    recording: Recording
    old: Player
    new: Player
    reaching: list[Program] = field(default_factory=list)
    """The recorded programs that reach the change."""
    slower: list[Program] = field(default_factory=list)
    """The mutated programs that seemed to have lost the most time. The search for differences fills both."""

    @property
    def language(self) -> str:
        return self.recording.language

    def clock(self) -> float:
        """The CPU seconds that have gone into replaying."""
        return self.old.seconds + self.new.seconds + time.thread_time()

    @cached_property
    def has_loaded_changes(self) -> bool:
        """Tell each player which of its files differ. False if none of those that they load does."""
        if self.language == "command":
            return True
        old, new = self.old.survey.sources, self.new.survey.sources
        self.old.other = {path: new.get(path, "") for path in old if old[path] != new.get(path)}
        self.new.other = {path: old.get(path, "") for path in new if new[path] != old.get(path)}
        return bool(self.old.other or self.new.other)

    @cached_property
    def changed_code(self) -> tuple[str, str]:
        """The changed lines of both versions, and those around them."""
        repo, changed, around = self.context.repo, list[str](), list[str]()
        changes = [one for one in repo.changes(*self.context.request.commits) if not is_test(one.path)]
        for sides in both_sides(repo, changes):
            old, new = (side[:_LONGEST_FILE].decode(errors="replace").splitlines() for side in sides)
            for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
                if tag != "equal":
                    changed += old[start:end] + new[new_start:new_end]
                    around += [line for line in old[:start] if _DEFINITION.match(line)][-1:]
                    around += old[max(start - _AROUND_A_CHANGE, 0) : end + _AROUND_A_CHANGE]
        return "\n".join(changed), "\n".join(around)

    @cached_property
    def changed_words(self) -> set[str]:
        return set(re.findall(r"\w+", "\n".join(self.changed_code)))

    @cached_property
    def keywords(self) -> set[str]:
        """The words in the old code, in lower case. Such a word in an input may be part of its syntax."""
        text = self._text(editable_sources(self.context))
        return set(re.findall(r"[a-z0-9]+", text.lower()))

    @cached_property
    def mentioned(self) -> set[str]:
        """The names that the project's tests, benchmark and documents use, and so its callers may too."""
        editable = set(editable_sources(self.context))
        paths = self.context.repo.files(self.context.request.commits[0])
        code = [path for path in paths if path.endswith((".py", "js", ".ts")) and path not in editable]
        prose = [path for path in paths if path.lower().endswith(_PROSE)]
        names = re.findall(r"[.`](\w+)|(\w+)(?:\(|\??:)|import (\w+)|, (\w+)", self._text(code + prose))
        return {name for found in names for name in found}

    def _text(self, paths: Sequence[str]) -> str:
        commit = self.context.request.commits[0]
        contents = self.context.repo.read(f"{commit}:{path}" for path in paths[:_MOST_FILES])
        return "\n".join(one[:_LONGEST_FILE].decode(errors="replace") for one in contents)


def versions_of(context: StageContext) -> list[Versions]:
    """One for each language with recorded calls."""

    def make() -> list[Versions]:
        return versions_for(context, [one for one in recordings_of(context) if one.steps or one.benchmark])

    return context.once("versions", make)


def versions_for(context: StageContext, recordings: Sequence[Recording]) -> list[Versions]:
    if not recordings:
        return []
    files, sides = editable_sources(context), (context.parent, context.candidate)
    for side in sides:  # A replayed call may read a file that a test has left in only one of the two.
        side.workspace.clean()
    found = []
    for recording in recordings:
        old, new = (Player(side, recording, files) for side in sides)
        found.append(Versions(context, recording, old, new))
    return found
