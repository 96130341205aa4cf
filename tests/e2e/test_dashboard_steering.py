"""Steering and shipping a study in a real Chromium."""

import re

import pytest
from playwright.sync_api import expect
from support.browser import SCRIPT, finding, go_to, press, section
from support.clouds.sshd import Ssh
from support.model import call
from support.project import FILES, cost, git
from support.server import wait_until

from prefect_evo.process.waits import Waits
from prefect_evo.repo.project import find_repo
from prefect_evo.study.records import Directive, Note, Run, now
from prefect_evo.study.store import Study


def stored(root, table):
    with Study(find_repo(root), "default") as study:
        return [one.text for one in study.all(table)]


def another_repo(project, dashboard, path):
    (root := project.outside / path).parent.mkdir(exist_ok=True)
    git("clone", "-q", str(project.root), str(root), cwd=project.outside)
    (root / "pevo.toml").write_text((project.root / "pevo.toml").read_text())
    dashboard.roots.append(str(root))
    return root


def activity(page):
    return page.locator("#activity")


def test_a_directive_is_only_ever_stored_in_the_study_of_the_address(offline, dashboard):
    first, second = (another_repo(offline, dashboard, path) for path in ("a/app", "b/app"))
    page = dashboard.open(view="steering")
    page.get_by_label("Directive").fill("A draft for the first")
    page.get_by_label("Study").select_option(label="b/app")
    expect(page.get_by_label("Study").locator("option")).to_have_text(["my repo", "a/app", "b/app"])
    expect(page.get_by_label("Directive")).to_have_value("")

    settings = (second / "pevo.toml").read_text()
    (second / "pevo.toml").write_text(f"{settings}\n[oops")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("pevo.toml")
    expect(page.get_by_label("Directive")).to_have_count(0)
    for address in ({"study": "gone"}, {"repo": first, "study": "gone"}, {"repo": second}, {"repo": "/gone"}):
        lost = dashboard.open(view="steering", **address)
        expect(lost.get_by_role("alert")).to_contain_text("Fix: ")
        expect(lost.get_by_label("Directive")).to_have_count(0)

    (second / "pevo.toml").write_text(settings)
    page.get_by_label("Directive").fill("For the second")
    press(page, "Send directive")
    expect(page.locator("#directives")).to_contain_text("queued")
    assert [stored(root, Directive) for root in (offline.root, first, second)] == [[], [], ["For the second"]]
    offline.init("--study", "later")
    expect(page.get_by_label("Study")).to_contain_text("my repo / later")


def test_settings_that_cannot_work_are_refused_with_their_cause(offline, dashboard):
    page, before = dashboard.open(view="steering"), (offline.root / "pevo.toml").read_text()
    expect(page.locator("h1")).to_have_text("Minimize the score of `python bench.py`")
    causes = {"pool:": "two slots", "ssh:": "names no backend", "pool:/nope,/nor": "not the root of a git"}
    for backend, cause in causes.items():
        page.get_by_label("Backend").fill(backend)
        press(page, "Apply")
        expect(page.get_by_role("alert")).to_contain_text(cause)
    page.get_by_label("Backend").fill("worktree")
    page.get_by_label("Strategy").select_option("top-k")
    page.get_by_label("k", exact=True).fill("0")
    press(page, "Apply")
    expect(page.get_by_role("alert")).to_contain_text("cannot be 0")
    assert (offline.root / "pevo.toml").read_text() == before
    page.get_by_label("Strategy").select_option("weighted")
    press(page, "Apply")
    expect(page.locator("#notice")).to_have_text("Saved in pevo.toml, for the next run.")
    assert [offline.json("config", "get", f"search.{key}") for key in ("strategy", "k")] == ["weighted", 5]


def test_notes_directives_and_reasons_are_stored_once_and_whole(offline, dashboard):
    opened = offline.new(cost(90))["id"]
    page = dashboard.open(view="steering", open=opened, tab="Notes")
    page.get_by_label("Annotation").fill(long := f"{SCRIPT} {'word ' * 100}THE-END")
    offline.verdict(opened)
    expect(page.locator("#drawer")).to_contain_text("Kept: better than baseline")
    page.get_by_role("tab", name="Diff").click()
    page.reload()
    page.get_by_role("tab", name="Notes").click()
    expect(page.get_by_label("Annotation")).to_have_value(long)
    page.get_by_role("button", name="Annotate").dblclick()
    expect(page.locator("#drawer .items .written")).to_have_text([long])
    assert stored(offline.root, Note) == [long]
    press(page, "Remove")
    expect(page.locator("#drawer .items li")).to_have_count(0)
    page.get_by_label("Annotation").fill("Stay on this branch")
    page.get_by_role("button", name="Direct agents below it").dblclick()
    expect(page.get_by_label("Annotation")).to_have_value("")
    offline.ok("direct", opened, "Stay on this branch")
    assert (stored(offline.root, Note), stored(offline.root, Directive)) == ([], ["Stay on this branch"])

    page.get_by_role("tab", name="Prune").click()
    page.get_by_label("Reason").fill("A DEAD END")
    press(page, "Only stop extending it")
    expect(page.locator("#drawer .heading")).to_contain_text("no longer extended")
    assert "A DEAD END" in offline.ok("scratchpad").out
    expect(dashboard.open(view="experiments").locator(f"tr[data-id={opened}]")).to_contain_text(
        "no longer extended"
    )
    press(page, "Restore")
    expect(page.locator("#drawer .heading")).not_to_contain_text("no longer extended")
    assert "A DEAD END" not in offline.ok("scratchpad").out
    press(page, "Prune it")
    expect(page.locator("#drawer")).to_contain_text("Pruned: ")
    assert offline.json("status")["best"]["id"] == "baseline"
    page.keyboard.press("Escape")

    for number in range(11):
        offline.ok("withdraw", offline.json("direct", f"Number {number}")["id"])
    items = page.locator("#directives li")
    expect(items.nth(1)).to_contain_text("Number 10withdrawn")
    expect(items.first).to_contain_text(f"Stay on this branchqueuedFor agents on {opened}")
    offline.ok("note", long)
    expect(page.locator("#notes .written")).to_have_text([long])


def test_the_header_tells_waiting_cleaning_up_and_a_lost_server(offline, dashboard):
    page = dashboard.open({"viewport": {"width": 900, "height": 400}}, view="steering")
    search = {"experiments": 3, "max_dollars": None, "max_tokens": None, "seed": 1}
    with Study(find_repo(offline.root), "default") as study, study.locked():
        study.add(Run(1, "mark", {"given": {}, "search": search | {"strategy": "argmax"}}, None))
        with Waits(study.waits_folder, bool, bool).shown("The usage limit is reached.", 4e9):
            (waiting,) = re.findall("Waiting until.*", offline.ok("status").out)
            expect(page.get_by_role("alert")).to_have_text(waiting)
        expect(activity(page)).to_have_text("Running")

        dashboard.stop()
        expect(activity(page)).to_have_text("Not connected")
        page.evaluate("scrollTo(0, 1e6)")
        expect(page.get_by_text("start pevo dashboard or pevo up again")).to_be_in_viewport()
        expect(page.get_by_role("button", name="Stop")).to_have_count(0)
        dashboard.start()
        expect(activity(page)).to_have_text("Running")

        study.change(Run, {"number": 1}, stop="asked", stop_reason="it was asked to", ended_at=now())
        expect(activity(page)).to_have_text("Stopping")
        expect(page.get_by_role("button", name="Start")).to_have_count(0)
    expect(page.get_by_role("button", name="Start")).to_be_visible()


def test_a_live_run_is_stopped_while_starting_then_steered_onto_ssh(project, dashboard, home, monkeypatch):
    (project.outside / "idea").write_text(SCRIPT)
    wait = 'until [ -e "$OUT/go-$N" ]; do sleep 0.1; done'
    agent = (
        'command:cat > "$OUT/brief-$PEVO_EXPERIMENT-1"; N=${PEVO_EXPERIMENT#exp-000}; cat "$OUT/idea"; echo'
    )
    project.commit({"bench.py": "import solution\nprint(solution.COST)\n"})
    with Ssh(project.outside / "cloud") as box:
        monkeypatch.setenv("PATH", box.env["PATH"])
        page = dashboard.open(view="steering")
        expect(page.get_by_text("There is no study here yet")).to_be_visible()
        project.init("--no-check", "--agent", f"{agent}; {wait}; {cost('$((100 - 10 * N))')}")
        page.get_by_label("Parallel").fill("1")
        press(page, "Apply")
        wait_until(lambda: project.json("config", "get", "search.parallel") == 1)

        with monkeypatch.context() as slow:
            project.write({"local/sitecustomize.py": "import time\ntime.sleep(600)\n"})
            slow.setenv("PYTHONPATH", str(project.root / "local"), prepend=":")
            press(page, "Start")
            expect(activity(page)).to_have_text("Starting")
        press(page, "Stop")
        expect(activity(page)).to_have_text("Idle")
        assert project.json("status")["run"] is None and page.get_by_role("alert").count() == 0

        press(page, "Start")
        wait_until((project.outside / "brief-exp-0001-1").exists)
        page.get_by_label("Backend").fill("ssh:box")
        press(page, "Apply")
        expect(page.locator("#notice")).to_contain_text("The run takes it up")
        page.get_by_label("Directive").fill(f"TRY-THIS {SCRIPT}")
        press(page, "Send directive")
        expect(page.locator("#directives")).to_contain_text("queued")
        press(page, "Pause")
        expect(activity(page)).to_have_text("Paused")
        (project.outside / "go-1").touch()
        go_to(page, "Decision")
        expect(finding(page, "Gain")).to_contain_text("10%")
        go_to(page, "Steering")
        press(page, "Resume")
        expect(page.locator("#directives")).to_contain_text("delivered")
        (project.outside / "go-2").touch()
        expect(page.locator("#directives")).to_contain_text("acknowledged")
        expect(section(page, "Sandboxes")).to_contain_text("ssh:box")
        assert wait_until(box.alive) and "TRY-THIS" in project.brief(2)
        press(page, "Stop")
        expect(activity(page)).to_have_text("Stopping")
        (project.outside / "go-3").touch()
        expect(activity(page)).to_have_text("Idle")

    go_to(page, "Experiments")
    page.locator("#tree circle.kept[data-id=exp-0002]").click()
    expect(page.locator("#drawer .d2h-ins .d2h-code-line-ctn")).to_have_text("COST = 80")
    expect(page.locator("#drawer .hypothesis")).to_have_text(SCRIPT)
    flow_run = project.json("status")["run"]["flow_run"]
    assert page.get_by_role("link", name="Prefect run").get_attribute("href").endswith(flow_run)
    for tab, text in {"Measurements": "confirmation", "Gates": "1 test passed", "Logs": "agent.log"}.items():
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("tabpanel")).to_contain_text(text)


def test_the_cost_shows_and_ship_is_refused_and_then_makes_a_branch(project, dashboard, model):
    project.init("--no-check")
    model.replies = [[call("edit_file", path="solution.py", old="= 100", new="= 90")], "Done."]
    budgets = "--max-dollars", 2, "--max-tokens", 9000
    project.apart("optimize", "--agent", "model:openai:gpt-4o", "--experiments", 1, *budgets)
    spent = project.json("status")["spent"]
    assert spent["dollars"] == pytest.approx(spent["tokens"] * 4e-6) and spent["tokens"] >= 300
    tokens, dollars = spent["tokens"], f"${spent['dollars']:.4f}"
    assert f"Spent: {tokens} tokens for {dollars}" in project.ok("status").out
    page = dashboard.open(view="steering")
    expect(section(page, "The latest run")).to_contain_text(f"{dollars} of $2.00{tokens} of 9000 tokens")
    expect(section(page, "Agents")).to_contain_text("1 win in 1 experiment")
    go_to(page, "Decision")
    expect(finding(page, "Cost")).to_have_text(f"Cost{dollars}{tokens} tokens for {dollars}")
    with page.expect_download() as download:
        press(page, "Report")
    assert "What each step gave" in download.value.path().read_text()

    project.commit({"solution.py": FILES["solution.py"].replace("100", "101")})
    press(page, "Ship exp-0001")
    expect(page.locator("#shipment")).to_contain_text(re.compile("was not shipped.*solution.py.*Fix: ", re.S))
    project.git("revert", "--no-edit", "HEAD")
    head, changes = project.git("rev-parse", "HEAD"), project.git("status", "--short")
    press(page, "Ship exp-0001")
    expect(page.locator("#shipment")).to_contain_text("Shipping exp-0001")
    page.reload()
    expect(page.locator("[data-branch] pre")).to_have_text("git merge pevo/default-exp-0001")
    assert "COST = 90" in project.git("show", "pevo/default-exp-0001:solution.py")
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--short")) == (head, changes)
