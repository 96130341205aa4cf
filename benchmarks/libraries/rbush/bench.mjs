// Time one pass over the workload. The optional argument is its seed.

import assert from "node:assert";
import { basename } from "node:path";
import RBush from "./index.js";
import { inputs } from "./workload.mjs";

export function run(layers) {
  let total = 0;
  for (const { buildings, added, views, labels } of layers) {
    const tree = new RBush().load(buildings);
    for (const building of added) tree.insert(building);
    for (const view of views) total += tree.search(view).length;
    for (const label of labels) total += tree.collides(label);
    for (let index = 0; index < buildings.length; index += 10) tree.remove(buildings[index]);
    total += tree.all().length;
  }
  return total;
}

if (basename(process.argv[1]) === "bench.mjs") {
  const data = inputs(Number(process.argv[2] ?? 0));
  const start = performance.now();
  const total = run(data);
  const elapsed = (performance.now() - start) / 1000;
  assert(total > 0);
  console.log(`time: ${elapsed.toFixed(6)} s`);
}
