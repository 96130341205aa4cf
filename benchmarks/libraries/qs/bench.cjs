// Time one pass over the workload. The optional argument is its seed.

const assert = require("node:assert");
const qs = require("./lib/index.js");
const { inputs } = require("./workload.cjs");

function run(queries) {
  let total = 0;
  for (const query of queries) {
    const parsed = qs.parse(query);
    total += qs.stringify({ ...parsed, page: Number(parsed.page) + 1 }).length;
  }
  return total;
}

module.exports = { run };

if (require.main === module) {
  const data = inputs(Number(process.argv[2] ?? 0));
  const start = performance.now();
  const total = run(data);
  const elapsed = (performance.now() - start) / 1000;
  assert(total > 0);
  console.log(`time: ${elapsed.toFixed(6)} s`);
}
