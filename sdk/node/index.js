import { createHash } from "node:crypto";
import { appendFileSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const now = () => `${new Date().toISOString().slice(0, 19)}+00:00`;

function finite(score) {
  const number = typeof score === "boolean" ? Number(score) : score;
  if (!Number.isFinite(number)) throw new RangeError(`A score must be a finite number, not ${score}.`);
  return number;
}

export class LocalBackend {
  #traces;

  setup({ tracesDir } = {}) {
    this.#traces = tracesDir;
    if (tracesDir) mkdirSync(tracesDir, { recursive: true });
  }

  writeTrace(trace) {
    if (!this.#traces) return;
    const id = trace.task_id; // Some file systems ignore letter case.
    const name = /^[a-z0-9_.-]{1,100}$/.test(id) ? id : createHash("sha256").update(id).digest("hex").slice(0, 32);
    writeFileSync(join(this.#traces, `task_${name}.json`), JSON.stringify(trace));
  }

  emitResult(result) {
    const target = process.env.EVO_RESULT_PATH;
    if (!target) return console.log(JSON.stringify(result));
    try {
      writeFileSync(target, "", { flag: "wx" });
    } catch (error) {
      if (error.code !== "EEXIST") throw error;
      writeFileSync(`${target}.error`, "The result was published twice.\n");
      throw new Error(`${target} exists already. A benchmark has one Run.`);
    }
    writeFileSync(`${target}.tmp`, JSON.stringify(result));
    renameSync(`${target}.tmp`, target);
  }

  emitGateSummary({ passed, lines }) {
    console.error([...lines, `The gate ${passed ? "passes" : "fails"}.`].join("\n"));
  }
}

export const defaultBackend = () => new LocalBackend();

export class Run {
  #backend;
  #started = now();
  #finished = false;
  #logs = new Map();
  #tasks = new Map();

  constructor({ experimentId, backend } = {}) {
    this.experimentId = experimentId || process.env.EVO_EXPERIMENT_ID || "unknown";
    this.#backend = backend ?? defaultBackend();
    this.#backend.setup({ tracesDir: process.env.EVO_TRACES_DIR, experimentId: this.experimentId });
  }

  get seed() {
    return Number(process.env.PEVO_SEED || 0);
  }

  selected(taskIds) {
    const wanted = process.env.PEVO_TASKS && new Set(JSON.parse(process.env.PEVO_TASKS));
    return [...taskIds].filter((task) => !wanted || wanted.has(String(task)));
  }

  progress(step, value) {
    if (process.env.PEVO_CURVE) appendFileSync(process.env.PEVO_CURVE, `${Math.trunc(step)} ${Number(value)}\n`);
  }

  log(taskId, data) {
    const task = String(taskId);
    if (!this.#logs.has(task)) this.#logs.set(task, { first: now(), entries: [] });
    this.#logs.get(task).entries.push(data);
  }

  report(taskId, options = {}) {
    const { score: given, status, passThreshold = 0.5, startedAt, endedAt, ...rest } = options;
    const { direction, summary, failureReason, cost, artifacts, ...extra } = rest;
    const task = String(taskId), score = finite(given), logged = this.#logs.get(task);
    if (![undefined, null, "max", "min"].includes(direction)) {
      throw new RangeError(`The direction must be "max" or "min", not ${direction}.`);
    }
    const optional = { direction, summary, failure_reason: failureReason, cost, artifacts, log: logged?.entries.slice() };
    this.#tasks.set(task, { score, direction });
    this.#backend.writeTrace({
      ...extra,
      experiment_id: this.experimentId,
      task_id: task,
      status: status || (score >= passThreshold ? "passed" : "failed"),
      score,
      started_at: startedAt || logged?.first || this.#started,
      ended_at: endedAt || now(),
      ...Object.fromEntries(Object.entries(optional).filter(([, value]) => value != null)),
    });
  }

  async finish({ score, metrics } = {}) {
    if (this.#finished) return {};
    const tasks = [...this.#tasks], directed = tasks.filter(([, task]) => task.direction);
    const mean = tasks.reduce((total, [, task]) => total + task.score, 0) / Math.max(tasks.length, 1);
    const result = {
      score: finite(score ?? mean),
      tasks: Object.fromEntries(tasks.map(([id, task]) => [id, task.score])),
      started_at: this.#started,
      ended_at: now(),
    };
    if (directed.length) result.tasks_meta = Object.fromEntries(directed.map(([id, { direction }]) => [id, { direction }]));
    if (metrics) result.metrics = Object.fromEntries(Object.entries(metrics).map(([name, figure]) => [name, finite(figure)]));
    this.#finished = true;
    await this.#backend.emitResult(result);
    return result;
  }
}

export class Gate {
  #threshold;
  #backend;
  #checks = [];

  constructor({ threshold = 0.5, backend } = {}) {
    this.#threshold = threshold;
    this.#backend = backend ?? defaultBackend();
  }

  check(taskId, { score, passed, detail } = {}) {
    if (passed == null && score == null) throw new TypeError("A check needs `score` or `passed`.");
    const verdict = Boolean(passed ?? score >= this.#threshold);
    this.#checks.push({ verdict, line: `${verdict ? "PASS" : "FAIL"} ${taskId}${detail ? `: ${detail}` : ""}` });
  }

  finish() {
    const passed = this.#checks.every((check) => check.verdict);
    this.#backend.emitGateSummary({ passed, lines: this.#checks.map((check) => check.line) });
    process.exit(passed ? 0 : 1);
  }
}
