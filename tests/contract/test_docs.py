"""The docs and the skills speak of commands, flags and keys that exist, as they are declared."""

import json
import re
import runpy
import tomllib
from dataclasses import fields
from pathlib import Path

import pytest

from prefect_evo.cli import main
from prefect_evo.config.schema import StudyConfig
from prefect_evo.report.summary import ExperimentView, Summary

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("skills/*/*.md"), *ROOT.glob("agents/*.md")]
PAGES += [*ROOT.glob("examples/**/*.md"), *ROOT.glob("benchmarks/*.md"), *ROOT.glob("sdk/*/README.md")]
PAGES += [ROOT / "CHANGELOG.md"]
REFERENCE = ROOT / "docs/reference.md"

_NAME = r"(?:gate|import|provider) \w+|config (?:get|set|unset)|(?!sends)[a-z]+"
COMMAND, LINK = (
    re.compile(rf"(?:`|^|run |v1 )pevo ({_NAME})([^`\n]*)", re.M),
    re.compile(r"\]\((?!http)([^)]+)"),
)


def name_of(page):
    return str(page.relative_to(ROOT))


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_patterns_find_what_the_readme_has():
    readme = (ROOT / "README.md").read_text()
    assert {"init", "optimize", "ship"} <= {command for command, _ in COMMAND.findall(readme)}
    assert "docs/reference.md" in LINK.findall(readme)


@pytest.mark.parametrize("page", sorted(PAGES), ids=name_of)
def test_commands_and_flags_exist(page, capsys):
    for command, rest in COMMAND.findall(page.read_text()):
        with pytest.raises(SystemExit, match=r"^0$"):
            main([*command.split(), "--help"])
        assert set(re.findall(r"--[a-z-]+", rest)) <= set(re.findall(r"--[a-z-]+", capsys.readouterr().out))


@pytest.mark.parametrize("page", sorted(PAGES), ids=name_of)
def test_links_lead_to_files_and_headings_that_exist(page):
    broken = []
    for link in LINK.findall(prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert not broken


def test_the_reference_is_what_its_script_writes():
    rewritten = runpy.run_path(str(ROOT / "scripts/write_reference.py"))["rewritten"]
    page = REFERENCE.read_text()
    assert page == rewritten(page), "Run python scripts/write_reference.py"
    assert page == rewritten(page.replace("- `max_dollars`", "- `dollars`")) and "- `max_dollars`" in page


def test_the_reference_names_each_field_of_the_status():
    section = REFERENCE.read_text().partition("## JSON")[2].partition("\n#")[0]
    section = re.sub(r" is `.*", "", section)  # The values of one field may be the names of others.
    declared = {field.name for model in (Summary, ExperimentView) for field in fields(model)}
    assert declared - set(re.findall(r"`(\w+)`", section)) == set()


def test_the_references_example_is_valid():
    example = re.search(r"```toml\n(.*?)```", REFERENCE.read_text(), re.S)[1]
    assert len(StudyConfig.model_validate(tomllib.loads(example)).gates) == 2


def test_the_packages_and_the_plugins_have_one_version():
    pyprojects = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text()) for folder in (".", "sdk/python")
    )
    manifests = ("sdk/node/package.json", ".claude-plugin/plugin.json", ".codex-plugin/plugin.json")
    versions = {one["project"]["version"] for one in pyprojects}
    assert len(versions | {json.loads((ROOT / name).read_text())["version"] for name in manifests}) == 1
