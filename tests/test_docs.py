"""The docs and the skills speak of commands, flags and keys that exist."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from prefect_evo.cli import main
from prefect_evo.core.config.schema import Automation, Llm, Search, StudyConfig, Ultracode

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("skills/*/*.md"), *ROOT.glob("agents/*.md")]
PAGES += ROOT.glob("examples/**/*.md")


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_flags_and_links_exist(page, capsys):
    text = page.read_text()
    name = r"(?:gate|import|provider) \w+|config (?:get|set|unset)|(?!sends)[a-z]+"
    for command, rest in re.findall(rf"(?:`|^|run |v1 )pevo ({name})([^`\n]*)", text, re.M):
        with pytest.raises(SystemExit, match=r"^0$"):
            main([*command.split(), "--help"])
        assert set(re.findall(r"--[a-z-]+", rest)) <= set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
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
