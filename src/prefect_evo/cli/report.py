"""`pevo report`."""

import sys
from argparse import Namespace
from pathlib import Path

from prefect_evo.cli.common import among_agents, open_study, remark
from prefect_evo.errors import PevoError
from prefect_evo.report.render import FORMATS, render
from prefect_evo.text import one_line


def report(arguments: Namespace) -> None:
    output = arguments.output and Path(arguments.output)
    usual = FORMATS.get(output.suffix[1:].lower(), "text") if output else "text"
    asked = (arguments.format or ("json" if arguments.json else usual)).strip().lower()
    kind = FORMATS.get(asked, asked)
    if kind not in FORMATS.values() or (arguments.json and kind != "json"):
        raise PevoError(
            f"The format cannot be {one_line(asked, 40)!r}{' with --json' if arguments.json else ''}.",
            "choose one of text, markdown, html, json and csv.",
        )
    with open_study(arguments) as study:
        text = render(study, kind, holdout=not among_agents())
    if output:  # Excel takes a file without a BOM for the system's code page.
        output.write_text(text, encoding="utf-8-sig" if kind == "csv" else "utf-8", newline="")
        remark(f"Wrote {output}")
    else:
        sys.stdout.write(text)
    if arguments.publish:
        from prefect_evo.cli.flows import run_flow
        from prefect_evo.cli.live import showing_progress

        with showing_progress():
            run_flow("report", repo=str(study.repo.root), study=study.name)
