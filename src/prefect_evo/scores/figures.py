"""Reading one figure as people print it: its digits, its spread and its unit."""

import json
import math
import re
from typing import Any, NamedTuple

from prefect_evo.hooks.secrets import mask
from prefect_evo.scores.reading import NoScore
from prefect_evo.text import one_line
from prefect_evo.units import convert, is_measure, is_time, is_unit

_SEPARATORS = "'\u2019\u00a0\u2009\u202f"
NUMBER = (
    rf"[-+\u2212]?(?:(?:\d(?:[\d,:_.{_SEPARATORS}]*\d)?|\.\d+)(?:[eE][-+\u2212]?\d+)?"
    r"|(?i:nan|inf(?:inity)?)\b)"
)
"""Whatever looks like one number, including the forms that are then refused."""

_WORD = r"[^\W\d_]+"
_START = re.compile(rf"(?P<bracket>\((?=[\d.]{{1,30}} ?(?:±|\+/?-)))?[~\u2248]?\$?(?P<number>{NUMBER})")
_GROUPED = re.compile(
    rf"[-+]?[1-9]\d{{0,2}}((,\d{{3}}){{2,}}(\.\d+)?|,\d{{3}}\.\d+|([{_SEPARATORS}]\d{{3}})+(\.\d+)?)"
)
_CLOCK = re.compile(r"(?:(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?))|(?:(\d+):([0-5]\d\.\d+))")
_SPREAD = re.compile(r" {0,9}\(?(?:±|\+/?-) {0,9}\d[\d,.]*(?:[eE][-+]?\d+)?(?: ?%)?\)?")
_UNIT = re.compile(
    r"(?P<gap>\s{0,9})(?P<unit>[%\u00d7]|(?:(?:[kKMGT]|thousand|million|billion) (?=\w+(?:/|s\b)))?"
    rf"{_WORD}(?: ?/ ?{_WORD})*"
    rf"|(?:/{_WORD})+)(?: per (?P<per>{_WORD}))?"
)
_PART = re.compile(rf"(?P<gap>,? (?:and )?|)(?P<number>\d+(?:\.\d+)?) ?(?P<unit>{_WORD})(?![/=:])")
_CONTINUED = re.compile(r"[-\u2013]\d| ?[x\u00d7*] ?10(?:\^|\*\*|[\u207b\u00b2\u00b3\u00b9\u2070-\u2079])|\^")


class Figure(NamedTuple):
    """A number with its unit, and the text that follows them."""

    value: float
    unit: str = ""
    rest: str = ""


def starts_figure(text: str) -> bool:
    """Whether the text begins with a number, readable or not."""
    return bool(_START.match(text))


def read_figure(text: str, where: str) -> Figure:
    """The figure that the text begins with. `where` names it in a refusal."""
    start = _START.match(text)
    if not start:
        raise _refusal(where, text, "not a finite number")
    digits, rest = start["number"], text[start.end() :]
    if clock := _CLOCK.fullmatch(digits):
        unit, after = _unit(rest)
        if unit and convert(1, unit, "s") not in (1, None):
            raise _ambiguous(where, text)
        parts = [float(part) for part in clock.groups() if part]
        seconds = round(sum(part * 60**n for n, part in enumerate(parts[::-1])), 9)
        return Figure(number(seconds, where), "s", after if is_time(unit) else rest)
    value = number(digits, where)
    if duration := _duration(text[start.start("number") :], where):
        return duration
    spaced = re.fullmatch(r"\D?\d{1,3}", digits) and re.match(r" \d{3}(?!\d)", rest)
    if spaced or _CONTINUED.match(rest):
        raise _ambiguous(where, text)
    if spread := _SPREAD.match(rest):
        rest = rest[spread.end() :]
    unit, rest = _unit(rest)
    if unit and (rest[:1].isdigit() or (_is_long_time(unit) and re.match(r",? \d", rest))):
        raise _ambiguous(where, text)
    return Figure(value, unit, rest)


def lone_figure(value: Any, where: str) -> Figure:
    """A JSON value or a line that is one figure, with perhaps its unit and its error, and nothing else."""
    if not (isinstance(value, str) and starts_figure(text := value.strip())):
        return Figure(number(value, where))
    figure = read_figure(text, where)
    rest = figure.rest
    if spread := _SPREAD.match(rest):
        rest = _unit(rest[spread.end() :])[1]
    if rest or (figure.unit and not is_unit(figure.unit)):  # `2 warnings` is no score.
        raise _refusal(where, value, "not just a number and its unit")
    return figure


def number(value: Any, where: str) -> float:
    """A JSON value or a run of digits as a finite number."""
    shown = value
    if isinstance(value, str):
        value = value.strip().replace("\u2212", "-")
        if _GROUPED.fullmatch(value):
            value = re.sub(f"[,{_SEPARATORS}]", "", value)
        elif re.fullmatch(NUMBER, value) and re.search(rf"[,:{_SEPARATORS}]|\.\d*\.", value):
            raise _ambiguous(where, value)
    try:
        found = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        found = math.nan
    if not math.isfinite(found):
        raise _refusal(where, shown, "not a finite number")
    return found


def shown_line(line: str) -> str:
    """A line of output, safe to store and to show."""
    return one_line(mask(line))


def _unit(text: str) -> tuple[str, str]:
    """The unit that follows a number, if one does, and the text after it."""
    match = _UNIT.match(text)
    if not match:
        return "", text
    unit, rest = re.sub(" ?/ ?", "/", match["unit"]), text[match.end() :]
    if match["per"] and is_time(match["per"]):
        unit += f"/{match['per']}"
    if not match["gap"]:
        return unit, rest
    next_field = re.match(r"[\w@.-]{0,40}[:=]|[\d_]|-\w", rest) and not is_time(unit.strip("hd"))
    # In `calls 3 min 1 max 9`, min is no unit.
    if next_field or (unit == "min" and re.match(r"\s*[:=]|\s+[\d.]+\D{0,12}\b(max|avg|mean)\b", rest)):
        return "", text
    if re.match(r"\s+-?\d", rest) and unit[1:] and unit.isalpha() and not is_measure(unit):
        return "", text  # The name of the next figure, as in `loss 0.5 lr 0.1`.
    plural = re.search("[a-z]{2}[^sui]s$", unit)
    return (unit, rest) if plural or is_unit(unit) else ("", text)


def _duration(text: str, where: str) -> Figure | None:
    """A duration in several units, such as `1m3.5s` or `2 min 5 s`, in seconds."""
    parts: list[tuple[float, float]] = []
    end = 0
    while part := _PART.match(text, end):
        scale = 60.0 if part["unit"] == "m" else convert(1.0, part["unit"], "s")
        if not scale or (parts and (scale >= parts[-1][1] or ("," in part["gap"] and parts[-1][1] < 60))):
            break
        if parts and (not parts[-1][0].is_integer() or float(part["number"]) * scale > parts[-1][1]):
            if parts[-1][1] < 60 and part["gap"]:
                break
            raise _ambiguous(where, text)
        parts.append((float(part["number"]), scale))
        end = part.end()
    if len(parts) < 2:
        return None
    if text[end : end + 1].isdigit() or (parts[-1][1] >= 60 and re.match(r",? \d", text[end:])):
        raise _ambiguous(where, text)
    seconds = round(math.fsum(amount * scale for amount, scale in parts), 12)
    return Figure(number(seconds, where), "s", text[end:])


def _is_long_time(unit: str) -> bool:
    return unit == "m" or (convert(1.0, unit, "s") or 0) >= 60


def _ambiguous(where: str, text: str) -> NoScore:
    return _refusal(where, text, "ambiguous; print a plain number such as 1234.5")


def _refusal(where: str, value: Any, cause: str) -> NoScore:
    shown = "a list or an object" if isinstance(value, list | dict) else json.dumps(value, ensure_ascii=False)
    return NoScore(f"{where} is {one_line(mask(shown), 60)}, which is {cause}")
