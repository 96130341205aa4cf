"""More than one objective: relative limits, the tie-break and the trade-off front."""

import pytest

from prefect_evo.objective import Limit

BENCH = "import json, solution\nprint(json.dumps({'score': solution.A, 'cost_usd': solution.C}))\n"


def study(project, *flags, bench=BENCH):
    project.commit({"bench.py": bench, "solution.py": "A, C = 70, 4\n"})
    project.init("--no-check", *flags, goal="max", gate=None)


def judged(project, score, cost):
    return project.verdict(project.new(f"echo 'A, C = {score}, {cost}' > solution.py")["id"])


def test_a_cost_shows_everywhere_with_no_setting(bare):
    study(bare)
    assert judged(bare, 70, 2)["outcome"] == "tie"
    assert judged(bare, 71, 40)["caveats"] == ["cost_usd rose from 4 to 40"]
    bare.ok("accept", 2)
    assert all("cost_usd from 4 to 40" in bare.ok(command).out for command in ("status", "report"))
    assert "other figures: cost_usd 40" in (brief := bare.ok("scratchpad").out) and "(cost_usd 2)" in brief
    assert [one["id"] for one in bare.json("frontier", "--trade-offs")] == ["exp-0002", "exp-0001"]
    assert "The trade-offs" in bare.ok("report").out


def test_a_tie_break_and_a_limit_on_the_baselines_figure(bare):
    study(bare, "--tie-break", "Cost_USD:MIN", "--limit", "cost_usd <= 1.1*baseline")
    cheaper = judged(bare, 70, 2)
    assert cheaper["reason"] == "as good as baseline, with cost_usd at 2 against 4"
    assert bare.json("status")["best"]["id"] == cheaper["id"]
    assert [judged(bare, *one)["outcome"] for one in ((69, 1), (70, 3), (71, 40), (71, 4.4))] == [
        "worse", "tie", "limit_exceeded", "better"
    ]  # fmt: skip


def test_a_tie_break_under_noise_needs_the_score_to_hold(bare):
    noise = "solution.A + random.Random(os.environ['PEVO_SEED']).random()"
    study(
        bare, "--tie-break", "cost_usd:min", bench="import os, random\n" + BENCH.replace("solution.A", noise)
    )
    assert judged(bare, 60, 1)["outcome"] == "worse"
    assert judged(bare, 70, 2)["status"] == "kept"


@pytest.mark.parametrize("text", ["1.5*baseline", "1.5 x Baseline", "baseline * 1.5"])
def test_a_relative_limit_as_users_type_it(text):
    limit = Limit.parse(f"cost <= {text}")
    assert (limit.allows(6, "", 4), limit.allows(6.1, "", 4), limit.allows(9, "")) == (True, False, True)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--tie-break", "cost"), '"cost:min"'),
        (("--limit", "cost <= 1.1.1*baseline"), "1.1*baseline"),
        (("--gpus", "0,0"), "each device once"),
        (("--gpus", "0;ls"), "each device once"),
    ],
)
def test_a_bad_setting_is_refused(bare, flags, said):
    assert said in bare.refused("init", "--benchmark", "true", "--goal", "min", *flags)


def test_a_metric_that_is_never_printed_is_refused(bare):
    study(bare, "--cost-metric", "price")
    assert "no figure named price" in (said := bare.refused("check")) and "It gave cost_usd" in said


def test_a_tie_break_and_a_trade_off_can_be_shipped(project):
    study(project, "--tie-break", "cost_usd:min")
    for figures in ((70, 2), (60, 1), (60, 3)):
        judged(project, *figures)
    assert "cost_usd from 4 to 2" in project.ok("ship").out
    chosen = project.json("ship", 2)
    assert "A, C = 60, 1" in project.git("show", f"{chosen['branch']}:solution.py")
    assert chosen["headline"]["gain"] == -10 and any("did not win" in one for one in chosen["caveats"])
    assert "--trade-offs" in project.refused("ship", 3)
