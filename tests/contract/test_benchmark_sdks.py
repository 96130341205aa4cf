"""The Python and the Node SDK, built, installed on their own, and held to the same files."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.project import cost

SDK = Path(__file__).parents[2] / "sdk"
PYTHON = {
    "files": """
with Run() as run:
    run.log("a", {"step": 1})
    run.log("a", "text")
    run.report("a", 0.9)
    run.report("a", 0.123456789, summary="é", failure_reason="why", cost={"usd": 1}, extra=[1])
    run.report("../Odd id", 1e-9, direction="min", status="slow", artifacts={"plot": "p.png"})
    run.report(7, 3, pass_threshold=4)
    run.finish()
    assert run.finish() == {}
""",
    "training": "run = Run(); run.progress(1, 0.5)"
    "; [run.report(task, run.seed) for task in run.selected([1, 2])]; run.finish(metrics={'cost': 3})",
    "twice": "Run().finish(score=1); Run().finish(score=2)",
    "nan": "Run().report('a', float('nan'))",
    "direction": "Run().report('a', 1, direction='up')",
    "gate": "gate = Gate(threshold=2); gate.check('a', score=1, detail='low')"
    "; gate.check('b', score=0, passed=True); gate.finish()",
    "bench": "import solution\nwith Run() as run: run.report('a', solution.COST / 3e6)",
    "check": "import solution\nwith Gate() as gate: gate.check('sane', score=solution.COST)",
}
_COST = "Number(/COST = (\\d+)/.exec((await import('node:fs')).readFileSync('solution.py', 'utf8'))[1])"
NODE = {
    "files": """
const run = new Run();
run.log("a", { step: 1 });
run.log("a", "text");
run.report("a", { score: 0.9 });
run.report("a", { score: 0.123456789, summary: "é", failureReason: "why", cost: { usd: 1 }, extra: [1] });
run.report("../Odd id", { score: 1e-9, direction: "min", status: "slow", artifacts: { plot: "p.png" } });
run.report(7, { score: 3, passThreshold: 4 });
await run.finish();
if (Object.keys(await run.finish()).length) process.exit(1);
""",
    "training": "const run = new Run(); run.progress(1, 0.5);"
    "for (const task of run.selected([1, 2])) run.report(task, { score: run.seed });"
    "await run.finish({ metrics: { cost: 3 } });",
    "twice": "await new Run().finish({ score: 1 }); await new Run().finish({ score: 2 });",
    "nan": "new Run().report('a', { score: NaN });",
    "direction": "new Run().report('a', { score: 1, direction: 'up' });",
    "gate": "const gate = new Gate({ threshold: 2 }); gate.check('a', { score: 1, detail: 'low' });"
    "gate.check('b', { score: 0, passed: true }); gate.finish();",
    "bench": f"const run = new Run(); run.report('a', {{ score: {_COST} / 3e6 }}); await run.finish();",
    "check": f"const gate = new Gate(); gate.check('sane', {{ score: {_COST} }}); gate.finish();",
}

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="it needs npm")


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    """For each language and script, the command that runs it with the installed package."""
    home = tmp_path_factory.mktemp("sdk")

    def run(*argv, cwd=home):
        subprocess.run(argv, cwd=cwd, check=True, capture_output=True, env={**os.environ, "HOME": str(home)})

    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home, cwd=SDK / "python")
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--no-index", "--disable-pip-version-check", *home.glob("*.whl"))
    offline = "--offline", "--no-audit", "--no-fund", "--no-update-notifier"
    run("npm", "pack", *offline, SDK / "node")
    run("npm", "install", "--prefix", home, *offline, *home.glob("*.tgz"))
    for name in PYTHON:
        (home / f"{name}.py").write_text(f"from prefect_evo_sdk import Gate, Run\n{PYTHON[name]}\n")
        (home / f"{name}.mjs").write_text(f'import {{ Gate, Run }} from "prefect-evo-sdk";\n{NODE[name]}\n')
    return {
        "python": {name: f"{home}/venv/bin/python {home}/{name}.py" for name in PYTHON},
        "node": {name: f"node {home}/{name}.mjs" for name in NODE},
    }


def outcome(command, folder):
    folder.mkdir()
    env = {
        "EVO_RESULT_PATH": f"{folder}/result.json",
        "EVO_TRACES_DIR": f"{folder}/traces",
        "EVO_EXPERIMENT_ID": "e",
    }
    done = subprocess.run(command, shell=True, env={**os.environ, **env}, capture_output=True, text=True)
    texts = {
        str(path.relative_to(folder)): re.sub(r"\d{4}-[\d-]+T[\d:]+\+00:00", "TIME", path.read_text())
        for path in folder.rglob("*.*")
    }
    return done, {name: json.loads(text) if name.endswith("json") else text for name, text in texts.items()}


def test_both_write_the_same_files(commands, tmp_path):
    found = {}
    for script, code in {"files": 0, "twice": 1, "nan": 1, "direction": 1, "gate": 1}.items():
        python, node = (outcome(commands[one][script], tmp_path / f"{one}-{script}") for one in commands)
        assert (python[0].returncode, node[0].returncode, python[1]) == (code, code, node[1]), script
        found[script] = python[1]
    assert python[0].stderr == node[0].stderr == "FAIL a: low\nPASS b\nThe gate fails.\n"
    times = {"started_at": "TIME", "ended_at": "TIME"}
    assert found["files"]["result.json"] == {
        "score": (0.123456789 + 1e-9 + 3) / 3,
        "tasks": {"a": 0.123456789, "../Odd id": 1e-9, "7": 3},
        "tasks_meta": {"../Odd id": {"direction": "min"}},
        **times,
    }
    assert found["files"]["traces/task_a.json"] == {
        **{"experiment_id": "e", "task_id": "a", "status": "failed", "score": 0.123456789, **times},
        **{
            "summary": "é",
            "failure_reason": "why",
            "cost": {"usd": 1},
            "extra": [1],
            "log": [{"step": 1}, "text"],
        },
    }
    assert (len(found["files"]), found["twice"]["result.json"]["score"], found["nan"]) == (4, 1, {})
    assert "result.json.error" in found["twice"]


@pytest.mark.parametrize("language", ["python", "node"])
def test_it_drives_a_study(commands, offline, language):
    offline.init(benchmark=commands[language]["bench"], gate=commands[language]["check"])
    assert offline.verdict(offline.new(cost(0))["id"])["status"] == "rejected"
    won = offline.verdict(offline.new(cost(99))["id"])
    assert (won["status"], won["score"]) == ("kept", 99 / 3e6)
    assert offline.json("traces", "best", "a")["score"] == 99 / 3e6


@pytest.mark.parametrize("language", ["python", "node"])
def test_it_offers_the_seed_the_subset_and_the_curve(commands, tmp_path, language):
    given = f"""PEVO_SEED=7 PEVO_TASKS='["2"]' PEVO_CURVE={tmp_path}/curve"""
    result = outcome(f"{given} {commands[language]['training']}", tmp_path / "run")[1]["result.json"]
    assert (result["tasks"], result["metrics"]) == ({"2": 7}, {"cost": 3})
    assert (tmp_path / "curve").read_text() == "1 0.5\n"
