"""The docs and the skills speak of commands, flags and keys that exist, as they are declared."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from prefect_evo.cli import main
from prefect_evo.config.schema import SETTINGS, StudyConfig
from prefect_evo.outcome import Outcome

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("skills/*/*.md"), *ROOT.glob("agents/*.md")]
PAGES += ROOT.glob("examples/**/*.md")


_NAME = r"(?:gate|import|provider) \w+|config (?:get|set|unset)|(?!sends)[a-z]+"
COMMAND, LINK = (
    re.compile(rf"(?:`|^|run |v1 )pevo ({_NAME})([^`\n]*)", re.M),
    re.compile(r"\]\((?!http)([^)#]+)"),
)


def test_the_patterns_find_what_the_readme_has():
    readme = (ROOT / "README.md").read_text()
    assert {"init", "optimize", "ship"} <= {command for command, _ in COMMAND.findall(readme)}
    assert "docs/reference.md" in LINK.findall(readme)


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_flags_and_links_exist(page, capsys):
    text = page.read_text()
    for command, rest in COMMAND.findall(text):
        with pytest.raises(SystemExit, match=r"^0$"):
            main([*command.split(), "--help"])
        assert set(re.findall(r"--[a-z-]+", rest)) <= set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    for link in LINK.findall(text):
        assert (page.parent / link).exists()


def rows(first_column):
    """The rows of the reference's tables that begin with this column, without links and code marks."""
    text = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", (ROOT / "docs/reference.md").read_text()).replace("`", "")
    for table in re.findall(rf"^\| {first_column} \|.*?\n\n", text, re.M | re.S):
        header, _, *body = (
            [cell.strip() for cell in row.split("|")[1:-1]] for row in table.splitlines()[:-1]
        )
        yield from (dict(zip(header, row, strict=True)) for row in body)


def test_the_references_tables_of_settings_are_the_fields():
    assert sorted(row["Key"] for row in rows("Key")) == sorted(SETTINGS)
    for row in rows("Key"):
        key, setting = row["Key"], SETTINGS[row["Key"]]
        assert f"{row['Meaning']}. ".startswith(f"{setting.help}. "), key
        assert row["Flag"] == "".join(re.findall(r"--[a-z-]+", setting.flag)), key
        assert row.get("Effect", "") == setting.effect, key
        assert (row["Default"] == "required") == (setting.default is ...), key
        if setting.default not in (..., None, "", []):  # Otherwise the cell says what pevo does without it.
            table, _, name = key.rpartition(".")
            written = {table: {name: row["Default"]}} if table else {name: row["Default"]}
            assert StudyConfig.without_benchmark(**written).by_key()[key] == setting.default, key


def test_the_reference_has_each_outcome_under_its_status():
    status, documented = "", {}
    for row in rows("Status"):
        status = row["Status"] or status
        documented |= dict.fromkeys(row["Outcome"].split(", "), status)
    assert documented == {outcome: outcome.status for outcome in Outcome if outcome is not Outcome.PASSED}


def test_the_references_example_is_valid():
    example = re.search(r"```toml\n(.*?)```", (ROOT / "docs/reference.md").read_text(), re.S)[1]
    assert len(StudyConfig.model_validate(tomllib.loads(example)).gates) == 2


def test_the_packages_and_the_plugins_have_one_version():
    pyprojects = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text()) for folder in (".", "sdk/python")
    )
    manifests = ("sdk/node/package.json", ".claude-plugin/plugin.json", ".codex-plugin/plugin.json")
    versions = {one["project"]["version"] for one in pyprojects}
    assert len(versions | {json.loads((ROOT / name).read_text())["version"] for name in manifests}) == 1
