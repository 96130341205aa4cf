// Time one pass over the workload. The optional argument is its seed.

import assert from "node:assert";
import { marked } from "./lib/marked.esm.js";
import { inputs } from "./workload.mjs";

function run(documents) {
  return documents.reduce((total, text) => total + marked.parse(text).length, 0);
}

const data = inputs(Number(process.argv[2] ?? 0));
const start = performance.now();
const total = run(data);
const elapsed = (performance.now() - start) / 1000;
assert(total > 0);
console.log(`time: ${elapsed.toFixed(6)} s`);
