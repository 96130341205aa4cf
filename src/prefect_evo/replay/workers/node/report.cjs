// The recorder's report, and its limits. Test runners kill their workers without notice, so the file
// is complete after each step: a step is written over the file's ending, with a new ending.
"use strict";
const { mkdirSync, openSync, writeSync } = require("node:fs");
const path = require("node:path");
const { threadId } = require("node:worker_threads");
const { ROOT, hideRoot, readRecording } = require("./workspace.cjs");

const MAX_STEPS = 20_000;
const MAX_BYTES = 5_800_000;
const MAX_EFFORT = 100_000_000;
const MAX_IN_VAIN = 5000;
const RAISED_WIDTH = 48;
const NEEDED_FLAG = /^--(?:experimental-(?:strip-types|transform-types|require-module)$|conditions=)/;

const { out, whole } = readRecording();
const { stringify } = JSON;
const modules = new Set();
const missed = Object.create(null);
const tallies = new Map();
let file;
let length = 0;
let steps = 0;
let effort = 0;

function append(text) {
  if (file === undefined) {
    const folder = path.resolve(__dirname, "..", out);
    mkdirSync(folder, { recursive: true });
    file = openSync(path.join(folder, `node-${process.pid}${threadId ? `-${threadId}` : ""}.json`), "w");
    const program = [process.execPath, ...process.execArgv.filter((flag) => NEEDED_FLAG.test(flag))];
    append(`{"language":"node","program":${hideRoot(stringify(program))},"paths":[],"steps":[`);
  }
  writeSync(file, `${text}],"modules":${stringify([...modules])},"missed":${stringify(missed)}}`, length);
  length += Buffer.byteLength(text);
}

function addModule(module) {
  if (modules.has(module)) return;
  modules.add(module);
  append("");
}

function addMissed(name) {
  missed[name] = (missed[name] ?? 0) + 1;
  append("");
}

const isFull = () => steps >= MAX_STEPS || effort > MAX_EFFORT;

/** Whether the limits leave room for a call. `place` is where its function or its object came from. */
function hasRoom(name, place) {
  if (!tallies.has(name)) tallies.set(name, { asked: 0, tried: 0, kept: 0 });
  const tally = tallies.get(name);
  tally.asked += 1;
  if (tally.tried - tally.kept >= MAX_IN_VAIN) return false;
  if (whole) return place?.t === "ref" || tally.kept < 5000;
  if (tally.kept >= 300) return false;
  if (place?.t === "ref") return place.uses < 100;
  // Ever wider gaps spread the sample beyond the first tests.
  return tally.kept < 150 || tally.asked % Math.ceil(tally.asked / 40) === 0;
}

/** Bounds the time that goes into storing arguments, whether or not they are kept in the end. */
function spend(name, size) {
  tallies.get(name).tried += 1;
  effort += size;
}

const raisedText = (type) => stringify(type.replace(/[^\w$]/g, "").slice(0, 40)).padEnd(RAISED_WIDTH);

/** Returns the step's id, and a way to note that its promise was rejected. Nothing if it does not fit. */
function addStep(step, raised) {
  const body = hideRoot(stringify({ id: steps, ...step })).slice(0, -1);
  const text = `${steps ? "," : ""}${body},"raised":${raisedText(raised)}}`;
  if (length + Buffer.byteLength(text) > MAX_BYTES) return undefined;
  append(text);
  tallies.get(step.name).kept += 1;
  const position = length - RAISED_WIDTH - 1;
  return { id: steps++, reject: (type) => writeSync(file, raisedText(type), position) };
}

module.exports = { addMissed, addModule, addStep, hasRoom, isFull, spend };
