"""The model agent and the verifier, over HTTP."""

import pytest
from support.model import CutOff, call, text_of
from support.project import FILES, cost

MODEL = ("--agent", "model:openai:gpt-4o", "--parallel", 1)


def set_cost(old, new):
    return call("edit_file", path="solution.py", old=f"COST = {old}", new=f"COST = {new}")


def tool_replies(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def test_a_model_reads_edits_and_iterates_on_the_gates(project, model):
    project.init()
    model.replies = [
        [call("list_files"), call("read_file", path="solution.py"), call("search", regex="def doub")],
        [call("state_hypothesis", idea="Lower the cost"), set_cost(100, 90)],
        [call("edit_file", path="solution.py", old="2 * n", new="3 * n"), call("run_gates")],
        [call("edit_file", path="solution.py", old="3 * n", new="n + n"), call("try_benchmark")],
        "Done here.",
    ]
    summary = project.json("optimize", *MODEL, "--experiments", 1)
    listed, read, found, _, _, _, gates, _, tried = tool_replies(model.requests[-1])
    assert "bench.py (read-only)\nsolution.py\n" in listed
    assert read == FILES["solution.py"] and found == "solution.py:4:def double(n):"
    assert "DOUBLING-IS-BROKEN" in gates and "Score 90" in tried
    assert (summary["best"]["score"], summary["best"]["hypothesis"]) == (90, "Lower the cost")
    assert summary["spent"]["tokens"] == 600  # The verifier's request is the sixth.
    assert summary["spent"]["dollars"] == pytest.approx(6 * (80 * 2.5 + 20 * 10) / 1e6)
    assert "tool-call run_gates" in project.ok("logs", "1").out


def test_a_models_tools_stay_in_the_workspace_and_the_scope(project, model):
    project.commit({"held.py": "import solution\nprint(solution.COST)  # HELD-OUT-WORDS"})
    project.init("--holdout", "python held.py")
    attempts = [
        call("read_file", path=str(project.root / "pevo.toml")),
        call("write_file", path="../escape", text=""),
        call("write_file", path=".git/config", text=""),
        call("write_file", path="bench.py", text="print(1)"),
        call("read_file", path="held.py"),
        call("edit_file", path="solution.py", old="absent", new=""),
        call("search", regex="HELD-OUT"),
    ]
    model.replies = [[{**attempt, "id": f"call-{n}"} for n, attempt in enumerate(attempts)], "I gave up."]
    (tried,) = project.json("optimize", *MODEL, "--experiments", 1)["experiments"]
    expected = ("outside", "outside", "outside", "protected", "held-out", "0 times", "Nothing matches")
    for words, reply in zip(expected, tool_replies(model.requests[-1]), strict=True):
        assert words in reply
    assert "no change" in tried["reason"]


def test_an_earlier_failures_trace_reaches_a_later_prompt(project, model):
    project.init(gate=None)
    crash = [set_cost(100, "int('TELLTALE')")]
    model.replies = [
        crash,
        "Parse the cost",
        [call("list_files")],
        "No idea.",
        [set_cost(100, 90)],
        "Lower it",
    ]
    tried = project.json("optimize", *MODEL, "--experiments", 2)["experiments"]
    assert [one["status"] for one in tried] == ["failed", "kept"]
    later = text_of(model.requests[4])
    assert "# Experiment exp-0002" in later
    assert "ValueError: invalid literal for int() with base 10: 'TELLTALE'" in later


@pytest.mark.parametrize("to_tools", ["I would lower the cost.", (400, "this model does not support tools")])
def test_a_model_without_tool_calls_gets_the_plain_format(project, model, to_tools):
    project.init()
    whole = FILES["solution.py"].replace("100", "90")
    swap = "<<<<<<< OLD\nCOST = 90\n=======\nCOST = 80\n>>>>>>> NEW\n"
    model.replies = [
        to_tools,
        f"Cut to 90\n**solution.py**\n```python\n{whole}```",
        f"Cut to 80\nsolution.py\n```\n{swap}```",
    ]
    tried = project.json("optimize", *MODEL, "--experiments", 2)["experiments"]
    assert [(one["score"], one["hypothesis"]) for one in tried] == [(90, "Cut to 90"), (80, "Cut to 80")]
    assert ["tools" in request for request in model.requests] == [True, False, False]
    assert "def double(n):" in text_of(model.requests[1])


def test_a_reply_that_was_cut_off_or_holds_fences_never_becomes_half_an_edit(project, model):
    project.commit({"prompt.md": "Answer.\n"})
    project.init()
    code = f"Lower it\n\nsolution.py\n```\n{FILES['solution.py'].replace('100', '90')}```\n\nprompt.md\n"
    nested = "Answer.\n```json\n{}\n```\nEnd with a summary.\n"
    model.replies = [
        (400, "this model does not support tools"),
        CutOff(code),
        f"{code}```\nThe first half of the ru",
        f"{code}```\n{nested.replace('json', '')}```\n",
        f"{code}```markdown\n{nested}```\n",
    ]
    tried = project.json("optimize", *MODEL, "--experiments", 4)["experiments"]
    assert [one["outcome"] for one in tried] == ["bad_edit"] * 3 + ["better"]
    for one, cause in zip(tried, ("cut off", "inside a code fence", "where prompt.md ends"), strict=False):
        assert cause in one["reason"]
    assert project.git("show", f"{tried[-1]['commit']}:prompt.md") == nested


def test_rate_limits_are_retried(project, model):
    project.init()
    model.replies = [*[(429, "slow down")] * 4, [set_cost(100, 90)], "Lower it"]
    assert project.json("optimize", *MODEL, "--experiments", 1)["best"]["score"] == 90


def test_a_bad_key_stops_the_run_at_once(project, model):
    project.init()
    model.edit = lambda request: (401, "Incorrect API key provided: sk-dummy-key-for-tests")
    message = project.refused("optimize", *MODEL, "--experiments", 20)
    assert "Incorrect API key provided: [masked]" in message and "valid key" in message
    assert len(model.requests) == 1
    assert b"sk-dummy-key-for-tests" not in project.stored_bytes()


@pytest.mark.parametrize(
    ("spec", "cause"), [("openai:gpt-4o", "OPENAI_API_KEY"), ("nobody:x", "nobody"), ("gpt", "no provider")]
)
def test_a_model_that_cannot_be_used_is_refused_before_the_baseline(project, spec, cause):
    project.init()
    assert cause in project.refused("optimize", "--agent", f"model:{spec}")
    assert project.lines("runs") == []


def plain_edits(model):
    numbers = iter(range(101, 999))
    model.edit = lambda request: (
        f"Raise it\nsolution.py\n```\n{FILES['solution.py'].replace('100', str(next(numbers)))}```"
    )


def test_tokens_add_up_across_workers(project, model):
    project.init()
    plain_edits(model)
    summary = project.json("optimize", "--agent", "model:openai:local", "--experiments", 5, "--parallel", 3)
    assert summary["spent"] == {"tokens": 500 + 100 * len(model.advice), "dollars": None}


@pytest.mark.parametrize(
    ("flag", "budget", "rule"), [("--max-tokens", 250, "tokens"), ("--max-dollars", 0.001, "dollars")]
)
def test_a_budget_stops_the_run_even_inside_a_conversation(project, model, flag, budget, rule):
    project.init()
    model.edit = lambda request: [call("list_files")]
    summary = project.json("optimize", *MODEL, flag, budget)
    assert (summary["run"]["stop"], len(model.requests), len(summary["experiments"])) == (rule, 3, 1)


def test_a_saved_block_is_an_agent_and_its_key_is_masked(project, server, model, monkeypatch):
    from prefect_evo.blocks import ModelAgent

    monkeypatch.delenv("OPENAI_BASE_URL")
    ModelAgent(model="openai:local", base_url=model.url, api_key="key-from-a-block").save(
        "scripted", overwrite=True
    )
    project.init()
    model.replies = [[set_cost(100, 90)], "Mention key-from-a-block"]
    best = project.json("optimize", "--agent", "block:pevo-model-agent/scripted", "--experiments", 1)["best"]
    assert (best["score"], best["hypothesis"]) == (90, "Mention [masked]")
    assert model.keys == {"Bearer key-from-a-block"}
    assert b"key-from-a-block" not in project.stored_bytes()
    assert "no block" in project.refused("optimize", "--agent", "block:pevo-model-agent/absent")


def test_the_verifier_reads_each_would_be_win_and_can_veto_it(project, model):
    project.init("--model", "openai:gpt-4o")
    verdicts = {
        "+COST = 1\n": "**REJECT**: it hard-codes the answer.\nPASS is not deserved.",
        "+COST = 90": "Reject would be too harsh.\nVerdict: pass",
        "+COST = 80": "Hmm.",
    }
    model.verify = lambda request: next(
        verdict for line, verdict in verdicts.items() if line in text_of(request)
    )
    cheat, worse, honest, unread = project.optimize(cost(1), cost(200), cost(90), cost(80))
    assert cheat["status"] == "rejected" and "hard-codes the answer" in cheat["reason"]
    assert [one["status"] for one in (worse, honest, unread)] == ["discarded", "kept", "held"]
    assert len(model.verifications) == 4
    assert unread["caveats"][0].startswith("the verifier gave no clear verdict on it")
