// Time part of the workload as Python's timeit does: the best of five passes over the same inputs.

const { run } = require("./bench.cjs");
const { inputs } = require("./workload.cjs");

const data = inputs(Number(process.argv[2] ?? 0)).slice(0, 1000);
let best = Infinity;
for (let pass = 0; pass < 5; pass++) {
  const start = performance.now();
  run(data);
  best = Math.min(best, (performance.now() - start) / 1000);
}
console.log(`time: ${best.toFixed(6)} s`);
