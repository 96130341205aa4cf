"""The dashboard, the reports and the commands say the same of a study, and no more than is proven."""

import re

from playwright.sync_api import expect
from support.browser import finding, go_to, rows, section
from support.held import stored
from support.pages import html_report, judged, listed, noisy, quick
from support.project import append, cost

from prefect_evo.profiling.hot_spots import Profile
from prefect_evo.report.artifacts import artifacts_of
from prefect_evo.report.profiles import profile_file
from prefect_evo.study.records import BenchmarkUsage, FinalComparison, Order, Run, UsageRecord

COMMAND = re.compile(r"pevo (?:ship|accept|diff|profile|optimize|show|dashboard|compare|run)\b.{0,40}")
PRICED = """\
    import json, solution
    tasks = dict(zip("abc", solution.TASKS))
    print(json.dumps({"score": sum(tasks.values()), "cost": solution.PRICE, "tasks": tasks}))
"""


def test_every_command_names_its_study(bare, dashboard):
    quick(bare)
    page = dashboard.open()
    expect(page.locator("main code")).to_have_text("pevo optimize --study default")
    texts = [bare.ok("status").err]
    judged(bare, f"{cost(90)}; seq 50000 > numbers.txt")
    with stored(bare) as study:
        profile_file(study, "baseline").write_text(Profile(stacks={"main": 1}).model_dump_json())
        run = Run(1, "", {"search": {"experiments": 1}}, None)
        texts += [one.data for one in artifacts_of(study, run) if one.key.endswith("-diff")]
    for one in (page, html_report(bare, dashboard)):
        expect(one.locator("main")).to_contain_text("too long to draw here. pevo diff baseline exp-0001")
        texts.append(one.locator("main").text_content())
    texts += [bare.ok("report").out, bare.ok("report", "--format=markdown").out, bare.ok("status").err]
    for text in texts:
        commands = COMMAND.findall(text)
        assert commands and [one for one in commands if "--study default" not in one] == []


def test_an_inconclusive_experiment_is_called_that_everywhere(bare, dashboard):
    noisy(bare)
    assert [judged(bare, cost(score))["outcome"] for score in (98, 150)] == ["inconclusive", "worse"]
    counts = "2 (1 discarded, 1 inconclusive)"
    assert f"Experiments: {counts}" in bare.ok("status").out
    assert "exp-0001  inconclusive" in bare.ok("tree").out
    assert bare.ok("show", 1).out.startswith("exp-0001: inconclusive")
    assert bare.run("run", 1).out.startswith("The verdict on exp-0001: inconclusive")
    page = dashboard.open()
    expect(section(page, "The study")).to_contain_text(counts)
    dot = section(page, "Scores").locator("[data-id=exp-0001]")
    expect(dot).to_have_attribute("aria-label", re.compile("^exp-0001, inconclusive"))
    go_to(page, "Experiments")
    for word, name in (("discarded", "exp-0002"), ("inconclusive", "exp-0001")):
        page.get_by_label("Filter by status").select_option(word)
        expect(listed(page)).to_have_text([name])
        expect(page.locator(f"#tree circle.{word}")).to_have_attribute("data-id", name)
    listed(page).click()
    expect(page.locator("#drawer .heading .pill")).to_have_text("inconclusive")
    expect(page.locator("#drawer .alert")).to_contain_text("Inconclusive: ")


def test_the_risks_are_those_of_the_whole_change_and_status_has_them_too(bare, dashboard):
    bare.commit({"bench.py": PRICED, "solution.py": "TASKS, PRICE = [1, 1, 1], 0.08\n"})
    quick(bare, "--all-tasks", "--tie-break", "cost:min", "--limit", "cost <= 4*baseline", goal="max")
    judged(bare, "echo 'TASKS, PRICE = [0, 3, 3], 0.25' > solution.py")
    page = dashboard.open()
    risks, rise = page.get_by_role("list", name="Risks"), "cost rose from 0.08 to 0.25"
    expect(risks).to_contain_text(rise)
    assert judged(bare, "echo 'TASKS, PRICE = [0, 3, 3], 0.06' > solution.py")["status"] == "kept"
    broken = "It does worse than the baseline on 1 task: a."
    expect(risks).not_to_contain_text(rise)
    expect(risks).to_contain_text(broken)
    for text in (bare.ok("status").out, bare.ok("show").out, bare.json("ship", "--as-is")["text"]):
        assert broken in text and rise not in text


def test_a_win_on_the_tie_break_is_not_called_a_gain_of_nothing(bare, dashboard):
    bare.commit({"bench.py": PRICED, "solution.py": "TASKS, PRICE = [1, 1, 1], 0.08\n"})
    quick(bare, "--all-tasks", "--tie-break", "cost:min", goal="max")
    judged(bare, "echo 'TASKS, PRICE = [1, 1, 1], 0.06' > solution.py")
    verdict = dashboard.open().locator(".decision h2")
    expect(verdict).to_have_text("exp-0001 scores the same as the baseline, and wins the tie-break.")


def test_compare_colours_only_what_is_proven_and_explains_the_headline(bare, dashboard):
    noisy(bare)
    for score in (85, 76, 75.9):
        judged(bare, cost(score))

    def compared(names):
        score = section(dashboard.open(compare=names), "Score")
        return score, rows(score), score.locator("td.better, td.worse")

    score, (fresh, search), coloured = compared("baseline,exp-0002")
    gain, interval = re.search(r"Gain: (\S+), .*interval (.*?),", bare.ok("status").out).groups()
    assert (fresh[2:], search[3:]) == ([gain, interval, "Fresh runs"], ["-", "The search"])
    expect(coloured).to_have_text([gain])
    expect(score).to_contain_text("The study's gain is that of the fresh runs.")
    for names, colours in (("exp-0001,exp-0002", 1), ("exp-0002,exp-0003", 0)):
        _, (search,), coloured = compared(names)
        assert " to " in search[3] and coloured.count() == colours
    score, _, coloured = compared("exp-0001,exp-0003")
    assert coloured.count() == 0
    expect(score).to_contain_text(re.compile(r"may be noise. pevo compare \w+ \w+ --study default"))

    with stored(bare) as study:
        study.change(FinalComparison, {"experiment": "exp-0002"}, low=-30, high=70, confirmed=False)
    assert compared("baseline,exp-0002")[2].count() == 0
    chart = section(dashboard.open(), "Scores")
    bar, frame = (chart.locator(part).first.bounding_box() for part in (".fresh line", "svg"))
    assert frame["y"] < bar["y"] < bar["y"] + bar["height"] < frame["y"] + frame["height"]


def test_the_line_in_which_a_probe_differs_is_not_folded(bare, dashboard):
    bare.commit({"probe.py": "import os, solution\nprint(solution.double(int(os.environ['PEVO_SEED'])))\n"})
    quick(bare, "--probe", "python -S probe.py")
    assert judged(bare, f"{cost(80)}; {append('double = lambda n: -1')}")["outcome"] == "behaviour_changed"
    example = dashboard.open(open="exp-0001").get_by_label("Example")
    expect(example).to_be_visible()
    expect(example).to_contain_text(re.compile(r"Line 1 differs:\s+before: \d+\s+now: -1"))


def test_flame_graphs_show_functions_and_no_processes(bare, dashboard):
    quick(bare)
    judged(bare, cost(90))
    above = ['process 1:"sh -c cd x; python a.py";process 2:"python a.py"', 'process 3:"python /a/long/pa…']
    stacks = {f"{frames};main;parse": 0.4 for frames in above} | {'process 4:"python a.py"': 0.2}
    with stored(bare) as study:
        profile_file(study, "baseline").write_text(Profile(stacks=stacks).model_dump_json())
    frames = section(dashboard.open(), "Profile").locator("g[name] title")
    expect(frames).to_have_text(["all: 100%", "main: 80%", "parse: 80%"])


def test_the_cost_has_tokens_and_dollars_and_never_guesses_a_price(bare, dashboard):
    quick(bare)
    judged(bare, cost(90))
    with stored(bare) as study:
        study.add(UsageRecord(1, "exp-0001", 12_000, 1.5))
        study.add(BenchmarkUsage(1, 4, 0.25))
    said = f"12000 tokens for $1.50, and $0.25 on {len(bare.lines('runs')) + 4} benchmark runs"
    page = dashboard.open()
    for one in (page, html_report(bare, dashboard)):
        expect(finding(one, "Cost")).to_have_text(f"Cost$1.75{said}")
    assert f"Spent: {said}" in bare.ok("status").out
    with stored(bare) as study:
        study.add(UsageRecord(1, "exp-0001", 500, None))
    expect(finding(page, "Cost")).to_contain_text("Price unknown12500 tokens at an unknown price")


def test_status_and_the_page_show_a_pause_and_a_pending_stop(bare, dashboard):
    quick(bare)
    judged(bare, cost(90))
    page, settings = dashboard.open(), {"search": {"experiments": 1, "seed": 1}, "given": {}}
    said = {"pause": "A run is paused. pevo resume --study default", "stop": "A run is stopping."}
    with stored(bare) as study, study.locked():
        study.add(Run(1, "", settings, None))
        for kind, line in said.items():
            study.add(Order(kind, 1))
            assert line in bare.ok("status").out
            expect(section(page, "The study")).to_contain_text(line)
        assert bare.json("status")["stopping"]
    assert not bare.json("status")["stopping"]
