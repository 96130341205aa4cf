"""Each command on the way from init to a merge names the one that follows."""

from support.project import cost


def test_the_next_step_follows_a_win_from_init_to_its_merge(project):
    said = project.ok("init", "--benchmark", "python bench.py", "--goal", "min", "--gate", "true").out
    assert said.strip().endswith("Next: pevo check, and then pevo optimize")
    assert "The gates pass." in project.ok("check").out
    project.optimize(cost(90))
    assert "puts the gain on a branch" in project.ok("status").err
    shipped = project.json("ship")
    assert shipped["authorship"].startswith("A program, which may be a model, wrote this change")
    assert f"has shipped. git merge {shipped['branch']}" in project.ok("status").err
    project.git("merge", shipped["branch"])
    assert "exp-0001 is merged. pevo optimize --rebase" in project.ok("status").err
