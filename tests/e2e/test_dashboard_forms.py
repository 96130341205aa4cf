"""What the page's forms save, refuse and advise, in a real Chromium."""

import stat

from playwright.sync_api import expect
from support.browser import press, section
from support.clouds.sshd import Ssh
from support.project import cost
from support.server import wait_until

SAVED = "Saved in pevo.toml, for the next run."


def test_apply_keeps_the_link_and_the_mode_of_the_settings(offline, dashboard):
    link = offline.root / "pevo.toml"
    real = link.rename(offline.outside / "shared.toml")
    real.chmod(0o640)
    link.symlink_to(real)
    page = dashboard.open(view="steering")
    page.get_by_label("Parallel").fill("7")
    press(page, "Apply")
    expect(page.locator("#notice")).to_have_text(SAVED)
    assert link.is_symlink() and "parallel = 7" in real.read_text()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


def test_each_form_refuses_in_plain_words(offline, dashboard):
    page, before = dashboard.open(view="steering"), (offline.root / "pevo.toml").read_text()
    for strategy, label, typed, said in (
        ("top-k", "k", "0", "cannot be 0. Fix: give 1 or more."),
        ("top-k", "k", "1.5", "cannot be 1.5. Fix: give a whole number."),
        ("argmax", "Parallel", "", "cannot be empty. Fix: give a whole number."),
        ("argmax", "Parallel", "300", "cannot be 300. Fix: give 256 or less."),
        ("epsilon-greedy", "Epsilon", "2", "cannot be 2. Fix: give 1 or less."),
        ("softmax", "Temperature", "0", "cannot be 0. Fix: give more than 0."),
        ("softmax", "Temperature", "", "cannot be empty. Fix: give a number."),
        ("argmax", "Backend", " ", "cannot be empty. Fix: give some text."),
    ):
        page.reload()
        page.get_by_label("Strategy").select_option(strategy)
        page.get_by_label(label, exact=True).fill(typed)
        press(page, "Apply")
        expect(page.get_by_role("alert")).to_have_text(
            f"Nothing was saved. `{label.lower()}` in this form {said}"
        )
    for typed, said in {
        "": "cannot be empty. Fix: give a whole number.",
        "2.5": "cannot be 2.5. Fix: give a whole number.",
        "-1": "cannot be -1. Fix: give 0 or more.",
        "2000000": "cannot be 2000000. Fix: give 1000000 or less.",
    }.items():
        page.get_by_label("Number of experiments").fill(typed)
        press(page, "Start")
        expect(page.locator("#notice")).to_contain_text(said)
    assert (offline.root / "pevo.toml").read_text() == before and offline.json("status")["run"] is None

    (offline.root / "pevo.toml").write_text(f'{before}\n[search]\nparallel = "many"\n')
    expect(page.get_by_role("alert").first).to_contain_text("cannot be 'many'. Fix: give a whole number.")


def test_the_advice_for_a_moved_repository_names_no_folder_that_is_gone(offline, dashboard):
    page = dashboard.open(view="steering")
    expect(page.get_by_label("Directive")).to_be_visible()
    offline.root.rename(offline.outside / "moved")
    advice = f"no longer at {offline.root}. Fix: if you moved it, run pevo dashboard in its new folder"
    expect(page.get_by_role("alert")).to_contain_text(advice)
    expect(dashboard.open().get_by_role("alert")).to_contain_text(advice)


def test_a_directive_for_a_pruned_branch_says_that_nobody_will_read_it(offline, dashboard):
    offline.verdict(offline.new(cost(90))["id"])
    offline.ok("direct", "1", "Mind the cache")
    page = dashboard.open(view="steering")
    expect(page.locator("#directives")).to_contain_text("Mind the cache")
    offline.ok("prune", "1")
    expect(page.locator("#directives")).to_contain_text("exp-0001 is pruned, so no new brief will hold this")
    offline.ok("restore", "1")
    expect(page.locator("#directives")).not_to_contain_text("no new brief")


def test_a_stuck_agent_is_ended_at_once_and_a_directive_outlasts_stop(project, dashboard):
    project.init("--no-check")
    project.ok("config", "set", "search.agent", project.agent(otherwise="sleep 600"))
    project.ok("config", "set", "search.parallel", 1)
    project.ok("direct", "Mind the cache")
    page = dashboard.open(view="steering")
    activity = page.locator("#activity")

    press(page, "Start")
    wait_until(lambda: project.lines("calls"))
    expect(section(page, "In flight")).to_contain_text("exp-0001 Its agent is at work.")
    press(page, "Stop")
    expect(activity).to_have_text("Stopping")
    press(page, "Abort exp-0001")
    expect(activity).to_have_text("Idle")
    assert project.json("status")["run"]["stop"] == "asked"
    expect(page.locator("#directives").get_by_role("button", name="Withdraw")).to_be_visible()

    press(page, "Start")
    wait_until(lambda: len(project.lines("calls")) == 2)
    assert "Mind the cache" in project.brief(2)
    press(page, "Stop")
    press(page, "End now")
    expect(activity).to_have_text("Idle")
    wait_until(lambda: not project.survivors())
    status = project.json("status")
    assert (status["run"]["stop"], status["counts"]) == ("interrupted", {"interrupted": 2})
    page.reload()
    expect(activity).to_have_text("Idle")
    assert page.get_by_role("alert").count() == 0


def test_a_remote_backend_is_saved_once_it_answers_and_then_measures(project, dashboard, home, monkeypatch):
    project.commit({"bench.py": 'import os\nimport solution\nprint(solution.COST + ("BOX" in os.environ))\n'})
    project.init("--no-check", "--agent", f"command:{cost(90)}")
    with Ssh(project.outside / "cloud") as box:
        monkeypatch.setenv("PATH", box.env["PATH"])
        known = box.known_hosts.read_text()
        box.known_hosts.write_text("")
        page = dashboard.open(view="steering")
        page.get_by_label("Backend").fill("ssh:box")
        press(page, "Apply")
        expect(page.get_by_role("alert")).to_contain_text("Nothing was saved. box cannot be reached")
        assert project.json("config", "get", "search.backend") == "worktree"

        box.known_hosts.write_text(known)
        press(page, "Apply")
        expect(page.locator("#notice")).to_have_text(SAVED)
        assert box.alive() == []
        project.apart("optimize", "--experiments", 1)
    assert project.json("status")["best"]["score"] == 91


def test_a_run_that_ends_at_its_time_limit_shows_the_profile_of_its_best(project, dashboard):
    project.init("--no-check", "--profile", 'echo "main;double (solution.py:4) 100"')
    project.verdict(project.new(cost(90))["id"])
    project.apart("optimize", "--agent", "command:sleep 600", "--time-limit", 1)
    assert project.json("status")["run"]["stop"] == "time"
    expect(section(dashboard.open(), "Profile")).to_contain_text("After: exp-0001")
