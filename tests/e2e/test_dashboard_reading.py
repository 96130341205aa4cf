"""Reading a study in a real Chromium: on the dashboard, and in the HTML report."""

import json
import re

import pytest
from large_study import grow
from playwright.sync_api import expect
from support.browser import PHONE, SCRIPT, finding, go_to, press, rows, scrolls_sideways, section
from support.held import MEMORY, hold, stored
from support.pages import WAVE, html_report, judged, listed, noisy, quick, two_epochs
from support.project import BREAK, append, cost

from prefect_evo.profiling.hot_spots import HotSpot, Profile
from prefect_evo.report.profiles import profile_file
from prefect_evo.search.written_probes import Script
from prefect_evo.study.records import FinalComparison

LONG_TASK = "a-task-whose-name-is-far-longer-than-eight-letters"
TASKS = f"""\
    import json, solution
    tasks = dict(zip(["{LONG_TASK}", "{SCRIPT}", *"cdefg"], solution.TASKS))
    print(json.dumps({{"score": sum(tasks.values()) / 7, "tasks": tasks}}))
"""
CASES = f"""{WAVE}\
    for name, time in (("Parse", solution.COST), ("Print", 50)):
        print(f"Benchmark{{name}}-2 1000 {{time * rng.uniform(0.98, 1.02):.3f}} ns/op")
"""


def test_it_opens_on_the_decision_and_the_report_shows_the_same(bare, dashboard):
    objective = "Make it cheap. " * 40 + "THE-END"
    bare.commit({"probe.py": "import os, solution\nprint(solution.double(int(os.environ['PEVO_SEED'])))\n"})
    bare.init("--no-check", "--objective", objective, "--probe", "python -S probe.py")
    names = ["naïve file.py", 'a "quoted" <img src=x onerror=window.owned=1>.py']
    new_files = "; ".join(f"echo 'X = 1' > '{name}'" for name in names)
    judged(bare, f"{cost(80)}; {append(f'# {SCRIPT}')}; {new_files}", SCRIPT)
    judged(bare, f"{cost(70)}; {BREAK}")
    for page in (dashboard.open(), html_report(bare, dashboard)):
        expect(page.locator("h1")).to_contain_text(objective)
        expect(page.locator("main section").first).to_contain_text("exp-0001 is better than the baseline")
        expect(finding(page, "Gain")).to_contain_text("20%From 100 to 80")
        expect(finding(page, "Behaviour")).to_contain_text("Checked1 gate passed, with 1 test. The probe")
        expect(finding(page, "Risks")).to_contain_text("There is no held-out check")
        expect(finding(page, "Cost")).to_contain_text("Not recorded")
        change = section(page, "The change that would ship")
        expect(change.locator(".d2h-file-name")).to_have_text(sorted([*names, "solution.py"]))
        expect(change).to_contain_text(f"# {SCRIPT}")
        expect(section(page, "What did not work")).to_contain_text("test_double")
        section(page, "Scores").locator(".wins circle").last.hover()
        expect(page.locator("[aria-label=tip]")).to_contain_text("<script>window.owned")


def test_a_held_line_is_offered_and_can_be_accepted(bare, dashboard):
    quick(bare)
    for score in (90, 70, 60):
        judged(bare, cost(score), SCRIPT)
    hold(bare, 2, 3)
    report, page = html_report(bare, dashboard), dashboard.open(view="experiments")
    expect(page.locator("#epoch")).to_contain_text("1 kept, 2 held")
    expect(section(page, "Tree").locator(".legend .held")).to_have_text("held")
    expect(page.locator("#tree circle.held")).to_have_count(2)
    go_to(page, "Decision")
    for one in (report, page):
        offer = one.locator("[data-offer]")
        expect(offer).to_contain_text("exp-0003 has a gain of 40% over the baseline")
        expect(offer).to_contain_text(re.compile(rf"{MEMORY.text}.*exp-0002 \(30%\)", re.S))
        expect(section(one, "Scores").locator(".wins circle[fill='var(--held)']")).to_have_count(2)
    expect(report.locator("[data-offer] code")).to_have_text("pevo accept exp-0003 --study default")

    press(page, "Accept exp-0003…")
    page.get_by_label("Reason").fill("We have the memory")
    press(page, "Accept it")
    expect(page.locator("#drawer")).to_contain_text(f"{MEMORY.text} (accepted)")
    expect(page.locator("[data-offer]")).to_have_count(0)
    assert bare.json("status")["best"]["id"] == "exp-0003"


def test_tasks_that_did_not_change_have_no_colour(bare, dashboard):
    bare.commit({"bench.py": TASKS, "solution.py": "TASKS = [0.7, 0.35, 0.7, 0.35, 0.1, 0.7, 0]\n"})
    quick(
        bare,
        "--all-tasks",
        "--gate-after",
        "python -S -c 'import solution as s; assert s.TASKS[6] < 1'",
        goal="max",
    )
    dust = "0.35 + 1e-16, 0.7 - 1e-16, 0.35, 0.1, 0.7, 1e-17"
    judged(bare, f"echo 'TASKS = [0.9, {dust}]' > solution.py")
    assert judged(bare, "echo 'TASKS = [1] * 7' > solution.py")["status"] == "rejected"
    page = dashboard.open(view="experiments")
    heat = section(page, "Scores by task")
    expect(heat.locator("td.better, td.worse")).to_have_text(["0.9"])
    expect(heat.locator("th")).to_contain_text([LONG_TASK, SCRIPT])
    assert heat.get_by_text(LONG_TASK).evaluate("name => name.scrollWidth <= name.clientWidth")
    assert rows(heat)[2][:3] == ["exp-0002", "rejected", "1"]
    for name in ("exp-0001", "baseline"):
        page.get_by_label(f"Compare {name}").check()
    press(page, "Compare")
    changed, *others = rows(section(page, "Tasks fixed and broken"))
    assert changed == [LONG_TASK, "0.7", "0.9", "+0.2", "fixed"]
    assert [row[3] for row in others] == ["none"] * 6

    judged(bare, "echo 'TASKS = [0.9, 0, 1, 1, 1, 1, 0]' > solution.py")
    page = dashboard.open()
    assert [SCRIPT, "0.35", "0", "-0.35", "broken"] in rows(section(page, "Tasks fixed and broken"))
    expect(page.get_by_role("list", name="Risks")).to_contain_text("worse than the baseline on 1 task")


def test_every_view_has_an_address_and_lists_sort(bare, dashboard):
    quick(bare)
    for score in (90, 1000, 95.5):
        judged(bare, cost(score))
    page = dashboard.open()
    go_to(page, "Experiments")
    press(page, "Score")
    expect(listed(page)).to_have_text(["exp-0001", "exp-0003", "baseline", "exp-0002"])
    press(page, "Score")
    expect(listed(page)).to_have_text(["exp-0002", "baseline", "exp-0003", "exp-0001"])
    for words, found in (("95.5", ["exp-0003"]), ("1,000", ["exp-0002"]), ("KEPT", ["baseline", "exp-0001"])):
        page.get_by_label("Search experiments").fill(words)
        expect(listed(page)).to_have_text(found)
    page.get_by_label("Search experiments").fill("idea")
    page.get_by_label("Filter by status").select_option("discarded")
    page.get_by_label("Compare exp-0003").check()
    page.get_by_label("Horizontal axis").select_option("time")
    listed(page).first.click()
    page.get_by_role("tab", name="Measurements").click()

    page.reload()
    expect(page.locator("#drawer .heading .id")).to_have_text("exp-0002")
    expect(page.get_by_role("tab", selected=True)).to_have_text("Measurements")
    expect(dashboard.visit(page.url).get_by_role("tabpanel")).to_contain_text("first look")
    page.go_back()
    expect(page.get_by_role("tab", selected=True)).to_have_text("Diff")
    page.go_back()
    expect(page.locator("#drawer")).to_be_hidden()
    expect(listed(page)).to_have_text(["exp-0002", "exp-0003"])
    expect(page.get_by_label("Compare exp-0003")).to_be_checked()
    expect(page.get_by_label("Search experiments")).to_have_value("idea")
    expect(page.get_by_label("Filter by status")).to_have_value("discarded")
    expect(page.get_by_label("Horizontal axis")).to_have_value("time")
    expect(section(page, "Scores").locator("circle")).to_have_count(3)
    expect(dashboard.open(open="exp-0099").get_by_role("alert")).to_contain_text("no experiment 'exp-0099'")


def test_a_phone_shows_whole_numbers_and_far_scores_are_marked(bare, dashboard):
    bare.commit({"solution.py": "COST = 85290.25\n"})
    quick(bare)
    for score in (84644.5, 118000):
        judged(bare, cost(score), "An idea with_a_very_long_name_" * 4)
    wrapped = """cells => cells.filter(cell => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return range.getClientRects().length > 1;
    }).length"""
    report = html_report(bare, dashboard, PHONE)
    for page in (report, dashboard.open(PHONE)):
        chart = section(page, "Scores")
        expect(chart.get_by_text("Lower is better.")).to_be_visible()
        expect(chart).to_contain_text("off the scale: 1 score, as far as 118000")
        expect(chart.locator(".beyond path")).to_have_attribute("aria-label", re.compile("exp-0002.*118000"))
        expect(chart.locator("circle")).to_have_count(2)
        assert not scrolls_sideways(page)
    views = (
        {"open": "exp-0001", "tab": "Measurements"},
        {"compare": "baseline,exp-0001"},
        {"view": "experiments"},
    )
    for address in views:
        page = dashboard.open(PHONE, **address)
        expect(page.locator("#list" if "view" in address else "#drawer")).to_contain_text("84644.5")
        assert page.locator("td.number").evaluate_all(wrapped) == 0 and not scrolls_sideways(page)


def test_a_noisy_study_has_one_set_of_figures_and_shows_its_pairs(bare, dashboard):
    noisy(bare)
    wins = [judged(bare, cost(score)) for score in (85, 76)]
    assert judged(bare, cost(75.9), "A small one")["outcome"] == "inconclusive"
    status, headline = bare.ok("status").out, bare.json("status")["headline"]
    amount, evidence = re.search(r"Gain: (\S+), from (.*)", status).groups()
    assert f"at {headline['score']:.6g} ms on fresh runs, {wins[1]['score']:.6g} ms in the search" in status
    assert f"Gain: {amount}, from {evidence}" in bare.ok("report").out
    for page in (html_report(bare, dashboard), dashboard.open()):
        expect(finding(page, "Gain")).to_have_text(f"Gain{amount}From {evidence}")
        expect(finding(page, "Gain")).to_have_class(re.compile("good"))
        steps = rows(section(page, "What each step gave"))
        (first, _), (second, gain) = ([float(cell.split()[0]) for cell in row[1:3]] for row in steps)
        assert gain == pytest.approx(first - second, abs=1e-9)
        chart = section(page, "Scores")
        expect(chart.locator(f"[aria-label^='exp-0002, kept: {steps[1][1]}']")).to_have_count(1)
        expect(chart.locator(f"[aria-label$='fresh runs: {headline['score']:.6g} ms']")).to_have_count(1)
        assert len(rows(section(page, "The pairs behind the gain"))) == headline["pairs"]
        assert [row[::4] for row in rows(section(page, "Inconclusive experiments"))] == [
            ["exp-0003", "A small one"]
        ]

    page = dashboard.open(view="experiments", filter="inconclusive", open="exp-0001", tab="Measurements")
    pairs = section(page, "The pairs behind its verdict")
    expect(pairs.locator("circle")).to_have_count(wins[0]["estimate"]["pairs"])
    assert all(float(row[1].split()[0]) > 96 > 88 > float(row[2].split()[0]) for row in rows(pairs))
    expect(listed(page)).to_have_text(["exp-0003"])

    with stored(bare) as study:
        study.change(FinalComparison, {"experiment": "exp-0002"}, low=-1, confirmed=False)
    for page in (dashboard.open(), html_report(bare, dashboard)):
        expect(finding(page, "Gain")).to_have_class(re.compile("warning"))
        expect(finding(page, "Gain")).to_contain_text("This does not confirm a gain")
        expect(section(page, "The decision")).to_contain_text("its gain is not confirmed")


def test_a_probe_that_no_longer_runs_does_not_count_as_a_check(bare, dashboard):
    quick(bare)
    with stored(bare) as study:
        Script(".sh", "exit 1").save(study, "probe")
    judged(bare, cost(90))
    page = dashboard.open()
    expect(finding(page, "Behaviour")).to_contain_text("Not checked")
    expect(page.get_by_role("list", name="Risks")).to_contain_text("no probe runs on its parent")


def test_each_case_has_its_change_from_the_pairs(bare, dashboard):
    bare.commit({"bench.py": CASES})
    quick(bare, "--max-repeats", 8, "--pairing", "in-turn")
    judged(bare, cost(60))
    cases = section(dashboard.open(), "Each case's change")
    (parse, *_, change, interval), (other, *_) = rows(cases)
    assert "Parse" in parse and "Print" in other and " to " in interval
    assert float(change.removesuffix("%")) == pytest.approx(-40, abs=3)
    expect(cases.locator("td.better")).to_have_text([change])


def test_epochs_are_named_and_kept_apart(project, dashboard):
    latest = two_epochs(project)
    counts = re.search("Experiments: (.*)", project.ok("status").out)[1]
    assert re.fullmatch(r"\d in epoch 2 \(.*\), and 2 in earlier epochs", counts)
    page = dashboard.open()
    expect(section(page, "The study")).to_contain_text(counts)
    expect(page.locator("main")).not_to_contain_text("exp-0002")
    go_to(page, "Experiments")
    expect(page.get_by_label("Epoch")).to_have_value("2")
    expect(listed(page).first).to_have_text(latest["id"])
    expect(page.locator("#list")).not_to_contain_text("exp-0002")
    page.get_by_label("Epoch").select_option("1")
    page.reload()
    expect(listed(page)).to_have_text(["exp-0002", "exp-0001", "baseline"])


def test_a_tiny_win_is_visible_and_a_veto_shows_what_it_lost_to(bare, dashboard):
    hidden = "import solution\nprint(getattr(solution, 'HIDDEN', 777777))\n"
    bare.commit({"solution.py": "COST = 1000.04\n", "hidden.py": hidden})
    quick(bare, "--holdout", "python -S hidden.py", goal="max")
    assert judged(bare, cost(1000.049))["reason"].endswith("1000.049 against 1000.04")
    assert "777777" not in judged(bare, f"{cost(1000.05)}; {append('HIDDEN = 555')}")["reason"]
    assert "from 1000.04 to 1000.049" in bare.ok("status").out and "1000.049" in bare.ok("tree").out
    lost = "Held-out score: 555, against 777777 for exp-0001"
    assert lost in bare.ok("show", 2, "--holdout").out and "777777" not in bare.ok("show", 2).out
    page = dashboard.open()
    expect(finding(page, "Gain")).to_contain_text("From 1000.04 to 1000.049")
    expect(section(page, "The held-out check")).to_contain_text(lost)
    ticks = section(page, "Scores").locator("[aria-label='y-axis tick label'] text").all_text_contents()
    assert len(set(ticks)) == len(ticks) > 2
    expect(dashboard.open(open="exp-0002").locator("#drawer")).to_contain_text(lost)


def test_flame_graphs_curves_and_the_front(bare, dashboard):
    bench = """\
        import json, os, solution
        with open(os.environ["PEVO_CURVE"], "a") as curve:
            for step in range(1, 6):
                print(step, solution.LOSS + 10 / step, file=curve)
        print(json.dumps({"score": solution.LOSS, "cost_usd": solution.PRICE}))
    """
    bare.commit({"bench.py": bench, "solution.py": "LOSS, PRICE = 7, 4\n"})
    quick(bare)
    judged(bare, "echo 'LOSS, PRICE = 5, 9' > solution.py")
    bare.ok("accept", 1)
    with stored(bare) as study:
        for name, share in (("baseline", 0.75), ("exp-0001", 0.25)):
            spot = HotSpot(function="parse", file="a.py", line=1, self_share=share, total_share=share)
            stacks = {f"process {pid};main;parse": share / 2 for pid in (7, 8)} | {
                f"main;{SCRIPT}": 1 - share
            }
            profile_file(study, name).write_text(Profile(hot_spots=[spot], stacks=stacks).model_dump_json())
    for page in (html_report(bare, dashboard), dashboard.open()):
        profile = section(page, "Profile")
        assert rows(profile) == [["parse (a.py)", "75%", "25%"]]
        frames = profile.locator("g[name=parse]")
        expect(frames.locator("title")).to_have_text(["parse: 75%", "parse: 25%"])
        before, after = (float(frame.get_attribute("width")) for frame in frames.all())
        assert before == pytest.approx(3 * after)
        expect(profile.locator(".d3-flame-graph-label", has_text=SCRIPT)).to_have_count(2)
        curves = section(page, "Learning curves")
        expect(curves).to_contain_text("exp-0001 ends on 7 at step 5")
        expect(curves.locator("[aria-label=line] path").first).to_be_attached()
        front = section(page, "The trade-offs")
        assert [row[:4] for row in rows(front)] == [
            ["exp-0001", "kept", "5", "9"],
            ["baseline", "kept", "7", "4"],
        ]
        expect(front.locator("circle")).to_have_count(2)
    front.locator("circle").first.click()
    expect(page.locator("#drawer .heading .id")).to_have_text("exp-0001")


def test_five_thousand_experiments_by_keyboard_in_a_narrow_dark_window(bare, dashboard):
    quick(bare)
    judged(bare, cost(90))
    grow(bare.root, 5000)
    page = dashboard.open(PHONE)
    expect(section(page, "The study")).to_contain_text("Experiments: 5000")
    opened, search = page.locator("#drawer .heading .id"), page.get_by_label("Search experiments")
    page.keyboard.press("b")
    expect(opened).to_have_text(bare.json("status")["best"]["id"])
    page.keyboard.press("/")
    expect(search).to_be_focused()
    page.keyboard.type("NUMBER 123")
    page.keyboard.press("Enter")
    expect(search).not_to_be_focused()
    assert not scrolls_sideways(page)
    first, second, third = listed(page).all_text_contents()[:3]
    for key, name in (("j", first), ("j", second), ("Escape", None), ("j", third), ("k", second)):
        page.keyboard.press(key)
        expect(opened).to_have_text([name] if name else [])
    page.keyboard.press("Escape")

    more = page.locator("#tree .others").last
    hidden = int(more.text_content())
    more.click()
    parent = page.get_by_role("button", name="Children of").text_content().split()[2]
    children = [one for one in json.loads(bare.ok("tree", "--json").out) if one["parent"] == parent]
    expect(listed(page)).to_have_count(len(children))
    assert 0 < hidden < len(children)
    assert max(line.index("exp-") for line in bare.ok("tree").out.splitlines()[1:]) < 20
