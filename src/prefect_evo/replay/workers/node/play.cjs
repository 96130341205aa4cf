// The player: `node play.cjs JOB ANSWER`. The project's code runs in child processes, which this one
// watches and replaces, so that a hang or a crash costs only the program that caused it.
"use strict";
const { spawn } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");
const { ROOT, TYPESCRIPT, hideRoot } = require("./workspace.cjs");

const HEAP_MEGABYTES = 1024;
const MAX_RESIDENT_KILOBYTES = 2_000_000;
const LOAD_SECONDS = 60;
const OUT_OF_MEMORY = /out of memory|invalid (size|array length)/i;
const now = () => performance.now() / 1000;

const [jobFile, answerFile] = process.argv.slice(2);
const job = JSON.parse(fs.readFileSync(jobFile, "utf8"));
const deadline = now() + (job.seconds ?? Infinity);
const cache = fs.mkdtempSync(`${path.resolve(answerFile)}-`);
let ways = ["plain", "commonjs", "tsx", "module"];
if (job.modules.some((module) => TYPESCRIPT.test(module))) ways = ["commonjs", "tsx", "module", "plain"];
let child;

class Problem extends Error {}

/** The heap's own limit does not cover buffers. */
function usesTooMuch(pid) {
  try {
    return /VmRSS:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))[1] > MAX_RESIDENT_KILOBYTES;
  } catch {
    return false;
  }
}

function secondsFor(item) {
  if (job.task === "run") return job.limit;
  // A workload minds its own limit, but between calls only, and is also prepared, read and weighed.
  return job.task === "time" ? 3 * item.limit + 2 : LOAD_SECONDS;
}

/** Plays items in one process until it ends. `stopped` says why it did, should items be left. */
function playInChild(items, seed, way) {
  const { task, modules, other } = job;
  const file = path.join(cache, "job.json");
  fs.writeFileSync(file, JSON.stringify({ task, modules, other, items, seed, way, cache }));
  const flags = [...process.execArgv, "--expose-gc", `--max-old-space-size=${HEAP_MEGABYTES}`];
  const stdio = ["ignore", "ignore", "pipe", "pipe"];
  child = spawn(process.execPath, [...flags, path.join(__dirname, "child.cjs"), file], { cwd: ROOT, stdio });
  const played = { outcomes: [], errors: "" };
  let due = now() + LOAD_SECONDS;
  child.stderr.on("data", (text) => (played.errors = (played.errors + text).slice(-20_000)));
  readline.createInterface({ input: child.stdio[3] }).on("line", (line) => {
    if (played.stopped) return;
    try {
      const message = JSON.parse(line);
      if (played.load && !message.problem) played.outcomes.push(message);
      else Object.assign(played, message);
    } catch {
      return; // The process died in the middle of a line.
    }
    const next = items[played.outcomes.length];
    due = now() + (next ? secondsFor(next) : 1);
  });
  const watch = setInterval(() => {
    if (now() > deadline) played.stopped ??= "deadline";
    if (now() > due) played.stopped ??= "time";
    if (usesTooMuch(child.pid)) played.stopped ??= "memory";
    if (played.stopped) child.kill("SIGKILL");
  }, 20);
  return new Promise((resolve) => {
    child.on("close", () => {
      clearInterval(watch);
      played.stopped ??= OUT_OF_MEMORY.test(played.errors) ? "memory" : "crash";
      resolve(played);
    });
  });
}

/** Keeps to the first way of loading that works. */
async function loadAndPlay(items, seed) {
  const problems = [];
  for (const way of ways) {
    const played = await playInChild(items, seed, way);
    if (played.load) ways = [way];
    if (played.load || played.stopped === "deadline") return played;
    problems.push(played.problem ?? `Loading was stopped: ${played.stopped}. ${played.errors.slice(-500)}`);
    if (played.stopped === "time") break;
  }
  throw new Problem(problems[0]);
}

async function playAll(items, seed = 0) {
  const outcomes = [];
  while (outcomes.length < items.length && now() < deadline) {
    const played = await loadAndPlay(items.slice(outcomes.length), seed);
    for (const outcome of played.outcomes) outcomes.push(outcome);
    if (played.stopped === "deadline") break;
    if (outcomes.length < items.length) outcomes.push({ stopped: played.stopped });
  }
  return outcomes;
}

async function survey() {
  const { outcomes, problem, stopped } = await loadAndPlay([{}], 0);
  return outcomes[0] ?? { problem: problem ?? `The survey was stopped: ${stopped}.` };
}

async function run() {
  const batches = [];
  for (const { programs, seed } of job.batches) batches.push(await playAll(programs, seed));
  return { batches };
}

async function time() {
  let { load } = await loadAndPlay([], 0);
  if (ways[0] !== "plain") ({ load } = await loadAndPlay([], 0)); // The first time includes transpiling.
  const outcomes = new Map();
  const alone = job.workloads.filter((workload) => workload.alone).map((workload) => [workload]);
  const groups = [job.workloads.filter((workload) => !workload.alone), ...alone];
  groups.flat().forEach((workload, turn) => (workload.turn = turn));
  for (const group of groups) {
    (await playAll(group)).forEach((outcome, index) => outcomes.set(group[index], outcome));
  }
  return { load, workloads: job.workloads.map((workload) => outcomes.get(workload) ?? { stopped: "time" }) };
}

async function main() {
  let answer;
  try {
    answer = await { survey, run, time }[job.task]();
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    answer = { problem: hideRoot(error.message) };
  }
  fs.writeFileSync(answerFile, JSON.stringify(answer));
}

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
process.on("exit", () => {
  child?.kill("SIGKILL");
  fs.rmSync(cache, { recursive: true, force: true });
});
main();
