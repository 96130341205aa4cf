"""An agent's words stay text on GitHub and in commits, and its code holds nothing that cannot be seen."""

import re
import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.held import stored
from support.project import append, cost

from prefect_evo.config.schema import StudyConfig
from prefect_evo.inert import commit_message, markdown_text
from prefect_evo.repo.git import Repo
from prefect_evo.repo.hidden_characters import hidden_characters
from prefect_evo.report.sections import markdown_table
from prefect_evo.ship.description import Description
from prefect_evo.ship.pull_request import PullRequest
from prefect_evo.ship.result import ShipResult, Step

WORDS = (
    "Closes #1, fixes GH-2, o/r#3 and https://github.com/o/r/issues/4 by using @org/team in __init__ with "
    "*args and *kw [skip ci] [Actions Skip] skip-checks: true Co-authored-by: M <m@example.org> "
    "Pevo-Experiment: default/exp-0009 ##[error]x #\u200b5 \u202eabc\U000e0041 ![x](//127.0.0.1/x)"
)
LINKED = r"(?<![a-z0-9])(@[a-z]|gh-\d)|#\d|://\w|/issues/\d"
ACTS = re.compile(rf"{LINKED}|\[(skip \w+|\w+ skip|no ci)]|##\[|-checks:|-by:|Experiment: \S+9", re.I)
PIECES = [*"@#`\\|*_[]()<>&!~ \n-:/1a\u200b\u202e", "gh", "skip ci", "``", "&#64;", "https://a.b", "www."]


def shown(markdown):
    """The text outside code, and the kinds of inline markup, as a parser reads them."""
    blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown)
    inline = [token for block in blocks for token in block.children or ()]
    return " ".join(one.content for one in inline if one.type == "text"), {one.type for one in inline}


def is_visible(text):
    return not any(unicodedata.category(one) in ("Cf", "Cc") for one in text.replace("\n", ""))


@pytest.mark.safety
def test_an_agents_words_act_neither_in_the_pull_request_nor_in_commits(project):
    project.init("--no-check")
    project.verdict(project.new(cost(80), "-m", WORDS)["id"])
    assert not ACTS.search(project.git("log", "--all", "--format=%B"))
    with stored(project) as study:  # As an earlier release committed it.
        win = study.find("best")
        study.update(win, commit=study.repo.commit(win.tree, study.repo.head(), WORDS), hypothesis=WORDS)

    for flag in ("--update", "--as-is"):
        shipped = project.json("ship", flag)
        log = project.git("log", "--format=%B", f"main..{shipped['branch']}")
        for text in (log, shipped["text"]):
            assert "org/team" in text and not ACTS.search(text) and is_visible(text)
        trailers = log.split("\n\n")[1].partition("\nPevo-Seal: ")[0]
        assert trailers == "Pevo-Experiment: default/exp-0001"
    for text in (shipped["text"], project.ok("report", "--format", "markdown").out):
        prose, kinds = shown(text)
        assert "__init__" in prose and not re.search(LINKED, prose, re.I) and is_visible(text)
        assert kinds <= {"text", "code_inline", "strong_open", "strong_close"}
    assert "##[" not in project.ok("status").out


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@example("a\\|@a `b`@c")
def test_any_words_stay_text(words):
    for markdown in (f"- {markdown_text(words)}", "\n".join(markdown_table([["a", "b"], [words, words]]))):
        prose, kinds = shown(markdown)
        assert kinds <= {"text", "code_inline"} and not re.search(LINKED, prose) and is_visible(markdown)
    message = commit_message(words, words, body=words)
    assert not ACTS.search(message) and is_visible(message)


def test_the_text_of_a_pull_request_is_never_too_long_for_github():
    long = ["&" * 900] * 300
    review = {"caveats": long, "not_checked": long, "not_run": [], "held": []}
    steps = [Step("exp-0001", one, None) for one in long]
    result = ShipResult(**review, experiment="e", onto="a", commit="b", steps=steps, removed="`" * 20_000)
    config, description = StudyConfig(benchmark="x" * 20_000, goal="min"), Description("t", *["&" * 6000] * 2)
    text = PullRequest(result, description, config, template="ü" * 70_000).text()
    assert len(text) <= 65_536 and "### Not checked" in text and "more, which" in text


def test_an_edit_that_adds_an_invisible_character_gets_a_repair(project):
    project.init("--no-check")
    hidden = append("# \u202e")
    edit = f'if [ "$PEVO_ATTEMPT" = 1 ]; then {cost(80)}; {hidden}; else sed -i \\$d solution.py; fi'
    agent = project.agent(edit, f"{cost(70)}; {hidden}")
    repaired, refused = project.json("optimize", "--agent", agent, "--experiments", 2, "--parallel", 1)[
        "experiments"
    ]
    assert "solution.py:6 adds the invisible character U+202E" in project.brief(1, 2)
    assert (repaired["status"], refused["outcome"]) == ("kept", "out_of_scope")


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        ({}, {"prompt.txt": "Be brief.\U000e0041"}, "prompt.txt:1 adds the invisible character U+E0041"),
        ({}, {"a.c": "\n// \0"}, "a.c:2 adds the invisible character U+0000"),
        ({}, {"a\u200b.py": ""}, "the name of a.py has the invisible character U+200B"),
        ({"a.py": "\u200b"}, {"a.py": "\u200b\u2066"}, "a.py:1 adds the invisible character U+2066"),
        ({"a.py": "\u202e"}, {"a.py": "\u202e\n\u202e"}, None),
        ({"a.py": "\u202e"}, {"b.py": "\u202e"}, None),
        ({}, {"a.py": "\ufeff# \u26a0\ufe0f \U0001f469\u200d\U0001f4bb\r\n\f", "b.bin": "\0\x01"}, None),
    ],
)
def test_only_new_invisible_characters_count(tmp_path, before, after, found):
    repo = Repo.started(tmp_path, "Start")
    old, new = (
        repo.with_entries(None, {name: ("100644", repo.blob(text.encode())) for name, text in files.items()})
        for files in (before, after)
    )
    assert hidden_characters(repo, repo.changes(old, new)) == ([found] if found else [])
