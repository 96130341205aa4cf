"""What profilers write, read as stacks with weights."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from prefect_evo.profiling.pprof import read_pprof
from prefect_evo.text import decoded


class Frame(NamedTuple):
    function: str
    file: str = ""
    line: int = 0


Stack = tuple[Frame, ...]
"""The outermost call comes first."""
Samples = Iterator[tuple[Stack, float]]

_GZIP, _PPROF_STARTS = b"\x1f\x8b", (b"\n", b"H")
_FOLDED_LINE = re.compile(r"(.*\S)\s+(\d+(?:\.\d+)?)")
_FRAME = re.compile(r"(.*?) ?(?:\(| - )([^()]*?\.\w+|<[^()]*>)(?::(\d+))?(?::\d+)?\)?")
_MASSIF_NODE = re.compile(r"( +)n(\d+): (\d+) (?:0x\w+: )?(.*)")


def read_profile(content: bytes) -> Samples:
    """Read any format that we know. Raises a `ValueError` if JSON is of another."""
    if content.startswith(_GZIP) or (content[:1] in _PPROF_STARTS and b"\x32\x00" in content):
        for stack, weight in read_pprof(content):
            yield tuple(Frame(*frame) for frame in stack), weight
        return
    text = decoded(content)
    if text.lstrip().startswith("{"):
        try:
            yield from _read_json(json.loads(text))
        except (LookupError, TypeError, AttributeError, RecursionError):
            raise ValueError("its JSON is not a speedscope or V8 profile") from None
    elif text.startswith("# callgrind format"):
        yield from _callgrind(text)
    elif "\nheap_tree=" in text:
        yield from _massif(text)
    elif re.search(r"(?m)^\t +[0-9a-f]+ ", text):
        yield from _perf_script(text)
    else:
        for found in filter(None, map(_FOLDED_LINE.fullmatch, map(str.strip, text.split("\n")))):
            yield tuple(map(_frame, found[1].split(";"))), float(found[2])


def _frame(text: str) -> Frame:
    """A frame such as `name (file:line)`, `name - file:line` or a bare name."""
    found = _FRAME.fullmatch(text[-1000:])
    return Frame(found[1], found[2], int(found[3] or 0)) if found else Frame(text)


def _read_json(profile: Any) -> Samples:
    if "nodes" in profile:
        return _v8_time(profile)
    return _v8_heap(profile["head"], ()) if "head" in profile else _speedscope(profile)


def _speedscope(document: Any) -> Samples:
    frames = [
        Frame(str(one["name"]), str(one.get("file") or ""), int(one.get("line") or 0))
        for one in document["shared"]["frames"]
    ]
    for profile in document["profiles"]:
        for stack, weight in zip(profile.get("samples", ()), profile.get("weights", ()), strict=True):
            yield tuple(frames[number] for number in stack), float(weight)
        opened, since = list[Frame](), 0.0
        for event in profile.get("events", ()):
            yield tuple(opened), event["at"] - since
            since = event["at"]
            opened = [*opened, frames[event["frame"]]] if event["type"] == "O" else opened[:-1]


def _v8_frame(node: Any) -> Frame:
    call = node["callFrame"]
    file = unquote(call["url"][7:]) if call["url"].startswith("file://") else call["url"]
    return Frame(call["functionName"] or "(anonymous)", file, call["lineNumber"] + 1)


def _v8_time(profile: Any) -> Samples:
    nodes = {node["id"]: node for node in profile["nodes"]}
    pending: list[tuple[Any, Stack]] = [(profile["nodes"][0], ())]
    while pending:
        node, above = pending.pop()
        frame, ticks = _v8_frame(node), node.get("positionTicks", ())
        for tick in ticks:
            yield (*above, frame._replace(line=tick["line"])), tick["ticks"]
        if frame.function != "(idle)":
            yield (*above, frame), node.get("hitCount", 0) - sum(tick["ticks"] for tick in ticks)
        pending += [(nodes[child], (*above, frame)) for child in node.get("children", ())]


def _v8_heap(node: Any, above: Stack) -> Samples:
    yield (stack := (*above, _v8_frame(node))), node["selfSize"]
    for child in node["children"]:
        yield from _v8_heap(child, stack)


def _perf_script(text: str) -> Samples:
    """Blocks of `ADDRESS SYMBOL` lines, innermost first, each followed by its `file:line` if known."""
    for block in text.split("\n\n"):
        frames = []
        for line in block.split("\n"):
            if call := re.fullmatch(r"\t +[0-9a-f]+ (.*?)(?:\+0x\w+)?(?: \((?:inlined|[/\[].*)\))?", line):
                frames.append(Frame(call[1], "??"))
            elif frames and (place := re.match(r" +(.+):(\d+)", line)):
                frames[-1] = frames[-1]._replace(file=place[1], line=int(place[2]))
        yield tuple(reversed(frames)), 1


def _callgrind(text: str) -> Samples:
    """Uncompressed output with `--separate-callers`, in which a function is named `f'caller'its caller`."""
    costs, homes = [], dict[str, str]()
    file, inlined, names, is_call = "", "", [""], False
    for line in text.split("\n"):
        key, _, value = line.partition("=")
        if key == "fl":
            file = inlined = value
        elif key in ("fi", "fe"):
            inlined = value
        elif key == "fn":
            names = [name for name in value.split("'") if not name.isdigit()] or [value]
            homes.setdefault(names[0], file)
            inlined = file
        elif line[:1].isdigit() and not is_call and len(figures := line.split()) > 1:
            costs.append((names, inlined, int(figures[0]), int(figures[1])))
        is_call = key == "calls"
    for (name, *callers), place, number, cost in costs:
        above = (Frame(caller, homes.get(caller, "")) for caller in reversed(callers))
        home = homes.get(name, "")
        own = (
            [Frame(name, home, number)] if place == home else [Frame(name, home), Frame(name, place, number)]
        )
        yield (*above, *own), cost


def _massif(text: str) -> Samples:
    """The heap at its peak: a tree from each allocating function up to its callers."""
    kind = "heap_tree=peak" if "heap_tree=peak" in text else "heap_tree=detailed"
    path: list[Frame] = []
    for line in text.rpartition(kind)[2].partition("\n#")[0].split("\n"):
        if node := _MASSIF_NODE.fullmatch(line):
            path[len(node[1]) - 1 :] = [_frame(node[4])]
            if node[2] == "0":
                yield tuple(reversed(path)), int(node[3])
