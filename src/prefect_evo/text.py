"""Making other programs' output safe to show and to quote."""

import math
import re
from collections.abc import Iterable

USUAL_DIGITS = 6
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B])")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufeff]")
INVISIBLE = re.compile(
    r"[\xad\u034f\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891\u08e2\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    r"\u200b-\u200f\u2028-\u202e\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    r"\U000110bd\U000110cd\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    r"\U000e0000-\U000e0fff]"
)
"""Unicode's format characters, and the others that are drawn as nothing."""
_WORKFLOW_COMMAND = re.compile(
    r"(?<=##)(?=\[)|(?<=(?<!\w):)(?=:([a-z]+-[a-z-]+|debug|notice|warning|error|(end)?group|echo)(\s|::))",
    re.IGNORECASE,
)


def decoded(content: bytes) -> str:
    """A user's text, the same with or without a BOM and CRLF."""
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def plain(text: str) -> str:
    """Drop colour codes and whatever else could drive a terminal."""
    return _CONTROLS.sub("", re.sub(r"\r\n?", "\n", _ESCAPES.sub("", text)))


def visible(text: str) -> str:
    """Also drop what a reader cannot see."""
    return INVISIBLE.sub(lambda found: " " if found[0].isspace() else "", plain(text))


def code_point(character: str) -> str:
    return f"U+{ord(character):04X}"


def spelled_out(text: str) -> str:
    """For code and output, in which a character that cannot be seen may be what matters."""
    return INVISIBLE.sub(lambda found: f"<{code_point(found[0])}>", plain(text))


def logged(text: str) -> str:
    """For a terminal or a log. GitHub's runner obeys commands that it finds in a step's output."""
    return _WORKFLOW_COMMAND.sub(" ", plain(text))


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(visible(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def tail(text: str, limit: int = 3000) -> str:
    text = spelled_out(text).strip()
    return text if len(text) <= limit else "…" + text[-(limit - 1) :]


def fenced(text: str, language: str = "data") -> str:
    """Quote text in a fence that nothing inside it can close."""
    fence = "`" * max((len(run) + 1 for run in re.findall("```+", text)), default=3)
    return f"{fence}{language}\n{text}\n{fence}"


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


def digits_for(changes: Iterable[tuple[float, float]], least: int = USUAL_DIGITS) -> int:
    """How many digits it takes to show each change from one figure to another, to a tenth of its size."""

    def shows(old: float, new: float) -> bool:
        shown = float(format_number(new, "", digits)) - float(format_number(old, "", digits))
        return math.isclose(old, new, rel_tol=1e-13) or abs(shown - (new - old)) <= abs(new - old) / 10

    digits = least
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
