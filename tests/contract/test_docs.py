"""The docs and the skills speak of commands, flags and keys that exist."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from prefect_evo.cli import main
from prefect_evo.config.schema import Automation, Llm, Search, StudyConfig, Ultracode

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


def test_the_reference_has_every_key_and_a_valid_example():
    reference = (ROOT / "docs/reference.md").read_text()
    keys = {*StudyConfig.model_fields} - {"search", "llm", "automation", "ultracode"}
    keys |= {f"search.{key}" for key in Search.model_fields} | {f"llm.{key}" for key in Llm.model_fields}
    keys |= {f"automation.{key}" for key in Automation.model_fields}
    keys |= {f"ultracode.{key}" for key in Ultracode.model_fields}
    assert keys <= set(re.findall(r"`([\w.]+)`", reference))
    example = tomllib.loads(re.search(r"```toml\n(.*?)```", reference, re.S)[1])
    assert len(StudyConfig.model_validate(example).gates) == 2


def test_the_packages_and_the_plugins_have_one_version():
    pyprojects = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text()) for folder in (".", "sdk/python")
    )
    manifests = ("sdk/node/package.json", ".claude-plugin/plugin.json", ".codex-plugin/plugin.json")
    versions = {one["project"]["version"] for one in pyprojects}
    assert len(versions | {json.loads((ROOT / name).read_text())["version"] for name in manifests}) == 1
