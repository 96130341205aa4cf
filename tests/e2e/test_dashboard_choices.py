"""The choices that the dashboard and the report open on: what is ready, shipped and held."""

import re
from dataclasses import replace

from playwright.sync_api import expect
from support.browser import PHONE, SCRIPT, press, rows, scrolls_sideways, section
from support.held import MEMORY, with_findings
from support.pages import html_report, judged, quick
from support.parts import FILES, lower, win
from support.project import append, cost

WOULD_SHIP, SIZES = "The change that would ship", "Gain against changed lines"


def added(locator):
    return locator.locator(".d2h-ins .d2h-code-line-ctn")


def commit_on(project, branch, start, files, *steps):
    """A commit such as ship makes of these steps."""
    project.git("switch", "-qC", branch, start)
    project.write(files)
    project.git("add", *files)
    trailers = "\n".join(f"Pevo-Experiment: default/{step}" for step in steps)
    project.git("commit", "-qm", f"Change it\n\n{trailers}")
    project.git("switch", "-q", "main")


def test_the_diff_that_ships_comes_first_and_then_what_is_held_with_its_example(bare, dashboard):
    quick(bare)
    judged(bare, cost("90  # pevo-tune: 1..99"))
    judged(bare, cost(70))
    with_findings(bare, 2, replace(MEMORY, example=f">>> load({SCRIPT})\n45 MB"))
    for page in (html_report(bare, dashboard, PHONE), dashboard.open(PHONE)):
        change, held = section(page, WOULD_SHIP), section(page, "Held wins")
        expect(added(change)).to_have_text(["COST = 90"])
        expect(change).to_contain_text("Ship may tidy it, and checks it again.")
        expect(held).to_contain_text(re.compile(f"exp-0002 has a gain of 30%.*Its price: {MEMORY.text}"))
        expect(held.get_by_label("Example")).to_have_text(f">>> load({SCRIPT})\n45 MB")
        titles = page.locator("main > section").evaluate_all("all => all.map(one => one.ariaLabel)")
        assert titles[:4] == ["The decision", WOULD_SHIP, "Held wins", "Scores"]
        assert not scrolls_sideways(page)
    expect(held.get_by_role("button", name="Accept exp-0002…")).to_be_visible()
    for kind in ("text", "markdown"):
        text = bare.ok("report", "--format", kind).out
        assert text.index("+COST = 90\n") < text.index(MEMORY.text) < text.index(">>> load(")
    shipped = bare.json("ship", "--as-is")["branch"]
    assert "+COST = 90\n" in bare.git("diff", "main", shipped)


def test_a_shipped_branch_outlasts_a_restart_and_follows_git_and_the_tree(bare, dashboard):
    quick(bare)
    for score in (90, 80):
        judged(bare, cost(score))
    page = dashboard.open()
    expect(added(section(page, WOULD_SHIP))).to_have_text(["COST = 80"])
    name = bare.json("ship", "--as-is")["branch"]
    branch, change = page.locator("[data-branch]"), section(page, f"The change on {name}")
    expect(branch.locator("pre")).to_have_text(f"git merge {name}")
    expect(section(page, WOULD_SHIP)).to_have_count(0)

    commit_on(bare, name, name, {"tidied.py": "TIDY = True\n"})
    dashboard.stop()
    dashboard.start()
    page.reload()
    expect(added(change)).to_have_text(["COST = 80", "TIDY = True"])
    expect(change).to_contain_text("This is the branch's own diff")
    expect(html_report(bare, dashboard).locator("[data-branch] code")).to_have_text(f"git merge {name}")
    assert f"To take it: git merge {name}" in bare.ok("report").out

    bare.ok("prune", 2)
    expect(branch).to_have_text(f"The branch {name} is still there, but exp-0002 is pruned.")
    expect(added(section(page, WOULD_SHIP))).to_have_text(["COST = 90"])
    bare.ok("restore", 2)
    expect(branch).to_have_class(re.compile("good"))
    tip = bare.git("rev-parse", name).strip()
    bare.git("branch", "-D", name)
    expect(branch).to_have_count(0)
    expect(added(section(page, WOULD_SHIP))).to_have_text(["COST = 80"])
    bare.git("merge", "-q", tip)
    expect(section(page, "The decision")).to_contain_text("Your current branch has it.")
    expect(page.get_by_role("button", name="Ship exp-0002")).to_have_count(0)


def test_each_branch_of_a_split_win_is_listed_with_its_diff(project, dashboard):
    project.commit(FILES)
    project.init("--no-check")
    for name, score in (("a", 50), ("a", 20), ("b", 80)):
        win(project, lower(name, score))
    project.apart("ship", "--split")
    listed = project.git("branch", "--list", "--format=%(refname:short)", "pevo/*")
    first, stacked, alone = listed.split()
    page = dashboard.open()
    expect(added(section(page, f"The change on {stacked}"))).to_have_text(["COST = 20"])
    expect(added(section(page, f"The change on {alone}"))).to_have_text(["COST = 80"])
    expect(section(page, WOULD_SHIP)).to_have_count(0)
    assert sorted(page.locator("[data-branch].good strong").all_text_contents()) == [
        f"The branch {first} holds exp-0001, a part of the best.",
        f"The branch {stacked} holds exp-0001, exp-0002, a part of the best.",
        f"The branch {alone} holds exp-0003, a part of the best.",
    ]
    project.git("merge", "-q", alone)
    expect(page.locator("[data-branch]")).to_have_count(2)
    expect(page.get_by_role("button", name="Ship exp-0003").first).to_be_visible()
    expect(section(page, "The decision")).not_to_contain_text("Your current branch has it.")
    project.git("merge", "-q", "--no-edit", stacked)
    expect(section(page, "The decision")).to_contain_text("Your current branch has it.")


def test_a_branch_from_before_a_reset_is_not_taken_for_a_new_win_of_the_same_id(bare, dashboard, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00")
        commit_on(bare, "old", "main", {"old.py": "OLD = 0\n"}, "exp-0001")
    quick(bare)
    judged(bare, cost(90))
    page = dashboard.open()
    expect(added(section(page, WOULD_SHIP))).to_have_text(["COST = 90"])
    expect(page.locator("[data-branch]")).to_have_count(0)


def test_a_smaller_win_can_be_shipped_from_the_front_of_gain_against_lines(project, dashboard):
    quick(project)
    judged(project, cost(80), SCRIPT)
    judged(project, f"{cost(75)}; {append('A = 1')}; {append('B = 2')}; {append('C = 3')}", "A long one")
    ship = "pevo ship exp-0001 --study default"
    assert f"| exp-0001 | 2 | 20% | {ship} |" in project.ok("report", "--format=markdown").out
    report, page = html_report(project, dashboard, PHONE), dashboard.open()
    assert rows(section(report, SIZES))[0] == ["exp-0001", "2", "20%", ship, SCRIPT]
    assert not scrolls_sideways(report)
    front = section(page, SIZES)
    assert rows(front)[1] == ["exp-0002", "5", "25%", "Ship exp-0002", "A long one"]
    expect(front.locator("circle")).to_have_count(2)
    press(front, "Ship exp-0001")
    branch = page.locator("[data-branch]")
    expect(branch).to_contain_text("holds exp-0001, a part of the best.")
    expect(branch).to_be_in_viewport()
    expect(branch).to_contain_text(re.compile("What was measured on your commit.*Gain: 20%", re.S))
    assert "COST = 80" in project.git("show", f"{branch.get_attribute('data-branch')}:solution.py")
