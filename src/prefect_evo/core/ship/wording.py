"""A shipment in sentences, and as the text of a pull request."""

from typing import Any

from prefect_evo.core.config.schema import StudyConfig
from prefect_evo.core.report.wording import gain_line
from prefect_evo.core.text import fenced, figure, listing, markdown_text


def describe_shipment(shipment: dict[str, Any]) -> list[str]:
    name, branch = shipment["experiment"], shipment["branch"]
    lines = [
        f"{name} is on the branch {branch}. To take it: git merge {branch}"
        if branch
        else f"{name} is in {shipment['patch']}. To take it: git am {shipment['patch']}"
    ]
    lines += _findings(shipment)
    lines.append(f"The text for a pull request is in {shipment['text_file']}")
    return lines + [line for line in (shipment["pull_request"],) if line]


def pull_request_text(shipment: dict[str, Any], config: StudyConfig) -> str:
    commands = [config.benchmark, *(gate.command for gate in config.gates)]
    parts = [
        f"# {markdown_text(config.aim)}",
        "## Changes",
        "\n".join(f"- {markdown_text(step['hypothesis'])} ({step['id']})" for step in shipment["steps"]),
        f"## Evidence, on {shipment['onto'][:10]}",
        "\n".join(f"- {markdown_text(line)}" for line in _findings(shipment)),
        "The benchmark and the gates:",
        fenced("\n".join(commands), "sh"),
    ]
    return "\n\n".join(parts) + "\n"


def _findings(shipment: dict[str, Any]) -> list[str]:
    lines = []
    if shipment["headline"]:
        lines.append(gain_line(shipment["headline"], noisy=shipment["noisy"]))
    if shipment["gates"]:
        lines.append(f"These gates pass: {listing(shipment['gates'], 20)}")
    if held := shipment["holdout"]:
        lines.append(f"Held-out check: from {figure(held['baseline'])} to {figure(held['score'])}")
    if shipment["dropped"]:
        lines.append(f"Left out, since it does as well without: {listing(shipment['dropped'], 20)}")
    return lines + [f"Caveat: {caveat}" for caveat in shipment["caveats"]]
