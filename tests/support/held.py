"""Findings put straight into the store, for tests of what is shown and shipped."""

from prefect_evo.findings import Finding, State, outcome_of_win
from prefect_evo.repo.project import find_repo
from prefect_evo.study.records import ended
from prefect_evo.study.store import Study

MEMORY = Finding("memory", State.HELD, "peak memory rose from 20 MB to 45 MB", level=45, reach=50)


def stored(project, name="default"):
    return Study(find_repo(project.root), name)


def with_findings(project, number, *findings):
    """Give a win these findings in place of its own of the same checks, and the status that follows."""
    with stored(project) as study:
        win, checks = study.find(str(number)), {one.check for one in findings}
        findings = [*(one for one in win.findings if one.check not in checks), *findings]
        study.update(win, **ended(outcome_of_win(findings), win.reason), findings=findings)


def hold(project, *numbers):
    for number in numbers:
        with_findings(project, number, MEMORY)
