"""A profile as agents read it: the functions of the editable code in which a run's cost arises."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache, cached_property

from pydantic import BaseModel

from prefect_evo.paths import HEADERS, is_source
from prefect_evo.profiling.formats import Frame, Stack
from prefect_evo.profiling.outline import Definition, around, outline
from prefect_evo.text import one_line

_MOST_SPOTS, _MOST_STACKS = 60, 2000
_INSTALLED = re.compile(
    r"/(site-packages|dist-packages|node_modules|lib/python[\d.]+|pkg/mod|registry/src)/|^/(usr|rustc)/"
    r"|/(go[\d.-]*|libexec)/src/\w+/"
)


class HotSpot(BaseModel, frozen=True):
    """One function. Each share is a fraction of the whole profile."""

    function: str
    file: str
    line: int
    self_share: float
    """In it, and in what it calls outside the editable code."""
    total_share: float
    callers: dict[str, float] = {}
    lines: dict[int, float] = {}
    outside: dict[str, float] = {}
    """The part of its self share that lies in each function outside the editable code."""

    @property
    def name(self) -> str:
        return f"{self.function} ({self.file})" if self.file else self.function


class Profile(BaseModel, frozen=True):
    tool: str = ""
    measure: str = ""
    """What the shares are of."""
    weight: float = 0
    """The samples, bytes or other units that lie in the editable code or below it."""
    editable_share: float = 0
    import_share: float = 0
    """What was left out as Python's imports."""
    hot_spots: list[HotSpot] = []
    """The largest self share comes first."""
    stacks: dict[str, float] = {}
    """The heaviest stacks, folded, with their shares."""
    problem: str = ""
    """Why there is no profile."""


class Sources:
    """A revision's files, found by the names that a profiler has for them."""

    def __init__(
        self, files: Collection[str], editable: Collection[str], read: Callable[[str], bytes]
    ) -> None:
        self.editable = set(editable)
        self._by_name = defaultdict(list)
        for path in files:
            self._by_name[posixpath.basename(path)].append(path)
        self._outline: Callable[[str], list[Definition]] = cache(lambda path: outline(path, read(path)))
        self.locate = cache(self._locate)

    def placed(self, frame: Frame) -> Frame:
        """A frame of another machine's profile, whose line may be of another version, or that has no file.

        It gets the place of the one function of its name, if there is one.
        """
        path = self._path(frame.file)
        name = re.split(r"\W+", re.sub(r"\([^()]*\)$", "", frame.function).strip())[-1]
        places = [one for one in self._places.get(name, ()) if one[0] == path or not frame.file]
        places = [one for one in places if not one[0].endswith(HEADERS)] or places
        return Frame(frame.function, *places[0]) if len(places) == 1 else frame

    @cached_property
    def _places(self) -> dict[str, list[tuple[str, int]]]:
        places = defaultdict(list)
        for path in filter(is_source, sorted(self.editable)):
            for one in self._outline(path):
                places[re.split(r"\W+", one.name)[-1]].append((path, one.first))
        return places

    def _locate(self, frame: Frame) -> tuple[Frame, int]:
        """The function that a frame is in, and the line that it is on. Other code keeps only its name."""
        if frame.file.startswith("??"):  # Native code without debug information.
            frame = self.placed(Frame(frame.function))
        path = self._path(frame.file)
        if path not in self.editable:
            return Frame(one_line(frame.function or posixpath.basename(frame.file), 120)), 0
        if definition := around(self._outline(path), frame.line):
            return Frame(definition.name, path, definition.first), frame.line
        name = one_line(frame.function, 120) or "<module>"
        last_word = re.split(r"\W+", name.partition("(")[0])[-1]
        starts = [one.first for one in self._outline(path) if re.split(r"\W+", one.name)[-1] == last_word]
        return Frame(name, path, starts[0] if len(starts) == 1 else 0), frame.line

    def _path(self, file: str) -> str:
        file = posixpath.normpath(file)
        named = self._by_name.get(posixpath.basename(file), [])
        if _INSTALLED.search(file.rpartition("/tree/")[2]):
            # Set-up may have installed a copy of the repository's package.
            inside = file.rpartition("-packages/")[2]
            return next((path for path in named if path in (inside, f"src/{inside}")), "")
        found = [path for path in named if f"/{file}".endswith(f"/{path}")]
        return max(found, key=len) if found else named[0] if len(named) == 1 and file[0] != "/" else ""


def summarize(
    samples: Iterable[tuple[Stack, float]], sources: Sources, tool: str, measure: str, *, imports: bool
) -> Profile:
    """Unless `imports` count, they are left out. If no frame names a file of ours, all frames count."""
    stacks, skipped = defaultdict[tuple[tuple[Frame, int], ...], float](float), 0.0
    for stack, weight in samples:
        if not (stack and 0 < weight < 1e30):
            continue
        if not imports and any("importlib._bootstrap" in frame.file for frame in stack):
            skipped += weight
        else:
            stacks[tuple(map(sources.locate, stack))] += weight
    whole = sum(stacks.values())
    has_files = any(frame.file for stack in stacks for frame, _ in stack)
    tallies, folded = defaultdict[Frame, _Tally](_Tally), defaultdict[str, float](float)
    for stack_with_lines, weight in stacks.items():
        frames, share = [frame for frame, _ in stack_with_lines], weight / whole
        folded[";".join(frame.function for frame in frames)] += share
        ours = [at for at, frame in enumerate(frames) if frame.file or not has_files]
        for frame in {frames[at] for at in ours}:
            tallies[frame].total += share
        if ours:
            tallies[frames[ours[-1]]].add(share, frames, ours, stack_with_lines[ours[-1]][1])
    spots = [tally.as_spot(frame) for frame, tally in tallies.items()]
    spots.sort(key=lambda spot: -spot.self_share)
    above = [spot for spot in spots[_MOST_SPOTS:] if spot.total_share > 0.05][:_MOST_SPOTS]
    editable = sum(spot.self_share for spot in spots) if has_files else 0
    return Profile(
        tool=tool,
        measure=measure,
        weight=whole * editable,
        editable_share=editable,
        import_share=skipped / (skipped + whole) if skipped else 0,
        hot_spots=spots[:_MOST_SPOTS] + above,
        stacks=dict(Counter(folded).most_common(_MOST_STACKS)),
    )


class _Tally:
    def __init__(self) -> None:
        self.own = self.total = 0.0
        self.callers, self.outside = defaultdict[str, float](float), defaultdict[str, float](float)
        self.lines = defaultdict[int, float](float)

    def add(self, share: float, frames: list[Frame], ours: list[int], line: int) -> None:
        """Count a stack in which this is the innermost function of ours."""
        at = ours[-1]
        self.own += share
        self.lines[line] += share
        above = [frames[one] for one in ours] if frames[ours[0]] != frames[at] else frames[:at]
        if caller := next((frame for frame in reversed(above) if frame != frames[at]), None):
            self.callers[caller.function] += share
        for callee in frames[at + 1 : at + 2]:
            self.outside[callee.function] += share

    def as_spot(self, frame: Frame) -> HotSpot:
        lines = {line: share for line, share in self.lines.items() if line}
        return HotSpot(
            function=frame.function,
            file=frame.file,
            line=frame.line or min(lines, default=0),
            self_share=self.own,
            total_share=self.total,
            callers=dict(Counter(self.callers).most_common(3)),
            lines=dict(Counter(lines).most_common(30)) if {*lines} != {frame.line} else {},
            outside=dict(Counter(self.outside).most_common(3)),
        )
