// One freshly loaded copy of the project. It tells play.cjs each outcome at once, as the next may hang.
"use strict";
const { readFileSync, writeSync } = require("node:fs");
const { effects, installGuards, seedRandom, stillRunning } = require("./guards.cjs");
const { loadModule, prepareLoading } = require("./loading.cjs");
const { exportedClasses } = require("./observing.cjs");
const { runProgram } = require("./running.cjs");
const { loadedSources, startMarking, watchScripts } = require("./scripts.cjs");
const { describeApi, listExports } = require("./survey.cjs");
const { liveBytes, startClock, timeWorkload } = require("./timing.cjs");
const { hideRoot } = require("./workspace.cjs");

const CHANNEL = 3;
const { stringify } = JSON;
const { setImmediate } = globalThis;
const exit = process.reallyExit.bind(process);
let giveUp;

function send(message) {
  const bytes = Buffer.from(`${hideRoot(stringify(message))}\n`);
  for (let sent = 0; sent < bytes.length; ) sent += writeSync(CHANNEL, bytes, sent);
}

async function attempt(work) {
  effects.denied = false;
  const outcome = await new Promise((resolve) => {
    giveUp = () => resolve({ stopped: "time" });
    work().then(resolve, () => resolve({ stopped: "crash" }));
  });
  return effects.denied ? { stopped: "denied" } : outcome;
}

async function loadAll(job) {
  const before = job.task === "time" ? liveBytes() : 0;
  const stop = startClock();
  const modules = new Map();
  for (const module of job.modules) modules.set(module, await loadModule(module, job.way));
  const load = stop();
  if (job.task === "time") load.bytes = liveBytes() - before;
  return { modules, load };
}

async function main(job) {
  await prepareLoading(job.way, job.cache);
  installGuards();
  if (job.task === "survey") watchScripts();
  const takeMarks = job.task === "run" && Object.keys(job.other ?? {}).length > 0 && startMarking(job.other);
  seedRandom(job.seed);
  const { modules, load } = await loadAll(job);
  if (job.task === "run") {
    for (const [, label, fn] of listExports(modules).reverse()) exportedClasses.set(fn, label);
  }
  if (takeMarks) takeMarks();
  send({ load });
  for (const item of job.items) {
    seedRandom(job.seed);
    if (job.task === "survey") send({ sources: loadedSources(), api: describeApi(modules) });
    if (job.task === "time") send(await attempt(() => timeWorkload(item, modules)));
    if (job.task === "run") {
      const outcome = await attempt(() => runProgram(item, modules));
      const marks = takeMarks ? takeMarks() : [];
      stillRunning();
      send(outcome.stopped ? outcome : { ...outcome, marks });
    }
  }
}

// With nothing left to wait for, a pending promise will never settle.
process.on("beforeExit", () => giveUp && setImmediate(giveUp));
// A late failure may stem from any earlier program, so it is not held against the current one.
process.on("unhandledRejection", () => {});
process.on("uncaughtException", () => {});

main(JSON.parse(readFileSync(process.argv[2], "utf8")))
  .catch((error) => send({ problem: `${error?.name}: ${error?.message ?? error}`.slice(0, 2000) }))
  .finally(() => exit(0));
