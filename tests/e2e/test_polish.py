"""What a model does to a change as it ships: the polish, the text, and the answer to a review."""

import shlex

import pytest
from support.github import Hub
from support.model import after, call, text_of
from support.parts import author, win
from support.project import BREAK, append, cost, shell

UNRUN = "def never():\n    return 1"
TEST = "\n    def test_never(self):\n        self.assertEqual(solution.never(), 1)"
ADD_TEST = f"echo {shlex.quote(TEST)} >> tests/test_solution.py"
TEMPLATE = "## Summary\n<!-- Say what. -->\n\n## Checklist\n- [ ] Tests **pass**\n- [ ] I am a person\n"
DESCRIPTION = """TITLE: Skip the second pass
TEXT:
The loop ran twice, and `double` now runs it once. Thanks @team <img src=x>

Both passes gave the same. Fixes #12
TEMPLATE:
## Summary
{text}
## Checklist
- [x] Tests **pass**
- [ ] I am a person
"""


@pytest.fixture
def won(project):
    project.commit({"CHANGELOG.md": "# Changes\n\n## Unreleased\n", "CONTRIBUTING.md": "Use short names.\n"})
    project.init("--no-check")
    win(project, f"{cost(80)}; {append('UNUSED = 1')}; {append(UNRUN)}", "Lower the cost")
    return project


def shipped(project, *flags, **duties):
    return project.json("ship", "--agent", author(project, **duties), *flags)


def test_a_polish_deletes_adds_tests_and_an_entry_and_loses_our_marks(won):
    mark = "sed -i 's/COST = 80/&  # pevo-tune: 1..99/' solution.py"
    polish = f"sed -i /UNUSED/d solution.py; {mark}; {ADD_TEST}; echo '- Faster.' >> CHANGELOG.md"
    result = shipped(won, polisher=f'{polish}; pevo try > "$OUT/try"')
    brief = (won.outside / "polisher-1").read_text()
    assert all(said in brief for said in ("+UNUSED = 1", "solution.py:8", "CHANGELOG.md", "Use short names"))
    assert "add and delete 20 lines in all" in brief
    assert "The gates pass. Score 80" in won.lines("try")[-1]
    diff = won.git("diff", "main", result["branch"])
    assert "+- Faster." in diff and "test_never" in diff and "UNUSED" not in diff and "pevo" not in diff
    assert (result["polished"], result["unrun_lines"], result["changed_lines"]) == (True, [], 4)
    assert won.git("log", "--format=%s", f"main..{result['branch']}") == "Lower the cost\n"
    assert won.json("status")["best"]["id"] == "exp-0001"


@pytest.mark.parametrize(
    ("polish", "why"),
    [
        (cost(81), "not as good"),
        (BREAK, "gate gate-1 exited"),
        (f"{BREAK}; sed -i 's/, 4,/, 6,/' tests/test_solution.py", "lines of the existing tests"),
        (f"{BREAK}; echo 'Double.test_double = lambda self: None' >> tests/test_solution.py", "gate gate-1"),
        ("echo '        assert False' >> tests/test_solution.py", "gate gate-1 exited"),
        ("echo 'print(1)' >> bench.py", "bench.py is protected"),
        ("seq 40 | sed 's/^/# /' >> solution.py", "changes 45 lines of code, and may change 20"),
        ("exit 3", "the agent exited"),
    ],
)
def test_the_judged_tree_ships_if_its_polish_does_not_earn_its_place(won, polish, why):
    result = shipped(won, polisher=f'[ "$N" = 1 ] || exit 0\n{polish}')
    assert not result["polished"] and why in " ".join(result["caveats"])
    assert won.git("diff", won.json("status")["best"]["commit"], result["branch"]) == ""


def test_a_polish_gets_one_repair_and_none_runs_if_it_is_not_wanted(won):
    result = shipped(won, polisher=f'if [ "$N" = 1 ]; then {cost(90)}; else {cost(79)}; fi')
    assert result["headline"]["score"] == 79 and "not as good" in (won.outside / "polisher-2").read_text()
    calls = won.lines("duties")
    assert not shipped(won, "--no-polish", polisher=cost(70))["polished"] and won.lines("duties") == calls


@pytest.mark.parametrize(
    ("polish", "is_told"), [("true", True), ("sed -i /UNUSED/d solution.py", True), (BREAK, False)]
)
def test_the_describer_hears_what_the_polisher_found_of_the_code_that_ships(won, polish, is_told):
    found = "A long run of one byte takes twice as long."
    shipped(won, polisher=f"{polish}; echo 'Tidied it.'; echo '{found}'")
    assert (found in (won.outside / "describer-1").read_text()) == is_told


def test_a_command_polishes_by_default_only_if_it_has_shown_that_it_is_a_model(project):
    project.init("--no-check")
    project.optimize(cost(80))
    project.ok("ship")
    assert project.lines("calls") == ["exp-0001"]
    project.ok("optimize", "--agent", author(project, editor=cost(70)), "--experiments", 1)
    project.ok("ship")
    assert project.lines("duties") == ["editor", "polisher", "describer"]


def test_a_model_polishes_with_tools_and_the_verifier_reads_the_result(project, model):
    project.init("--no-check", "--model", "openai:m")
    win(project, f"{cost(80)}; {append('UNUSED = 1')}")
    model.polish = after(call("edit_file", path="solution.py", old="UNUSED = 1\n", new=""))
    model.describe = lambda request: DESCRIPTION
    result = project.json("ship")
    assert (result["polished"], result["title"]) == (True, "Skip the second pass")
    assert "UNUSED" not in text_of(model.verifications[-1]) and "Checklist" not in result["text"]
    model.verify = lambda request: "REJECT: the line was needed"
    project.commit({"README": "The branch moves, so ship judges it again."})
    assert "the line was needed" in " ".join(project.json("ship")["caveats"])


def test_a_win_ships_although_the_model_refuses_the_key(project, model):
    project.init("--no-check", "--model", "openai:m")
    win(project, cost(80), "Lower the cost")
    model.polish = model.describe = lambda request: (401, "The key is wrong")
    result = project.json("ship")
    assert result["title"] == "Lower the cost" and "polish was left out" in " ".join(result["caveats"])


def test_what_the_projects_linter_passed_must_pass_and_a_polish_may_mend_it(project):
    project.commit({"ruff.toml": "[lint]\nselect = ['F']\n"})
    project.init("--no-check")
    win(project, f"{cost(80)}; sed -i '1i import json' solution.py")
    result = shipped(project, polisher="sed -i /json/d solution.py")
    assert (
        "F401" in (project.outside / "polisher-1").read_text()
        and "ruff check passes" in result["text"].lower()
    )
    refusal = project.refused("ship")
    assert "It is held" in refusal and "F401" in refusal
    project.ok("accept", "exp-0001")
    assert "now fails" in project.json("ship")["text"].partition("<details>")[0]


def test_the_text_follows_the_projects_template_and_commit_style(project):
    project.write({".github/pull_request_template.md": TEMPLATE})
    project.commit({"bench.py": "import solution\nprint('time:', solution.COST + 0.01234, 'ms')\n"})
    for subject in ("feat: add it", "fix: mend it", "docs: say it", "fix(core): undo it", "test: try it") * 2:
        project.git("commit", "-q", "--allow-empty", "-m", subject)
    project.init("--no-check", "--metric", "time")
    project.optimize(f"{cost(80)}")

    plain = project.json("ship")
    assert plain["title"] == "perf: idea of exp-0001" and "[x]" not in plain["text"]
    assert project.git("log", "-1", "--format=%s", plain["branch"]) == "perf: idea of exp-0001\n"
    project.git("branch", "-D", plain["branch"])
    result = shipped(project, describer=f"cat <<'END'\n{DESCRIPTION}END")
    top, _, folded = result["text"].partition("<details>")
    assert result["title"] == "perf: skip the second pass" and "## Summary\n\nThe loop ran twice" in top
    assert top.startswith("**Not fully checked (its behaviour was not compared)")
    for said in ("20%, from 100 ms to 80 ms", "```sh\npython bench.py\n```", "wrote this change"):
        assert said in top and said in plain["text"]
    assert "A program, which may be a model, wrote" in plain["text"]
    assert "- [x] Tests **pass**\n- [ ] I am a person" in top and result["text"].count("100 ms") == 1
    assert not any(word in result["text"] for word in ("gate-1", "@team", "#12", "<img", "Minimize", "<!--"))
    assert "python -m unittest" in folded and "pevo compare" in folded
    message = project.git("log", "--format=%B", f"main..{result['branch']}")
    assert message.startswith("perf: skip the second pass\n\nThe loop ran twice") and "#12" not in message


def test_the_command_in_the_text_runs_in_a_plain_shell(project):
    project.commit({"perf/run.py": "import solution\nprint(solution.COST)\n"})
    project.init("--no-check", benchmark="python perf/run.py")
    win(project, cost(80))
    command = project.json("ship", "--as-is")["text"].split("```sh\n")[1].partition("\n```")[0]
    shell(f'unset PYTHONPATH; {command} > "$OUT/score"', project.root)
    assert project.lines("score") == ["100"]


def test_nothing_is_opened_where_the_policy_bans_it(won, monkeypatch):
    won.commit({"CONTRIBUTING.md": "We do not accept AI-generated contributions.\n\nSign the DCO.\n"})
    hub = Hub(won, monkeypatch)
    for flags in ([], ["--split"], ["--as-is"]):
        assert "We do not accept AI-generated" in won.refused("ship", "--pr", *flags)
    assert (hub.requests, hub.git("branch", "--list", "pevo/*")) == ([], "")
    said = won.ok("ship").out
    assert "The project bans" in said and "asks for a sign-off" in said


def test_a_revision_is_one_more_commit_and_must_be_as_good(won):
    def revise(script, *flags):
        return "ship", "--revise", "Drop what is unused", "--agent", author(won, reviser=script), *flags

    assert "No branch of this study" in won.refused(*revise("true"))
    branch = won.json("ship")["branch"]
    won.git("checkout", "-q", branch)
    won.commit({"README": "mine", "tests/test_mine.py": "assert open('README').read() == 'ours'\n"})
    won.git("checkout", "-q", "main")
    mine = won.git("rev-parse", branch)

    mend = "sed -i s/ours/mine/ tests/test_mine.py"
    assert "not as good" in won.refused(*revise(f"{cost(85)}; {mend}"))
    assert "changed nothing: It is needed" in won.refused(*revise("echo It is needed"))
    assert "empty" in won.refused("ship", "--revise", " ") and won.git("rev-parse", branch) == mine

    result = won.json(*revise(f"echo Drop the unused constant; sed -i /UNUSED/d solution.py; {mend}"))
    assert "Drop what is unused" in (won.outside / "reviser-1").read_text()
    assert (result["branch"], won.git("rev-parse", f"{branch}^")) == (branch, mine)
    assert won.git("log", "-1", "--format=%s", branch) == "Drop the unused constant\n"
    assert "UNUSED" not in won.git("show", f"{branch}:solution.py") and result["headline"]["score"] == 80
    assert "left alone" in won.refused("ship", "--update", "--branch", branch)
