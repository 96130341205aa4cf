"""What `pevo compare` found, as text and as Markdown."""

from typing import Any

from prefect_evo.inert import markdown_text
from prefect_evo.report.sections import markdown_table, text_table
from prefect_evo.report.status import pairing_line
from prefect_evo.text import count, digits_for, fenced, format_number, listing, one_line, percent

_VERDICTS = {
    "better": "is better than",
    "worse": "is worse than",
    "same": "is the same as",
    "inconclusive": "could not be told from",
}
_HEADINGS = ("Case", "Outcome", "Old", "New", "Gain", "95% interval")


def is_regression(result: dict[str, Any]) -> bool:
    """Whether the score is worse, or one of a benchmark tool's cases."""
    scored = [one for one in result["cases"] if one["scored"]]
    return any(one["outcome"] == "worse" for one in (result, *scored))


def as_text(result: dict[str, Any], old: str, new: str) -> list[str]:
    table = text_table([_HEADINGS, *_rows(result)])
    return [
        _verdict(result, one_line(old), one_line(new)),
        *table,
        *_method(result),
        *_culprit(result),
        *_profile(result),
    ]


def as_markdown(result: dict[str, Any], old: str, new: str) -> list[str]:
    table = markdown_table([_HEADINGS, *_rows(result)])
    title = f"### {markdown_text(_verdict(result, old, new))}"
    lines = [title, "", *table, "", *map(markdown_text, (*_method(result), *_culprit(result)))]
    return [*lines, "", fenced("\n".join(profile), "text")] if (profile := _profile(result)) else lines


def _culprit(result: dict[str, Any]) -> list[str]:
    if "bisect" not in result:
        return []
    if not (found := result["bisect"]):
        return ["There is no loss to bisect."]
    what = f"the case {found['case']}" if found["case"] else "it"
    lines = [
        f"{found['commit'][:10]} made {what} worse, by {found['share']:.0%} of the loss: {found['subject']}"
    ]
    if others := listing(one[:10] for one in found["unmeasured"]):
        lines.append(f"Or it was one of those just before it, which could not be measured: {others}")
    return lines


def _profile(result: dict[str, Any]) -> list[str]:
    return list(result["bisect"]["profile"]) if result.get("bisect") else []


def _verdict(result: dict[str, Any], old: str, new: str) -> str:
    verdict = f"{new} {_VERDICTS[result['outcome']]} {old}"
    worse = sum(one["outcome"] == "worse" for one in result["cases"])
    if worse and result["outcome"] != "worse":
        return f"{verdict}, and worse in {count(worse, 'case')}."
    return f"{verdict}."


def _rows(result: dict[str, Any]) -> list[list[str]]:
    cases = result["cases"]
    is_only_case = len(cases) == 1 and cases[0]["scored"]
    return [_row(one) for one in (*(() if is_only_case else [result | {"name": "the score"}]), *cases)]


def _row(one: dict[str, Any]) -> list[str]:
    gain, low, high = ("-" if one[key] is None else percent(one[key]) for key in ("gain", "low", "high"))
    old, new = one["old_score"], one["new_score"]
    digits = digits_for([(old, new)] if one["outcome"] in ("better", "worse") else [])
    scores = (format_number(score, one["unit"], digits) for score in (old, new))
    interval = "-" if one["low"] == one["high"] else f"{low} to {high}"
    return [one["name"], one["outcome"], *scores, gain, interval]


def _method(result: dict[str, Any]) -> list[str]:
    lines = [f"It took {count(result['pairs'], 'pair')} of runs."]
    if result["min_gain"]:
        lines.append(f"A change of under {percent(result['min_gain'])} counts as the same.")
    if result["pairing"]:
        lines.append(pairing_line(result["pairing"]))
    if result["outcome"] == "inconclusive":
        return [" ".join(lines), "A longer --measure-time may settle it."]
    return [" ".join(lines)]
