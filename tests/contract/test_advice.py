"""Each command and flag that the source names in its messages is one that `pevo` takes."""

import ast
import re
from argparse import _SubParsersAction
from pathlib import Path

import pytest

from prefect_evo.cli.parser import build_parser

ROOT = Path(__file__).parents[2]
FOLDERS = [ROOT / name for name in ("src/prefect_evo", "flows", "tasks", "blocks", "hooks")]
FLAG = r"(?<![\w-])--[a-z][a-z-]*[a-z](?![\w{-])"
PROSE = {"cannot", "installed", "is", "wrote"}
"""Words after `pevo` that are no command. Neither is one that ends in s, as in "pevo needs"."""
OTHERS = {"--approve", "--benchmark-columns", "--cached", "--detach", "--exporters", "--init"}
OTHERS |= {"--add", "--global", "--num-gpus", "--resources"}
"""The flags of other programs that our advice names."""


def commands_of(parser, name="pevo"):
    """The flags of each command, by its words."""
    found = {name: {flag for action in parser._actions for flag in action.option_strings}}
    for action in parser._actions:
        if isinstance(action, _SubParsersAction):
            for word, inner in action.choices.items():
                found |= commands_of(inner, f"{name} {word}")
    return found


COMMANDS = commands_of(build_parser())


def text_of(node):
    """A string as it reads, with `{}` for each value in it."""
    if isinstance(node, ast.JoinedStr):
        return "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def strings_in(path):
    """A module's strings without its docstrings, or a script's lines without its comments."""
    if path.suffix == ".js":
        return [line for line in path.read_text().splitlines() if not line.lstrip().startswith(("//", "/*"))]
    nodes = list(ast.walk(ast.parse(path.read_text())))
    skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
    skipped |= {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
    return [text for node in nodes if node not in skipped and (text := text_of(node))]


def mistakes_in(text):
    """A flag belongs to the command that is named last before it in its clause."""
    mistakes = []
    for clause in re.split(r"[.;,:] |\n", text):
        for words, rest in re.findall(r"(?<![\w./-])(pevo [a-z]+\b(?!-))((?:(?!\bpevo ).)*)", clause):
            inner = f"{words} {''.join(rest.split()[:1])}".rstrip(".`")
            command = inner if inner in COMMANDS else words
            if command in COMMANDS:
                mistakes += [
                    f"{command} {one}" for one in re.findall(FLAG, rest) if one not in COMMANDS[command]
                ]
            elif not (words.split()[1] in PROSE or words.endswith("s")):
                mistakes.append(words)
    return mistakes


def advice_in(path):
    """The strings in a module's errors, warnings and fixes."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Call):
            name = ast.unparse(node.func)
        else:
            name = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else ""
        if re.search(r"(Error|Failure|Unreachable|warning|warnings\.append|fix)$", name):
            yield from filter(None, map(text_of, ast.walk(node)))


def sources():
    paths = {path.resolve() for folder in FOLDERS for path in folder.rglob("*")}
    return sorted(path for path in paths if path.suffix in (".py", ".js") and "vendor" not in path.parts)


@pytest.mark.parametrize(
    ("text", "mistakes"),
    [
        ("run pevo optimize --rebase, or pevo gate add 1 --name a.", []),
        ("pevo new --rebase starts from HEAD.", ["pevo new --rebase"]),
        ("use pevo gate list --name a", ["pevo gate list --name"]),
        ("run pevo optimise.", ["pevo optimise"]),
    ],
)
def test_a_mistake_is_found(text, mistakes):
    assert mistakes_in(text) == mistakes


def test_each_named_command_exists_and_takes_its_flags():
    texts = [(path.name, text) for path in sources() for text in strings_in(path)]
    assert sum("pevo optimize" in text for _, text in texts) > 10
    assert [(name, mistake) for name, text in texts for mistake in mistakes_in(text)] == []


def test_each_flag_in_advice_exists():
    modules = [path for path in sources() if path.suffix == ".py"]
    named = {flag for path in modules for text in advice_in(path) for flag in re.findall(FLAG, text)}
    assert {"--rebase", "--allow-dirty"} <= named
    assert named - OTHERS - set().union(*COMMANDS.values()) == set()
