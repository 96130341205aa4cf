"""Making other programs' output safe to show and to quote."""

import math
import re
from collections.abc import Iterable

USUAL_DIGITS = 6
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B])")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufeff]")


def decoded(content: bytes) -> str:
    """A user's text, the same with or without a BOM and CRLF."""
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def plain(text: str) -> str:
    """Drop colour codes and whatever else could drive a terminal."""
    return _CONTROLS.sub("", re.sub(r"\r\n?", "\n", _ESCAPES.sub("", text)))


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(plain(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def tail(text: str, limit: int = 3000) -> str:
    text = plain(text).strip()
    return text if len(text) <= limit else "…" + text[-(limit - 1) :]


def fenced(text: str, language: str = "data") -> str:
    """Quote text in a fence that nothing inside it can close."""
    fence = "`" * max((len(run) + 1 for run in re.findall("```+", text)), default=3)
    return f"{fence}{language}\n{text}\n{fence}"


def markdown_text(text: str) -> str:
    """One line that holds no link, image or HTML if read as Markdown, and looks the same if not."""
    return re.sub(r"<|\]|:(?=//)|www(?=\.)", "\\g<0>\u200b", one_line(text, 600))


def listing(names: Iterable[str], most: int = 5) -> str:
    items = [one_line(name, 120) for name in names]
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def format_number(value: float | None, unit: str = "", digits: int = USUAL_DIGITS) -> str:
    if value is None:
        return "-"
    text = f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"
    return text + (unit if unit in ("", "%", "x") else f" {unit}")


def roughly(value: float, unit: str, digits: int = 3) -> str:
    """Unlike `format_number`, this rounds a large number too."""
    return format_number(float(f"{value:.{digits}g}"), unit)


def digits_for(changes: Iterable[tuple[float, float]]) -> int:
    """How many digits it takes to show each change from one figure to another, to a tenth of its size."""

    def shows(old: float, new: float) -> bool:
        shown = float(format_number(new, "", digits)) - float(format_number(old, "", digits))
        return math.isclose(old, new, rel_tol=1e-13) or abs(shown - (new - old)) <= abs(new - old) / 10

    digits = USUAL_DIGITS
    for change in changes:
        while digits < 15 and not shows(*change):
            digits += 1
    return digits


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def percent(fraction: float) -> str:
    """A fraction to three digits. One that is under 100% never reads as 100%."""
    rounded = float(f"{100 * fraction:.3g}")
    return format_number(99.9 if rounded == 100 and fraction < 1 else rounded, "%")


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def duration(seconds: float) -> str:
    """Roughly, in the largest unit of which there are at least two."""
    size, unit = (3600, "hour") if seconds >= 7200 else (60, "minute") if seconds >= 120 else (1, "second")
    return count(max(0, round(seconds / size)), unit)
