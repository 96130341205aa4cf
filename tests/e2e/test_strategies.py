from support.project import append, cost


def test_a_run_follows_its_strategy_and_its_seed(project):
    def parents(study):
        project.init("--study", study, gate=None)
        tried = project.optimize(
            *(cost(90 - n) for n in range(6)), flags=["--strategy", "top-k", "--seed", 3]
        )
        return [one["parent"] for one in tried]

    first = parents("first")
    assert first == parents("second") != ["baseline", *(f"exp-000{n}" for n in range(1, 6))]


def test_tasks_have_their_own_direction_under_the_goal_min(project):
    tasks = "'tasks': {'recall': getattr(s, 'RECALL', 5)}, 'tasks_meta': {'recall': {'direction': 'max'}}"
    project.commit(
        {"bench.py": f"import json, solution as s\nprint(json.dumps({{'score': s.COST, {tasks}}}))"}
    )
    project.init(gate=None)
    project.optimize(
        append("COST = 90; RECALL = 9"), append("COST = 80; RECALL = 1"), flags=["--strategy", "argmax"]
    )
    frontier = project.json("frontier", "--strategy", "pareto-per-task")
    assert [(row["id"], row["chance"]) for row in frontier] == [
        ("exp-0002", 0.5),
        ("exp-0001", 0.5),
        ("baseline", 0),
    ]
