"""`prefect_evo.sdk`, called as eVi's users call theirs."""

import threading

import pytest
from support.model import after, angle_of, call, text_of, tools_of

from prefect_evo.sdk import (
    PevoError,
    UltraConfig,
    build_agent,
    make_runner,
    run_subagents_parallel,
    run_ultracode,
)


@pytest.fixture
def llm(bare, model):
    bare.commit({"pevo.toml": '[llm]\nmodel = "openai:big"\n'})
    return model


def factory(system_prompt, model=None, backend=None):
    return build_agent(system_prompt=system_prompt, model=model, backend=backend)


@pytest.mark.parametrize(("breadth", "rounds", "runs"), [(3, 1, 8), (1, 0, 3), (4, 2, 18), (99, 0, 8)])
def test_any_callable_can_be_the_runner(bare, breadth, rounds, runs):
    calls, told = [], []

    def run_one(system_prompt, task, mode, stage):
        calls.append((stage, mode))
        return f"Said in {stage}"

    result = run_ultracode("Go", run_one=run_one, cfg=UltraConfig(breadth, rounds), on_stage=told.append)
    assert (len(calls), len(told), len(result.stages), result.answer) == (
        runs,
        runs,
        runs,
        "Said in synthesize",
    )
    assert {mode for stage, mode in calls if stage != "solve"} == {"none"}
    assert ("solve", "code") in calls


def test_failures_of_a_callable_and_bad_configs(bare):
    with pytest.raises(PevoError, match="3 solvers tried and failed"):
        run_ultracode("Go", run_one=lambda *given: "ERROR: down")
    with pytest.raises(PevoError, match="ZeroDivisionError"):
        run_ultracode("Go", run_one=lambda *given: 1 / 0)
    for config in (UltraConfig(mode="odd"), UltraConfig(angles=["odd"])):
        with pytest.raises(ValueError, match="odd"):
            run_ultracode("Go", run_one=lambda *given: pytest.fail("it ran"), cfg=config)


def test_make_runner_gives_each_solver_a_workspace(bare, llm):
    llm.edit = lambda request: after(call("write_file", path="mine", text=angle_of(request)))(request)
    pool = [{"model": "one", "backend": llm.url}, {"model": "two", "backend": "openai"}]
    runner = make_runner(factory, stage_models={"verify": "judge"}, fanout_pool=pool)
    result = run_ultracode(
        "Sign it", run_one=runner, cfg=UltraConfig(angles=["alt", "direct"], mode="cowork")
    )
    commits = [stage.commit for stage in result.stages if stage.name == "solve"]
    assert [bare.git("show", f"{commit}:mine") for commit in commits] == ["alt", "direct"]
    assert bare.git("show", f"{result.branch}:mine") == "alt"
    assert {request["model"] for request in llm.everything} == {"big", "one", "two", "judge"}
    assert bare.git("status", "--porcelain") == ""
    llm.edit = lambda request: "Called directly"
    assert runner("Be brief", "Go", "none", "decompose") == "Called directly"


def test_subagents_return_in_order_when_the_first_is_slowest_and_one_fails(llm):
    last_done = threading.Event()

    def answer(request):
        task = request["messages"][-1]["content"]
        if task == "slow":
            assert last_done.wait(60)
        if task == "last":
            last_done.set()
        return (400, "Refused") if task == "bad" else task.upper()

    llm.edit = answer
    results = run_subagents_parallel(["slow", "bad", "last"], system_prompt="Be brief", max_workers=2)
    assert [(task, text[:6]) for task, text in results] == [
        ("slow", "SLOW"),
        ("bad", "ERROR:"),
        ("last", "LAST"),
    ]
    assert all(not tools_of(request) and "Be brief" in text_of(request) for request in llm.requests)


def test_tool_categories_are_enforced(bare, llm):
    def run(*categories, **options):
        llm.requests.clear()
        return run_subagents_parallel(["Go"], system_prompt="Work", tool_categories=categories, **options)[0][
            1
        ]

    llm.edit = after(call("write_file", path="new", text="text"), call("read_file", path="solution.py"))
    run("read")
    assert tools_of(llm.requests[0]) == {"list_files", "read_file", "search"}
    assert "COST = 100" in text_of(llm.requests[-1])
    assert bare.git("branch", "--list", "pevo/*") == ""
    assert bare.git("show", f"{run('fs').split()[-1]}:new") == "text"
    llm.edit = after(call("run_python", source="print(6 * 7)"), call("git_log"))
    run("code", "git")
    assert all(said in text_of(llm.requests[-1]) for said in ("42", " Work"))
    llm.edit = lambda request: [call("list_files")]
    assert run("read", max_turns=2) == "ERROR: it gave no answer within 2 turns"
    with pytest.raises(ValueError, match="no tool category 'files'"):
        run("files")
    llm.edit = lambda request: "new.py\n```\ncode\n```"
    with pytest.warns(UserWarning, match="no tools for web"):
        assert "changes" not in run("read", "web")
