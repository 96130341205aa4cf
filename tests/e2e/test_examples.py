"""Each example, copied as its page says."""

import runpy
import shutil
from pathlib import Path

import pytest
from support.model import after, call

EXAMPLES = Path(__file__).parents[2] / "examples"


def copy(project, name):
    project.git("rm", "-qr", ".")
    shutil.copytree(
        EXAMPLES / name, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
    )
    project.commit({})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["checksum", "classifier", "shellsort"])
def test_the_tuner_improves_it_and_it_ships(project, name):
    copy(project, name)
    status = project.json("optimize", "--experiments", 5, "--parallel", 1, "--seed", 1)
    assert status["noise"]["noisy"] == (name == "checksum")
    on_other_seeds = [one["state"] for one in status["best"]["findings"] if one["check"] == "seeds"]
    assert all("worse than the baseline on" in one for one in status["caveats"]), "only a task may be one"
    assert on_other_seeds == ([] if name == "checksum" else ["passed"])
    assert bool(project.json("show", "best")["tasks"]) == (name == "classifier")
    shipment = project.json("ship")
    assert shipment["headline"]["gain"] > 0
    assert bool(shipment["holdout"]) == (name == "classifier")


def test_the_seeded_training_study_improves_and_has_its_final_test(project):
    copy(project, "digits")
    edit = "command:echo A wider layer; sed -i 's/^HIDDEN = 4 /HIDDEN = 32 /' model.py"
    status = project.json("optimize", "--agent", edit, "--experiments", 1)
    assert status["counts"] == {"kept": 1}, status["experiments"]
    assert status["noise"]["seeded"] and status["headline"]["low"] > 0 and status["caveats"] == []
    assert status["final_test"]["looks"] == 1 and status["final_test"]["comparison"]["gain"] > 0


def test_the_eval_improves_within_its_limit_on_cost(project):
    copy(project, "support-eval")
    status = project.json("optimize", "--experiments", 12, "--parallel", 1, "--seed", 1)
    assert status["best"]["parent"] and status["benchmark"]["dollars"] == status["spent"]["dollars"] > 0
    assert status["best"]["metrics"]["cost"] <= 4 * status["baseline"]["metrics"]["cost"]
    assert project.json("ship")["final_test"]["looks"] == 1


@pytest.mark.slow
def test_circle_packing_keeps_a_better_packing(project, model):
    copy(project, "circle-packing")
    model.edit = after(call("edit_file", path="packing.py", old="0.0833", new="0.08333"))
    status = project.json("optimize", "--agent", "model:openai:big", "--experiments", 1)
    assert (status["baseline"]["score"], status["best"]["score"]) == pytest.approx((2.1658, 26 * 0.08333))


def test_the_circle_checker_has_no_slack():
    check = runpy.run_path(EXAMPLES / "circle-packing/evaluator.py")["sum_of_radii"]
    points = [[0.0, 0.0, 0.0]] * 24
    assert check([[0.25, 0.5, 0.25], [0.75, 0.5, 0.25], *points]) == 0.5
    for circle in (
        [0.75 - 1e-16, 0.5, 0.25],
        [0.75 + 1e-16, 0.5, 0.25],
        [0.9, 0.9, -1],
        [0.9, 0.9, float("nan")],
    ):
        with pytest.raises(ValueError, match=r"overlap|not inside|NaN"):
            check([[0.25, 0.5, 0.25], circle, *points])
