"""Moving about the dashboard: by keyboard, by scrolling, and on a phone."""

from playwright.sync_api import expect
from support.browser import PHONE, go_to, press, rows, scrolls_sideways, section
from support.held import stored
from support.pages import html_report, judged, listed, quick, two_epochs
from support.project import append, cost

TASKS = """\
    import json, solution
    tasks = {f"task-{number}": solution.CHANGED.get(number, number % 2) for number in range(80)}
    print(json.dumps({"score": sum(tasks.values()), "tasks": tasks}))
"""
SHORT = {"viewport": {"width": 900, "height": 400}}


def opened(page):
    return page.locator("#drawer .heading .id")


def test_the_keys_work_after_a_choice_and_in_an_earlier_epoch(project, dashboard):
    latest = two_epochs(project)["id"]
    page = dashboard.open(view="experiments", epoch=1)
    expect(page.locator("#list tr", has=page.locator(".pill", has_text="best"))).to_contain_text("exp-0001")
    mark, dot = (section(page, "Scores").locator(one) for one in (".best text", "[data-id=exp-0001]"))
    expect(mark).to_have_text("best")
    assert abs(mark.bounding_box()["x"] - dot.bounding_box()["x"]) < 20
    menu = page.get_by_label("Filter by status")
    menu.select_option("discarded")
    for key, name in (("j", "exp-0002"), ("b", "exp-0001"), ("k", "exp-0002")):
        menu.press(key)
        expect(opened(page)).to_have_text(name)
        page.keyboard.press("Escape")
        expect(page.locator("#drawer")).to_be_hidden()
        expect(menu).to_have_value("discarded")
    menu.press("/")
    expect(page.get_by_label("Search experiments")).to_be_focused()
    expect(listed(page)).to_have_text(["exp-0002"])
    go_to(page, "Decision")
    page.keyboard.press("b")
    expect(opened(page)).to_have_text(latest)


def test_with_eighty_tasks_the_changed_come_first_and_the_labels_stay(bare, dashboard):
    bare.commit({"bench.py": TASKS, "solution.py": "CHANGED = {}\n"})
    quick(bare, "--all-tasks", goal="max")
    judged(bare, "echo 'CHANGED = {70: 1, 72: 1, 79: 0}' > solution.py")
    page = dashboard.open()
    tasks = section(page, "Tasks fixed and broken")
    changes = [(row[0], row[3]) for row in rows(tasks)[:4]]
    assert changes == [("task-70", "+1"), ("task-72", "+1"), ("task-79", "-1"), ("task-0", "none")]
    press(tasks, "Show all 80")
    tasks.locator(".scroll").evaluate("table => table.scrollIntoView({block: 'end'})")
    tasks.get_by_text("task-78").scroll_into_view_if_needed()
    expect(tasks.get_by_role("button", name="Change")).to_be_in_viewport()

    go_to(page, "Experiments")
    heat = section(page, "Scores by task")
    expect(heat.locator("th").nth(2)).to_have_text("task-70")
    assert heat.locator("th").all_text_contents()[3:6] == ["task-72", "task-79", "task-0"]
    heat.locator("tbody td").last.scroll_into_view_if_needed()
    expect(heat.get_by_text("task-70")).not_to_be_in_viewport()
    expect(heat.get_by_role("button", name="exp-0001")).to_be_in_viewport()


def test_reload_and_back_return_to_the_same_place(bare, dashboard):
    quick(bare)
    for score in (90, 80):
        judged(bare, cost(score))

    def expect_at(page, top):
        page.wait_for_function(f"() => scrollY === {top}")

    for page in (html_report(bare, dashboard, SHORT), dashboard.open(SHORT)):
        expect(section(page, "Scores").locator("svg")).to_be_attached()
        page.evaluate("scrollTo(0, 700)")
        page.reload()
        expect_at(page, 700)
    page.get_by_role("link", name="Experiments").dispatch_event("click")
    expect(listed(page)).to_have_count(3)
    expect_at(page, 0)
    page.evaluate("scrollTo(0, 200)")
    page.go_back()
    expect(section(page, "The study")).to_be_attached()
    expect_at(page, 700)
    page.go_forward()
    expect_at(page, 200)


def test_each_experiment_opens_where_it_was_left(bare, dashboard):
    quick(bare)
    for score in (90, 80):
        judged(bare, f"{cost(score)}; seq 200 | sed 's/.*/X{score}_& = 1/' >> solution.py")
    page = dashboard.open(SHORT, view="experiments", open="exp-0002")

    def expect_at(name, line, top):
        expect(opened(page)).to_have_text(name)
        expect(page.locator("#drawer").get_by_text(line)).to_be_attached()
        page.wait_for_function(f"() => document.getElementById('drawer').scrollTop === {top}")

    expect_at("exp-0002", "X80_200 = 1", 0)
    page.locator("#drawer").evaluate("drawer => drawer.scrollTo(0, 900)")
    page.reload()
    expect_at("exp-0002", "X80_200 = 1", 900)
    page.locator("#drawer .facts").get_by_text("exp-0001").dispatch_event("click")
    expect_at("exp-0001", "X90_200 = 1", 0)
    page.go_back()
    expect_at("exp-0002", "X80_200 = 1", 900)


def test_a_phone_keeps_its_buttons_in_reach_and_folds_runs_together(bare, dashboard):
    name = "faster-parsing"
    quick(bare, "--study", name)
    judged(bare, f"{cost(90)}; {append(chr(10).join(f'X{number} = 1' for number in range(200)))}")
    with stored(bare, name) as study:
        folder = study.evidence_dir("exp-0001", 1)
    for number in range(2, 60):
        (folder / f"benchmark.exp-0001.{number}.log").write_text(f"run {number}")
    page = dashboard.open(PHONE, study=name)
    picker = page.get_by_label("Study", exact=True)
    expect(picker.locator(":checked")).to_contain_text(name)
    needed = picker.evaluate("""menu => {
        const pen = document.createElement("canvas").getContext("2d");
        pen.font = getComputedStyle(menu).font;
        return pen.measureText(menu.selectedOptions[0].text).width;
    }""")
    assert picker.bounding_box()["width"] > needed + 40
    theme = page.get_by_label("Switch between light and dark").bounding_box()
    assert min(theme["width"], theme["height"]) >= 40 and not scrolls_sideways(page)

    page.keyboard.press("b")
    page.locator("#drawer").get_by_text("X199 = 1").scroll_into_view_if_needed()
    expect(page.locator("#drawer .hypothesis")).not_to_be_in_viewport()
    expect(page.get_by_label("Close")).to_be_in_viewport()
    page.get_by_role("tab", name="Logs").click()
    logs = page.get_by_role("tabpanel").locator("details")
    runs = logs.filter(has_text="benchmark.exp-0001.log, 59 runs")
    runs.locator("summary").click()
    expect(runs.locator("pre")).to_contain_text("run 59")
    assert logs.count() < 6
    page.get_by_label("Close").click()
    expect(page.locator("#drawer")).to_be_hidden()
