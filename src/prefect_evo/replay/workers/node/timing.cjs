// The task `time`: what loading and each workload cost.
"use strict";
const fs = require("node:fs");
const { effects, stillRunning } = require("./guards.cjs");
const { consume, isIterator, publicKeys } = require("./observing.cjs");
const { Scope, perform, refsIn } = require("./steps.cjs");
const { isObject, isThenable, kindOf } = require("./values.cjs");

const MAX_READ = 100_000;
// Taken now, as the project's code could replace them.
const now = performance.now.bind(performance);
const { cpuUsage, memoryUsage } = process;
const { gc } = globalThis;
const { PEVO_MEETING: MEETING, PEVO_SIDE: SIDE } = process.env;
const progress = MEETING && fs.openSync(`${MEETING}/progress-${SIDE}`, fs.constants.O_WRONLY | fs.constants.O_CREAT);

function startClock() {
  const [usage, start] = [cpuUsage(), now()];
  return () => {
    const wall = (now() - start) / 1000;
    const { user, system } = cpuUsage(usage);
    return { cpu: (user + system) / 1e6, wall };
  };
}

function liveBytes() {
  stillRunning();
  gc();
  gc(); // Buffers are only released by the collection after the one that found them dead.
  const { heapUsed, arrayBuffers } = memoryUsage();
  return heapUsed + arrayBuffers;
}

/** Says whether time is up. It looks at the clock less often while the calls are quick. */
function startDeadline(seconds) {
  let last = now();
  const end = last + seconds * 1000;
  let stride = 1;
  let left = 1;
  return () => {
    if (--left > 0) return false;
    const time = now();
    stride = time - last < 0.2 ? Math.min(stride * 2, 32) : 1;
    [left, last] = [stride, time];
    return time > end;
  };
}

/** Builds all that needs no earlier result. */
function plan(steps, scope) {
  return steps.map((step) => {
    try {
      const stored = step.args ?? [];
      const late = [...stored.keys()].filter((index) => refsIn(stored[index]).size > 0);
      const args = stored.map((value, index) => (late.includes(index) ? undefined : scope.build(value)));
      return { step, args, late, target: refsIn(step.on).size > 0 ? undefined : scope.target(step) };
    } catch {
      return { step };
    }
  });
}

async function makeCalls(planned, scope, needed, isLate, kept) {
  const errors = [];
  let done = 0;
  for (; done < planned.length; done++) {
    const { step, args, late, target } = planned[done];
    try {
      for (const index of late) args[index] = scope.build(step.args[index]);
      const on = target ?? scope.target(step);
      let result;
      for (let count = step.times ?? 1; count > 0; count--) {
        if (isLate()) return { done, errors };
        result = perform(step, on, args);
        if (step.do !== "new" && isThenable(result)) result = await result;
        if (isIterator(result) && !needed.has(step.id)) result = await consume(result, MAX_READ);
        kept?.push(result);
      }
      if (needed.has(step.id)) scope.results.set(step.id, result);
    } catch {
      scope.results.delete(step.id);
      errors.push(done);
    }
  }
  return { done, errors };
}

/** Reads a value as a caller might. What has to be awaited goes to `waiting`. */
function read(value, depth, met, waiting) {
  if (typeof value === "string") value.charCodeAt(value.length >> 1); // Joins a string that is in pieces.
  if (typeof value !== "object" || value === null || depth < 0 || met.has(value)) return;
  met.add(value);
  try {
    if (isThenable(value) || isIterator(value)) {
      waiting.push([value, depth]);
    } else if (!ArrayBuffer.isView(value)) {
      const kind = kindOf(value);
      const keys = kind === "dict" ? Object.keys(value) : [];
      for (const key of kind ? keys : publicKeys(value)) read(value[key], depth - 1, met, waiting);
      let left = MAX_READ;
      for (const item of value[Symbol.iterator] ? value : []) {
        if (left-- === 0) break;
        read(item, depth - 1, met, waiting);
      }
    }
  } catch {
    // A getter that throws has been read.
  }
}

async function readAll(results) {
  const [met, waiting] = [new Set(), []];
  for (const result of results) read(result, 3, met, waiting);
  for (const [value, depth] of waiting) {
    try {
      const outcome = await (isThenable(value) ? value : consume(value, MAX_READ));
      if (isObject(outcome)) read(outcome, depth, met, waiting);
    } catch {
      continue;
    }
  }
}

/** Two players that share a core start each workload together. A file's size says how far one is. */
function waitForTheOtherSide(turn) {
  if (!MEETING) return;
  fs.writeSync(progress, ".", turn);
  const [other, deadline] = [`${MEETING}/progress-${1 - SIDE}`, now() + 1000];
  while (now() < deadline && !(fs.statSync(other, { throwIfNoEntry: false })?.size > turn)) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }
}

async function measure({ steps, limit, turn }, scope, needed, kept) {
  const planned = plan(steps, scope);
  waitForTheOtherSide(turn);
  const stop = startClock();
  const answer = { ...(await makeCalls(planned, scope, needed, startDeadline(limit), kept)), ...stop() };
  if (!kept) return answer;
  const stopReading = startClock();
  await readAll(kept);
  const { cpu, wall } = stopReading();
  return { ...answer, use_cpu: cpu, use_wall: wall };
}

async function timeWorkload(workload, modules) {
  const { prepare = [], steps, weigh } = workload;
  const earlier = new Set(stillRunning());
  const scope = new Scope(modules);
  const needed = refsIn([...prepare, ...steps].map(({ on, args }) => [on, args]));
  await makeCalls(plan(prepare, scope), scope, needed, () => false);
  const prepared = new Map(scope.results);
  const before = weigh ? liveBytes() : 0;
  const kept = workload.use ? [] : undefined;
  const answer = await measure(workload, scope, needed, kept);
  scope.results = prepared;
  if (weigh) answer.grown = liveBytes() - before;
  // Only now, so that the prepared objects and the kept results were alive for the weighing.
  scope.results.clear();
  kept?.splice(0);
  const running = stillRunning();
  // What loading started counts for each workload, but what a workload started only for that one.
  for (const task of running) if (!earlier.has(task)) effects.running.delete(task);
  return { ...answer, threads: running.length };
}

module.exports = { liveBytes, startClock, timeWorkload };
