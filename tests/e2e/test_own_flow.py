"""Our tasks in a user's own flow, and the states that they end in."""

import pytest
from support.project import BREAK, append, cost, shell
from support.server import wait_until


def states(server, run):
    return {
        task["name"].partition(":")[0]: (task["state_type"], task["state_name"])
        for task in server.task_runs(run)
    }


def test_a_users_flow_calls_the_five_tasks(project, server):
    from prefect import flow

    from prefect_evo.api import Failure, Revision, evaluation_request, load_study
    from prefect_evo.tasks import benchmark, gate, ideate, materialize_workspace, select_frontier

    project.init()
    project.optimize(cost(90))
    for branch, edit in (("fast", cost(80)), ("slow", cost(95)), ("wrong", BREAK)):
        project.git("switch", "-qc", branch, "main")
        shell(edit, project.root)
        project.git("commit", "-qm", branch, "solution.py")
    project.git("switch", "-q", "main")

    @flow
    def mine():
        spec = load_study(project.root)
        parent = select_frontier(spec)
        assert "idea of exp-0001" in ideate(spec, parent)
        workspace = materialize_workspace(spec, Revision.of(parent), project.outside / "mine")
        assert "COST = 90" in (workspace.path / "solution.py").read_text()
        assert [one.problem for one in gate(evaluation_request(spec, "fast")).gates] == [None]
        with pytest.raises(Failure, match="gate gate-1 exited") as failed:
            gate(evaluation_request(spec, "wrong"))
        assert "DOUBLING-IS-BROKEN" in failed.value.detail
        assert gate.submit(evaluation_request(spec, "wrong"), return_state=True).name == "GateFailed"
        assert benchmark(evaluation_request(spec)).score == 100
        futures = [benchmark.submit(evaluation_request(spec, ref, parent)) for ref in ("fast", "slow")]
        return [(future.result().outcome, future.result().score) for future in futures]

    assert mine() == [("better", 80), ("worse", 95)]
    assert len(project.json("status")["experiments"]) == 1


def test_a_failed_gate_benchmark_or_agent_has_a_state_that_says_so(project, server):
    project.init()
    crash = append("import sys\nif 'bench' in sys.argv[0]: sys.exit(1)")
    project.optimize(BREAK, crash, "exit 7", cost(110))
    run = project.json("status")["run"]["flow_run"]
    expected = {
        "gate exp-0001 before the benchmark": ("FAILED", "GateFailed"),
        "ideate exp-0001": ("COMPLETED", "Completed"),
        "exp-0001 from baseline": ("COMPLETED", "Rejected"),
        "gate exp-0002 before the benchmark": ("COMPLETED", "Completed"),
        "benchmark exp-0002": ("FAILED", "BenchmarkFailed"),
        "edit exp-0003": ("FAILED", "AgentFailed"),
        "benchmark exp-0004": ("COMPLETED", "Completed"),
        "exp-0004 from baseline": ("COMPLETED", "Discarded"),
    }
    wait_until(lambda: expected.items() <= states(server, run).items())
    assert server.flow_runs("optimize")[-1]["state_type"] == "COMPLETED"
