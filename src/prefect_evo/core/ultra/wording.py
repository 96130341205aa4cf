"""The result of ultracode, in sentences."""

from typing import Any

from prefect_evo.core.report.wording import cost
from prefect_evo.core.text import count


def describe_result(result: dict[str, Any]) -> list[str]:
    lines = [result["answer"], ""]
    if result["branch"]:
        lines.append(f"The change is on a branch. To take it: git merge {result['branch']}")
    elif result["folder"]:
        lines.append(f"The files are in {result['folder']}")
    elif result["config"]["mode"] != "chat":
        lines.append("No file was changed.")
    if result["broke_gates"]:
        lines.append("It breaks the gates, and no candidate did better.")
    elif result["passed"] is not None and (result["commit"] or not result["passed"]):
        lines.append("It passes the gates." if result["passed"] else "The gates fail, as they did before.")
    lines += [f"Caveat: {caveat}" for caveat in result["caveats"]]
    spent = cost(result) if result["tokens"] else "not known"
    return [*lines, f"Cost: {spent}, in {count(len(result['stages']), 'agent run')}."]
