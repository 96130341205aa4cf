"""Agents wait neither for a calibration nor for a timing."""

from support.project import FILES, cost

ONCE_AN_AGENT_HAS_ENDED = """
        import time

        if len(open(os.environ["OUT"] + "/runs").readlines()) == 1:
            time.sleep(0.7)
        else:
            while not os.path.exists(os.environ["OUT"] + "/edited"):
                time.sleep(0.05)
        if os.path.exists(os.environ["OUT"] + "/broken") and os.path.exists(os.environ["OUT"] + "/edited"):
            while not os.listdir(os.environ["OUT"] + "/broken"):
                time.sleep(0.05)
            raise SystemExit("NO-DATABASE")
        print(solution.COST)
"""
"""The first run is slow, and the second would hang in a run whose agents wait for the calibration."""
EDIT = f'{cost(90)}; touch "$OUT/edited"'


def slow_to_calibrate(project):
    project.commit({"bench.py": FILES["bench.py"].replace("print(solution.COST)", ONCE_AN_AGENT_HAS_ENDED)})
    project.init("--timeout", "60")


def test_an_agent_works_during_the_calibration_and_is_judged_after_it(project):
    slow_to_calibrate(project)
    (win,) = project.optimize(EDIT)
    assert (win["status"], win["score"]) == ("kept", 90)
    assert "which scores 100" in project.brief(1) and "That score is from one run" in project.brief(1)
    runs = project.lines("runs")
    assert runs.index("exp-0001") > 3
    assert "calibrated" not in str(project.json("status")["caveats"])
    project.optimize(cost(80))
    assert "from one run" not in project.brief(2)


def fail_to_calibrate(project):
    slow_to_calibrate(project)
    (project.outside / "broken").mkdir()
    waits = 'touch "$OUT/broken/now"; sleep 600'
    agent = project.agent(
        EDIT,
        f'until git -C "$OUT/my repo" rev-parse refs/pevo/default/exp-0001; do sleep 0.05; done; {waits}',
    )
    assert "NO-DATABASE" in project.refused("optimize", "--agent", agent, "--experiments", 2)
    assert not [one for one in project.survivors() if one.argv[:1] == ["sleep"]]
    assert "not been calibrated" in str(project.json("status")["caveats"])
    (project.outside / "broken").rename(project.outside / "mended")


def test_a_baseline_that_fails_late_stops_the_agents_and_their_finished_edit_waits(project):
    fail_to_calibrate(project)
    status = project.json("optimize", "--agent", "command:true", "--experiments", 0)
    assert [one["status"] for one in status["experiments"]] == ["kept", "interrupted"]
    assert status["baseline"]["id"] == "baseline"


def test_such_an_edit_is_not_judged_against_other_code(project):
    fail_to_calibrate(project)
    project.commit({"solution.py": FILES["solution.py"].replace("100", "95")})
    status = project.json("optimize", "--agent", "command:true", "--experiments", 0)
    assert (status["baseline"]["id"], status["best"]["score"]) == ("baseline-2", 95)
    assert "COST = 90" in project.ok("diff", "exp-0001").out


def test_slow_agents_go_on_while_their_edits_are_measured_and_never_three_at_once(project):
    until_all_are_called = """
        import time

        while solution.COST != 100 and os.environ["EVO_EXPERIMENT_ID"].startswith("exp"):
            if len(open(os.environ["OUT"] + "/calls").readlines()) >= 4:
                break
            time.sleep(0.05)
        print(solution.COST)
    """
    project.commit({"bench.py": FILES["bench.py"].replace("print(solution.COST)", until_all_are_called)})
    project.init("--timeout", "60")
    edit = f'echo 1 >> "$OUT/spans"; [ $N -gt 2 ] || sleep 5; {cost("$((100 + N))")}; echo -1 >> "$OUT/spans"'
    status = project.json("optimize", "--agent", project.agent(otherwise=edit), "--experiments", 4)
    assert [one["score"] for one in status["experiments"]] == [101, 102, 103, 104]
    steps = list(map(int, project.lines("spans")))
    assert max(sum(steps[:end]) for end in range(len(steps))) == 2


def test_an_agent_does_not_wait_for_a_slow_profile(project):
    slow_to_calibrate(project)
    waits = 'until [ -e "$OUT/edited" ]; do sleep 0.05; done; echo "double (solution.py:5) 100"'
    project.ok("init", "--profile", waits)
    assert project.optimize(EDIT)[0]["status"] == "kept"
    assert "solution.py:5" not in project.brief(1)
    assert project.json("profile", "baseline")["hot_spots"][0]["function"] == "double"
