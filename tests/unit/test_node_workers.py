"""Node's recorder and player, run as pevo runs them, on small projects."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import prefect_evo

WORKERS = Path(prefect_evo.__file__).parent / "replay" / "workers"
NODE = shutil.which("node")

pytestmark = pytest.mark.skipif(not NODE, reason="needs node")

LIBRARY = """
class Stack {
  #limit = 9;
  constructor(items = []) { this.items = items; this._hidden = 1; }
  push(item) { this.items.push(item); return this; }
  get size() { return this.items.length; }
  get limit() { return this.#limit; }
  static of(...items) { return new Stack(items); }
  _secret() { return this.size; }
}
function add(a, b = 2) { return a + b; }
function twice(a) { return add(a, a); }
function same(value) { return value; }
function each(items, visit) { return items.map((item) => visit(item)); }
function adder(a) { return (b) => a + b; }
async function later(items) {
  await null;
  if (!items) throw new RangeError("no items");
  return new Stack(items).push(0);
}
function* count() { for (let i = 0; ; i++) yield i; }
"""
NAMES = "{ Stack, add, twice, same, each, adder, later, count }"
CALLER = """
const stack = new Stack([1]);
assert(stack instanceof Stack && Stack.name === "Stack" && add.length === 1);
assert.equal(stack.push(2).size, 2);
stack._secret();
Stack.of(stack);
twice(4);
each([1, 2], (item) => item * 2);
adder(1)(5);
class Mine extends Stack {}
assert.equal(new Mine().limit, 9);
later([3]).then((made) => made.push(4)).then(() => later()).catch(() => {});
"""
FORMS = {
    "commonjs": {
        "lib.js": f"{LIBRARY}module.exports = {NAMES};",
        "main.cjs": f"const assert = require('assert'); const {NAMES} = require('./lib.js');{CALLER}",
    },
    "module": {
        "package.json": '{"name": "mine", "type": "module", "exports": "./lib.js"}',
        "lib.js": f"{LIBRARY}export {NAMES};",
        "main.mjs": f"import assert from 'assert'; import {NAMES} from 'mine';{CALLER}",
    },
    "commonjs-imported": {
        "lib.js": f"{LIBRARY}module.exports = {NAMES};",
        "main.mjs": f"import assert from 'assert'; import {NAMES} from './lib.js';{CALLER}",
    },
}


class Workspace:
    def __init__(self, folder):
        self.root, self.kit = folder / "root", folder / "kit"
        self.root.mkdir()
        shutil.copytree(WORKERS / "node", self.kit / "node")

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(exist_ok=True)
            (self.root / name).write_text(text)

    def node(self, *words, **variables):
        environment = os.environ | {"PEVO_WORKTREE": str(self.root), **variables}
        return subprocess.run(
            [NODE, *words], cwd=self.root, env=environment, capture_output=True, text=True, timeout=60
        )

    def record(self, *words, files=("lib.js",), whole=False, status=0):
        tracked = [path.name for path in self.root.iterdir()]
        recording = {"files": files, "tracked": tracked, "out": str(self.kit / "out"), "whole": whole}
        (self.kit / "recording.json").write_text(json.dumps(recording))
        done = self.node(*words, NODE_OPTIONS=f"--require {self.kit}/node/record.cjs")
        assert (done.returncode, done.stderr) == (status, "")
        (report,) = (self.kit / "out").iterdir()
        assert str(self.root) not in report.read_text()
        return json.loads(report.read_text())

    def play(self, task, modules=("lib.js",), **job):
        job |= {"task": task, "modules": modules, "files": modules, "paths": []}
        (self.kit / "job").write_text(json.dumps(job))
        done = self.node(self.kit / "node/play.cjs", self.kit / "job", self.kit / "answer")
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads((self.kit / "answer").read_text())

    def run(self, *programs, limit=20, **job):
        batches = [{"programs": programs, "seed": 1}]
        return self.play("run", batches=batches, limit=limit, seconds=50, **job)["batches"][0]


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


def call(name, *args, id=0, do="call", module="lib.js", **more):
    return {"id": id, "name": name, "do": do, "on": {"t": "name", "v": [module, name]}, "args": args, **more}


def method(on, member, *args, id=1, **more):
    return {"id": id, "do": "method", "on": {"t": "ref", "v": [on]}, "member": member, "args": args, **more}


@pytest.mark.parametrize("form", FORMS)
def test_outermost_public_calls_are_recorded_and_play_again(workspace, form):
    workspace.write(FORMS[form])
    report = workspace.record(list(FORMS[form])[-1])
    steps = report["steps"]
    assert [(step["do"], step["name"]) for step in steps] == [
        ("new", "Stack"),
        ("method", "Stack.push"),
        ("get", "Stack.size"),
        ("method", "Stack.of"),
        ("call", "twice"),
        ("call", "each"),
        ("call", "adder"),
        ("call", "adder()"),
        ("call", "later"),
        ("method", "Stack.push"),
        ("call", "later"),
    ]
    assert (report["modules"], report["missed"]) == (["lib.js"], {"Mine.limit": 1})
    assert steps[0]["args"] == [[1]]
    assert steps[3]["args"] == [{"t": "ref", "v": [0]}]
    assert [step["raised"] for step in steps] == [""] * 10 + ["RangeError"]

    (outcome,) = workspace.run(steps)
    played = outcome["steps"]
    assert played[0] == {"seen": {}}
    assert played[5]["seen"] == {"r5": "[2, 4]", "callbacks": "2: [1], [2]"}
    assert played[7]["seen"] == {"r7": "6"}
    assert played[9]["seen"]["r9.items"] == "[3, 0, 4]"
    assert played[10] == {"raised": ["RangeError", "Error"], "message": "no items"}
    assert {key: text for key, text in outcome["state"].items() if key.startswith("r0")} == {
        "r0.constructor.name": "'Stack'",
        "r0.items": "[1, 2]",
        "r0.limit": "9",
        "r0.size": "2",
    }
    assert outcome["arguments"]["a0_0"] == "[1, 2]"


def test_values_survive_and_those_that_cannot_are_missed(workspace):
    caller = """
    const { same } = require("./lib.js");
    same([-0, NaN, undefined, 7n, new Date(5), /a/g, new Map([[1, new Set("a")]])]);
    same({ file: __filename, numbers: new Int32Array([1]), bytes: Buffer.from([255]) });
    const cycle = []; cycle.push(cycle);
    for (const value of [cycle, Symbol(), "x".repeat(3e6), new (class Own {})()]) same(value);
    """
    workspace.write(FORMS["commonjs"] | {"main.cjs": caller})
    report = workspace.record("main.cjs")
    assert report["missed"] == {"same": 4}
    (outcome,) = workspace.run(report["steps"])
    assert [step["seen"] for step in outcome["steps"]] == [
        {"r0": "[-0, NaN, undefined, 7n, 1970-01-01T00:00:00.005Z, /a/g, Map([[1, Set(['a'])]])]"},
        {"r1": "{file: '{worktree}/main.cjs', numbers: Int32Array([1]), bytes: Buffer('ÿ')}"},
    ]


@pytest.mark.parametrize(("whole", "adds", "pushes"), [(False, 300, 100), (True, 5000, 9000)])
def test_limits_leave_calls_out_in_silence_and_a_kill_loses_nothing(workspace, whole, adds, pushes):
    caller = """
    const { add, Stack } = require("./lib.js");
    const stack = new Stack();
    for (let i = 0; i < 9000; i++) stack.push(add(i));
    for (let i = 0; i < 9000; i++) Stack.of(i).size;
    process.kill(process.pid, "SIGKILL");
    """
    workspace.write(FORMS["commonjs"] | {"main.cjs": caller})
    report = workspace.record("main.cjs", whole=whole, status=-9)
    names = [step["name"] for step in report["steps"]]
    assert (names.count("add"), names.count("Stack.push"), report["missed"]) == (adds, pushes, {})


def test_a_built_module_keeps_its_live_exports_under_the_test_runner(workspace):
    workspace.write(
        {
            "dist/index.mjs": "export * from './inner.mjs'; export default (a) => a;",
            "dist/inner.mjs": "export let total = 0; export function raise(by) { total += by; }",
            "a.test.mjs": """
            import assert from "node:assert"; import test from "node:test";
            import * as lib from "./dist/index.mjs";
            test("total", () => {
              lib.raise(lib.default(2));
              assert.deepEqual([lib.total, Object.keys(lib)], [2, ["default", "raise", "total"]]);
            });""",
        }
    )
    report = workspace.record("--test", "a.test.mjs", files=["src/index.ts"])
    assert [step["on"]["v"] for step in report["steps"]] == [
        ["dist/index.mjs", "default"],
        ["dist/index.mjs", "raise"],
    ]


def test_a_program_that_is_stopped_costs_only_itself(workspace):
    library = """
    const { writeFileSync } = require("fs");
    exports.spin = () => { for (;;); };
    exports.wait = () => new Promise(() => {});
    exports.save = () => { try { writeFileSync("saved", "x"); } catch {} };
    exports.start = () => require("child_process").execSync("touch started");
    exports.listen = () => require("net").createServer().listen("socket");
    exports.leave = () => process.exit(0);
    exports.die = () => process.reallyExit(1);
    exports.say = () => console.log("hello");
    """
    workspace.write({"lib.js": library})
    names = ["spin", "wait", "save", "start", "listen", "leave", "die", "say"]
    *stopped, last = workspace.run(*[[call(name)] for name in names], limit=1)
    assert stopped == [{"stopped": why} for why in ["time"] * 2 + ["denied"] * 4 + ["crash"]]
    assert last["steps"] == [{"seen": {"r0": "undefined", "printed": "'hello\\n'"}}]
    assert [path.name for path in workspace.root.iterdir()] == ["lib.js"]


def test_each_batch_starts_afresh_and_each_program_from_its_seed(workspace):
    workspace.write({"lib.js": "let n = 0; exports.next = () => ++n; exports.roll = Math.random;"})
    batches = [{"programs": [[call("next"), call("roll")]] * 2, "seed": seed} for seed in (1, 2)]
    answer = workspace.play("run", batches=batches, limit=20, seconds=50)
    outcomes = [outcome["steps"] for batch in answer["batches"] for outcome in batch]
    assert [steps[0]["seen"]["r0"] for steps in outcomes] == ["1", "2", "1", "2"]
    assert outcomes[0][1] == outcomes[1][1] != outcomes[2][1]


def test_iterators_lost_closures_and_failed_steps(workspace):
    workspace.write(FORMS["commonjs"])
    endless, stepped, lost, failed = workspace.run(
        [call("count")],
        [call("count"), method(0, "next")],
        [call("each", [1], {"t": "callback", "v": "visit(item) { return gone + item; }"})],
        [call("later"), method(0, "push", 1)],
    )
    assert endless["steps"][0]["seen"] == {"[...r0]": str(list(range(200)))}
    assert stepped["steps"][1]["seen"] == {"r1": "{value: 0, done: false}"}
    assert lost["steps"][0]["seen"] == {"r0": "[undefined]", "callbacks": "1: [1]"}
    assert failed["steps"][1] is None


def test_a_container_that_two_steps_return_is_shared(workspace):
    library = "const tags = []; exports.get = () => ({ tags }); exports.wrap = (list) => new Set([list]);"
    workspace.write({"lib.js": library})
    cached, passed = workspace.run([call("get"), call("get")], [call("wrap", [1]), call("wrap", [1])])
    assert cached["shared"] == [["r0.tags", "r1.tags"]]
    assert passed["shared"] == [["a0_0", "[...r0.values()][0]"], ["a1_0", "[...r1.values()][0]"]]


def test_marks_name_the_branches_of_changed_functions(workspace):
    old = "exports.kept = (a) => a;\nexports.sign = (a) => { return 1; };"
    workspace.write({"lib.js": old.replace("{ return 1", "{ if (a < 0) { a = -a; } return 1")})
    programs = [call("kept", 1)], [call("sign", 1)], [call("sign", -1)], [call("sign", 2)]
    kept, plus, minus, again = (set(one["marks"]) for one in workspace.run(*programs, other={"lib.js": old}))
    assert not kept
    assert set() < plus == again < minus


def test_a_survey_gives_sources_and_parameters_or_the_problem(workspace):
    workspace.write(FORMS["module"] | {"broken.js": "throw new Error(import.meta.url);"})
    answer = workspace.play("survey")
    assert answer["sources"] == {"lib.js": FORMS["module"]["lib.js"]}
    assert answer["api"]["lib.js:add"] == [{"name": "a"}, {"name": "b", "optional": True, "default": 2}]
    assert answer["api"]["lib.js:Stack"] == [{"name": "items", "optional": True, "default": []}]
    assert answer["api"]["lib.js:Stack.of"] == [{"name": "items", "rest": True}]
    assert "lib.js:Stack._secret" not in answer["api"]
    assert workspace.play("survey", ["broken.js"]) == {"problem": "Error: file://{worktree}/broken.js"}


def test_workloads_are_timed_read_and_weighed(workspace):
    library = """
    const table = new Array(500_000).fill(0.5);
    exports.Log = class { lines = []; add(n) { this.lines.push(new Array(n).fill(table[0])); } };
    exports.fresh = (n) => new Array(n).fill(0.5);
    exports.lazy = () => ({ get value() { setInterval(() => {}, 1e6).unref(); } });
    """
    workspace.write({"lib.js": library})
    workloads = [
        {"prepare": [call("Log", do="new")], "steps": [method(0, "add", 1000, times=500)], "weigh": True},
        {"steps": [call("fresh", 1000, times=500), call("fresh", -1)], "weigh": True, "alone": True},
        {"steps": [call("lazy")], "use": True},
        {"steps": [call("lazy"), call("lazy", times=10**12)], "limit": 0.2},
    ]
    answer = workspace.play("time", workloads=[{"prepare": [], "limit": 10} | one for one in workloads])
    kept, dropped, read, cut = answer["workloads"]
    assert answer["load"]["bytes"] > 3_000_000
    assert kept["grown"] > 3_000_000 > 3 * dropped["grown"]
    assert (dropped["done"], dropped["errors"]) == (2, [1])
    assert {"cpu", "wall", "use_cpu", "use_wall"} < set(read)
    assert (read["threads"], cut["threads"], cut["done"]) == (1, 0, 1)


def test_typescript_is_played_from_its_sources(workspace):
    able = "process.features.typescript || require.resolve('esbuild')"
    if workspace.node("-e", able).returncode:
        pytest.skip("needs a Node that strips types, or esbuild on NODE_PATH")
    workspace.write(
        {
            "package.json": '{"type": "module"}',
            "lib.ts": "export { half } from './half.js'; export { half as same } from './half';",
            "half.ts": "export function half(a: number): number { return a / 2; }",
        }
    )
    (outcome,) = workspace.run([call("half", 3, module="lib.ts")], modules=["lib.ts"], other={"half.ts": ""})
    assert outcome["steps"] == [{"seen": {"r0": "1.5"}}]
    assert outcome["marks"][0].startswith("half.ts:")
