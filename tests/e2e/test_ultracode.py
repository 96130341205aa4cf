"""`pevo ultracode`, over HTTP against a scripted model."""

import json
import os
import shutil
import threading
import time
from pathlib import Path

import pytest
from support.model import after, angle_of, call, text_of, tools_of
from support.project import FILES, GATE
from support.server import wait_until

from prefect_evo.coding_agents.model import with_provider
from prefect_evo.config.schema import Preferences
from prefect_evo.ultracode.pipeline import approves
from prefect_evo.ultracode.settings import assign_roles, is_small

SOLUTION = FILES["solution.py"]
BROKEN = SOLUTION.replace("2 * n", "3 * n")


@pytest.fixture
def llm(model, bare):
    write_user_config('[llm]\nmodel = "openai:big"\nfast_model = "quick"\n')
    model.edit = lambda request: f"The answer of {angle_of(request)}"
    return model


def write_user_config(text):
    path = Path(os.environ["PEVO_CONFIG_DIR"], "config.toml")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())


def writes(text, path="solution.py"):
    return after(call("write_file", path=path, text=text))


def labels(result):
    return [f"{stage['name']} {stage['label']}" for stage in result["stages"]]


def test_the_default_run_is_eight_tasks_and_the_smallest_three(project, llm, server):
    done = project.ok("ultracode", "Explain double", "--gate", GATE, "--json")
    result = json.loads(done.out)
    assert len(llm.everything) == 8
    assert labels(result) == [
        "decompose plan",
        *(
            f"{name} {angle}"
            for angle in ("direct", "first_principles", "edge_cases")
            for name in ("solve", "verify")
        ),
        "synthesize final",
    ]
    assert (result["answer"], result["tokens"], result["branch"]) == ("THE-SYNTHESIS", 800, None)
    assert "edge_cases: started" in done.err
    assert all(
        "THE-PLAN" in text_of(request) and "run_command" in tools_of(request) for request in llm.requests
    )
    assert "The answer of edge_cases" in text_of(llm.everything[-1])
    run = server.flow_runs("ultracode")[-1]
    wait_until(lambda: sorted(task["name"] for task in server.task_runs(run["id"])) == sorted(labels(result)))

    llm.everything.clear()
    out = project.ok("ultracode", "Explain double", "-b", 1, "-r", 0, "-m", "Chat").out
    assert [tools_of(request) for request in llm.everything] == [set()] * 3
    assert out == "THE-SYNTHESIS\n\nCost: 300 tokens at an unknown price, in 3 agent runs.\n"


def test_solvers_overlap_up_to_max_workers_and_only_they_are_cheap(project, llm):
    project.write({"pevo.toml": "[ultracode]\nmax_workers = 2\nmode = 'chat'\n"})
    pair, inside, most = threading.Barrier(2, timeout=60), set(), []

    def solve(request):
        inside.add(angle := angle_of(request))
        pair.wait()
        most.append(len(inside))
        pair.wait()
        inside.remove(angle)
        return "An answer"

    llm.edit = solve
    project.ok("ultracode", "Think", "-b", 4, "--cheap-fanout", "--synth-model", "openai:wise")
    assert most == [2] * 4
    assert [request["model"] for request in llm.requests] == ["quick"] * 4
    assert [one["model"] for one in llm.everything if one not in llm.requests] == [*["big"] * 5, "wise"]


def test_three_versions_survive_and_what_breaks_the_tests_is_not_chosen(project, llm):
    project.init()
    versions = {
        "direct": BROKEN,
        "first_principles": SOLUTION + "# one\n",
        "edge_cases": SOLUTION + "# two\n",
    }
    llm.edit = lambda request: writes(versions[angle_of(request)])(request)
    llm.criticise = lambda request: "Flawed." if "+# one" in text_of(request) else "APPROVE"
    llm.synthesize = writes(BROKEN + "# merged\n")
    result = project.json("ultracode", "Tidy solution.py; $(touch x)")
    solved = {stage["label"]: stage for stage in result["stages"] if stage["name"] == "solve"}
    assert {
        label: project.git("show", f"{one['commit']}:solution.py") for label, one in solved.items()
    } == versions
    assert [stage["passed"] for stage in solved.values()] == [False, True, True]
    critiques = [text_of(one) for one in llm.everything if "You are the critic" in text_of(one)]
    assert sum("+    return 3 * n" in text and "DOUBLING-IS-BROKEN" in text for text in critiques) == 1
    assert (result["chosen"], result["passed"]) == ("edge_cases", True)
    assert result["caveats"] == ["The synthesis did worse, so this is the best candidate: edge_cases."]
    assert project.git("status", "--porcelain") == "?? pevo.toml\n"
    project.git("merge", "--ff-only", result["branch"])
    assert (project.root / "solution.py").read_text() == versions["edge_cases"]


def test_a_refiner_goes_on_from_its_own_work_until_it_is_approved(project, llm):
    def solve(request):
        if "NEEDS-MORE" not in text_of(request):
            return after(call("run_command", command="echo one$OPENAI_API_KEY > notes"), then="MY-FIRST")(
                request
            )
        assert "MY-FIRST" in text_of(request)
        return after(call("run_command", command="echo two >> notes"))(request)

    llm.edit = solve
    llm.criticise = lambda request: '{"verdict": "approve"}' if "+two" in text_of(request) else "NEEDS-MORE"
    llm.synthesize = writes("More.\n", "other")
    result = project.json("ultracode", "Take notes", "-b", 1, "-r", 5)
    assert labels(result)[1:-1] == [
        "solve direct",
        "verify direct (round 1)",
        "solve direct (refine 1)",
        "verify direct (round 2)",
    ]
    assert (
        project.git("show", f"{result['branch']}:notes", f"{result['branch']}:other") == "one\ntwo\nMore.\n"
    )
    assert result["passed"], "the tests were recognised"


def test_one_failure_is_borne_and_total_failure_is_an_error(project, llm):
    llm.plan = llm.synthesize = lambda request: (400, "Refused")
    llm.edit = lambda request: (400, "Refused") if angle_of(request) != "edge_cases" else "The only answer"
    result = project.json("ultracode", "Think", "-m", "chat")
    assert (result["answer"], result["caveats"][-1]) == ("The only answer", "2 of 3 solvers failed.")
    assert [stage["failed"] for stage in result["stages"]] == [True, True, True, False, False, True]
    llm.everything.clear()
    assert "2 solvers tried and failed" in project.refused("ultracode", "Think", "-b", 2, "--gate", "true")
    assert len(llm.everything) == 3
    llm.plan = lambda request: (401, "Bad key")
    assert "valid key" in project.refused("ultracode", "Think", "-m", "chat")
    assert len(llm.everything) == 4


def test_deleting_a_test_is_no_way_to_pass(project, llm):
    llm.edit = writes("", "tests/test_solution.py")
    done = project.run("ultracode", "Speed up the tests", "-b", 1, "-r", 0, "--gate", f"{GATE} || true")
    assert done.code == 3
    assert "It breaks the gates" in done.out
    assert "It changes existing tests: tests/test_solution.py" in done.out


def test_outside_a_repository_cowork_ends_in_a_folder(project, llm, monkeypatch):
    (folder := project.outside / "papers").mkdir()
    (folder / "notes.txt").write_text("Rough notes\n")
    (folder / ".env").write_text("HIDDEN-SETTING\n")
    monkeypatch.chdir(folder)
    llm.edit = lambda request: f"I cannot call tools.\n\nsummary.md\n```\nBy {angle_of(request)}\n```"
    result = project.json("ultracode", "Summarise", "-m", "cowork", "-b", 2, "-r", 0)
    assert Path(result["folder"], "summary.md").read_text() == "By direct\n"
    assert Path(result["folder"], "notes.txt").exists()
    assert sorted(path.name for path in folder.iterdir()) == [".env", "notes.txt"]
    asked = llm.requests[0]
    assert tools_of(asked) == {"list_files", "read_file", "search", "edit_file", "write_file", "delete_file"}
    assert "Rough notes" in text_of(asked)
    assert "HIDDEN-SETTING" not in text_of(asked)


def test_an_ollama_name_works_and_is_tuned_down_unless_flags_say_otherwise(project, llm, monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", llm.url)
    write_user_config(
        '\ufeff[LLM]\r\nModel = "qwen2.5:3b"\r\nfast-model = ""\r\n[ultracode]\r\nmode = "chat"\r\n'
    )
    assert "The model is small" in project.ok("ultracode", "Think").err
    assert [request["model"] for request in llm.everything] == ["qwen2.5:3b"] * 4
    assert len(project.json("ultracode", "Think", "-b", 3, "-r", 1)["stages"]) == 8


def test_ctrl_c_ends_the_solvers_commands(project, llm):
    llm.edit = after(call("run_command", command='touch "$OUT/started"; sleep 600'))
    process = project.spawn("ultracode", "Wait", "--gate", "true")
    wait_until((project.outside / "started").exists)
    process.send_signal(2)
    assert process.wait(60) == 130
    wait_until(lambda: not project.survivors())
    assert project.git("branch", "--list", "pevo/*") == ""


@pytest.mark.parametrize(
    ("words", "config", "message"),
    [
        ([" "], "", "The task has 0 characters"),
        (["x" * 100_001], "", "100001 characters"),
        (["Go", "-b", 7], "", "`breadth` in the options cannot be 7"),
        (["Go", "-r", -1], "", "`rounds`"),
        (["Go", "-m", "cod"], "", "'chat', 'cowork' or 'code'"),
        (["Go", "--agent", "tuner"], "", "cannot plan"),
        (["Go"], "[ultracode]\nbredth = 2", "did you mean `breadth`"),
        (["Go"], "breadth = 2", "move it under [ultracode]"),
        (["Go"], "[ultracode]\nangles = ['odd']", "first_principles"),
        (["Go"], "[llm", "config.toml is not valid TOML"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_before_any_call(bare, llm, words, config, message):
    if config:
        write_user_config(config + '\n[llm]\nmodel = "openai:big"')
    assert message in bare.refused("ultracode", *words)
    assert not llm.everything


def test_what_counts_as_approval():
    yes = ["APPROVE", "**Approve.**", "Verdict: APPROVED", "It is right.\n\nAPPROVE", "APPROVE - no flaw"]
    yes += ['```json\n{"verdict": "APPROVE"}\n```', '{"approved": true}']
    no = ["I cannot APPROVE this.", "APPROVE only once it is mended", "DISAPPROVE", "", "REVISE\nAPPROVE"]
    no += ['{"verdict": "REVISE", "flaw": "I would\\nAPPROVE"}', '{"approved": false}', "{}"]
    assert [text for text in yes + no if approves(text)] == yes


def test_model_names():
    small = ["qwen2.5:3b", "openai:gpt-4o-mini", "ollama:llama3.2:1b-instruct", "SmolLM2-135M"]
    large = ["google:gemini-2.5-pro", "minimax-m2", "qwen3-30b-a3b", "qwen2.5:32b", "llama2:13b"]
    assert [name for name in small + large if is_small(name)] == small
    assert [
        with_provider(name, "openai:big") for name in ("mistral:7b", "mistral:large", "ollama:x:3b", "b")
    ] == [
        "ollama:mistral:7b",
        "mistral:large",
        "ollama:x:3b",
        "openai:b",
    ]


def test_written_values_beat_tuning_unless_it_is_asked_for_too():
    def shape(**table):
        config = assign_roles(Preferences(ultracode=table), "model:qwen2.5:3b", {}).config
        return config.breadth, config.rounds

    assert [shape(breadth=4), shape(breadth=4, auto_tune=True), shape(auto_tune=False)] == [
        (4, 0),
        (2, 0),
        (3, 1),
    ]


@pytest.mark.parametrize("in_git", [True, False])
def test_an_interrupted_run_resumes_and_pays_for_no_finished_stage_again(project, llm, in_git):
    if not in_git:
        shutil.rmtree(project.root / ".git")
    llm.edit, reached = writes(SOLUTION + "# better\n"), threading.Event()
    llm.synthesize = lambda request: reached.set() or time.sleep(60) or "too late"
    first = project.spawn("ultracode", "Improve double", "--gate", GATE)
    assert reached.wait(120)
    first.kill()
    first.wait()
    paid, llm.synthesize = len(llm.everything), lambda request: "THE-SYNTHESIS"
    result = project.json("ultracode", "Improve double", "--gate", GATE)
    assert len(llm.everything) == paid + 1 and result["tokens"] == 100 * paid
    assert result["answer"] == "THE-SYNTHESIS" and result["passed"] and (result["branch"] or result["folder"])
    project.json("ultracode", "Improve double", "--gate", GATE)
    assert len(llm.everything) == 2 * paid + 1, "a finished run is not resumed"
