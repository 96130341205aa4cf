"""Finding the figure that belongs to a name in free text: log lines and simple tables."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from prefect_evo.scores.figures import NUMBER, read_figure, shown_line, starts_figure
from prefect_evo.scores.reading import NoScore, Output, Reading
from prefect_evo.text import listing
from prefect_evo.units import is_measure, is_time, is_unit

_LONGEST_LINE = 4096
_MOST_ROWS = 1000
_MISSING = re.compile(r"(?:n/?a|none|null|undefined|unknown|failed|error|timeout)\b|[<>]=? ?\d", re.I)
_LABEL_UNIT = re.compile(
    r"[(\[](?:[^()\[\]]{0,30}(?:\bin|,) )?([^()\[\]]{1,20})[)\]]|(?:\bin|,) (\S{1,20})\s*$"
)
_COLON = re.compile(r"""["']?\s*[:=]\s*["']?""")
_WORDS_AND_COLON = re.compile(
    r"(?P<words>(?:[^:=,;|()\[\]]|[(\[][^()\[\]]{0,40}[)\]]){1,80})(?P<sign>[:=]\s*)"
)
_SPACE = re.compile(
    r"(?P<words> ?[(\[][^()\[\]]{1,20}[)\]])?(?:\s*[|\u2502]\s*|\s+(?:(?:is|of|was)\s+)?)", re.I
)
_SUMMARY = re.compile(r"\b(?:final|best|total|overall|average|avg|mean|median|geomean)\b", re.I)
_QUALIFIER = re.compile(r" (?:taken|elapsed|used|usage|spent|total|mean|avg|median|value|score|rate)", re.I)
_LOG_LEVELS = {"trace", "debug", "info", "warn", "warning"}
_CELL_BORDER = re.compile(r"\s*[|\u2502\u2503\t]\s*|\s{2,}")


class _Mention(NamedTuple):
    """A place where a name has a figure."""

    rank: int
    """The lowest is used: 0 for `name: 1`, 1 for `name of something: 1`, and 2 for `name 1`."""
    line: str
    start: int
    end: int
    words: str
    """What stands between the name and the figure."""
    figure_at: int
    doubtful: bool = False


def name_pattern(name: str) -> re.Pattern[str]:
    """A name as a whole word, in any case, with spaces, hyphens and underscores taken as the same."""
    words = map(re.escape, re.split(r"[ _-]", name))
    return re.compile(r"(?<![\w-])" + "[ _-]".join(words) + r"(?![\w-])", re.IGNORECASE)


def named_figure(output: Output, name: str) -> Reading | None:
    """The last figure with this name, or None if there is none. One that is in doubt is refused."""
    pattern = name_pattern(name)
    streams = [
        (text, [found for line in lines for found in _mentions(line[-_LONGEST_LINE:], pattern)])
        for text, lines in zip((output.stdout, output.stderr), output.noted, strict=True)
    ]
    for rank in range(3):
        for text, mentions in streams:
            if found := [mention for mention in mentions if mention.rank == rank]:
                return _last(found, name, text)
    return _column(output.stdout, name) or _column(output.stderr, name)


def _mentions(line: str, pattern: re.Pattern[str]) -> Iterator[_Mention]:
    for label in pattern.finditer(line):
        start, end = label.span()
        colon = _COLON.match(line, end)
        if colon and (starts_figure(line[colon.end() :]) or _MISSING.match(line, colon.end())):
            yield _Mention(0, line, start, end, "", colon.end())
            continue
        near = _SPACE.match(line, end)
        near = near if near and starts_figure(line[near.end() :]) else None
        far = _WORDS_AND_COLON.match(line, end)
        clock = far and re.fullmatch(r"\d:\d", line[far.end(1) - 1 : far.end(1) + 2])
        far = far if far and not clock and starts_figure(line[far.end() :]) else None
        # In `Run 3: 0.9` and `latency 99th: 12`, the number is part of the label.
        numbered = near and far and re.fullmatch(r"\d+(\s*|(st|nd|rd|th)\b.*)", line[near.end() : far.end(1)])
        if near and not numbered:
            doubtful = _may_trail(line, start, end) or bool(far and _may_be_label(line[near.end() :], far))
            yield _Mention(2, line, start, end, near["words"] or "", near.end(), doubtful)
        elif far and not _is_next_field(far):
            yield _Mention(1, line, start, end, far["words"], far.end(), _hides_figure(far["words"]))


def _may_trail(line: str, start: int, end: int) -> bool:
    """Whether the name may follow its figure, as in `1500 requests 3 errors`."""
    name = line[start:end]
    counted = name.lower().endswith("s") and not name.lower().endswith("ss")
    after_number = re.search(r"\d\s{0,9}$", line[max(0, start - 10) : start])
    ends_in_number = re.search(r"(?<![\w/])\d[\d.,]*\W*$", line[-40:])
    return bool(after_number and (counted or is_unit(name)) and not ends_in_number)


def _may_be_label(text: str, far: re.Match[str]) -> bool:
    """Whether a bare whole number may qualify the name, as in `loss 10 epochs: 0.5`."""
    whole = re.match(r"\d+ ([^\W\d_]+)", text)
    return bool(whole and not is_measure(whole[1]) and far["sign"] != "=")


def _is_next_field(far: re.Match[str]) -> bool:
    """Whether the figure has a name of its own, as in `computing loss batch=3`."""
    words = re.sub(r" ?[(\[][^()\[\]]*[)\]]", "", far["words"])
    tight = far["sign"] == "=" and not words.endswith(" ")
    is_apart = bool(re.search(r"\. |\S\s\s+\S", words))
    return is_apart or (tight and " " in words and not _QUALIFIER.fullmatch(words))


def _hides_figure(words: str) -> bool:
    """Whether the name's own figure may be among the words, as in `time was about 3.2 s count: 9`."""
    unbracketed = re.sub(r"[(\[][^()\[\]]*[)\]]", "", words)
    for match in re.finditer(rf"(?<![\w@.])({NUMBER}) ?([^\W\d_]*)", unbracketed):
        if ("." in match[1] or is_time(match[2])) and unbracketed[match.end() :].strip() + match[2]:
            return True
    return any(_MISSING.fullmatch(word) for word in words.split()[:-1])


def _last(found: list[_Mention], name: str, text: str) -> Reading:
    last = found[-1]
    line = shown_line(last.line)
    if last.doubtful:
        raise NoScore(f'more than one number may belong to {name} in "{line}"; print it as "{name}: NUMBER"')
    label = _label(last)
    if label and not _SUMMARY.search(label) and any(_label(other) != label for other in found):
        raise NoScore(
            f"several cases have a figure named {name!r} ({listing(shown_line(m.line) for m in found[-5:])})"
            "; choose one by giving --metric more of its words, or print a METRIC line"
        )
    value, unit, _ = read_figure(last.line[last.figure_at :], name)
    if not is_measure(unit):
        unit = _label_unit(last.words) or unit or (_header_unit(text, last) if last.rank == 2 else "")
    warnings = (f"{name} appears {len(found)} times, and the last one is the score",) if found[1:] else ()
    return Reading(value, f"the figure {name}", unit, len(found), line=line, warnings=warnings)


def _label(mention: _Mention) -> str:
    """The words that tell one case from another. Numbers do not: a log counts its steps."""
    words = f"{mention.line[max(0, mention.start - 200) : mention.start]} {mention.words}"
    words = _LABEL_UNIT.sub(lambda match: "" if _label_unit(match[0]) else match[0], words)
    words = re.sub(r"\d[\d.,:]* ?([^\W\d_]+)?", lambda m: "" if is_unit(m[1] or "s") else m[1], words)
    return " ".join(word for word in re.findall(r"[^\W\d_]+", words.lower()) if word not in _LOG_LEVELS)


def _label_unit(label: str) -> str:
    """The unit in `time (ms)`, `time [ms]`, `time in ms` or `Name (time in ms)`."""
    for match in _LABEL_UNIT.finditer(label):
        unit = (match[1] or match[2]).strip()
        if is_unit(unit) and unit != "n":
            return unit
    suffix = re.search(r"[_ ](\w{1,3}|\w{1,9}/\w{1,3})$", label)
    return suffix[1] if suffix and suffix[1] != "min" and is_measure(suffix[1]) else ""


def _cells(line: str) -> list[str]:
    return _CELL_BORDER.split(line[:_LONGEST_LINE].strip(" \t|\u2502\u2503"))


def _is_rule(line: str) -> bool:
    return bool(line.strip()) and not re.search(r"\w", line)


def _header_unit(text: str, mention: _Mention) -> str:
    """The unit that the header of a table gives to the column of this figure."""
    at = text.rfind(mention.line)
    if at < 0 or len(_cells(mention.line)) < 2:
        return ""
    column = len(_cells(mention.line[: mention.figure_at] + "0")) - 1
    for line in reversed(text[:at].splitlines()[-_MOST_ROWS:]):
        header = _cells(line)
        if not line.strip():
            break
        if _is_rule(line) or any(map(starts_figure, header[1:])):
            continue
        units = [
            _label_unit(cell) or (cell if is_measure(cell) and cell.lower() != "min" else "")
            for cell in header
        ]
        if len(header) == len(_cells(mention.line)):
            return units[column] or units[0]
        if len(header) == len(_cells(mention.line)) - 1 and line[0].isspace():  # The names have no heading.
            return units[column - 1]
        if any(units[1:]):
            raise NoScore(
                f'the columns of "{shown_line(mention.line)}" do not line up with "{shown_line(line)}", '
                "so its unit is unknown; print the unit after the number"
            )
        return units[0]
    return ""


def _column(text: str, name: str) -> Reading | None:
    """The figure under a heading with this name, in a table of one row."""
    pattern, lines = name_pattern(name), text.splitlines()
    headings = [index for index, line in enumerate(lines) if pattern.search(line)]
    for index in reversed(headings[-20:]):
        header = _cells(lines[index])
        columns = [n for n, cell in enumerate(header) if pattern.fullmatch(_LABEL_UNIT.sub("", cell).strip())]
        if len(columns) != 1 or len(header) < 2:
            continue
        rows = []
        for line in lines[index + 1 : index + _MOST_ROWS]:
            if not _is_rule(line):
                if len(cells := _cells(line)) < 2:
                    break
                rows.append((cells, line))
        if not rows or len(rows[0][0]) != len(header) or not starts_figure(cell := rows[0][0][columns[0]]):
            continue
        if rows[1:] or sum(_cells(lines[other]) == header for other in headings) > 1:
            raise NoScore(f"the column {name} has several rows; choose one by giving --metric the row's name")
        figure = read_figure(cell, name)
        unit = figure.unit or _label_unit(header[columns[0]])
        return Reading(figure.value, f"the column {name}", unit, line=shown_line(rows[0][1]))
    return None
