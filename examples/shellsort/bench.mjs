import { sort } from "./sort.mjs";

let seed = 1, comparisons = 0;
const random = () => (seed = (seed * 48271) % 2147483647);
const values = Array.from({ length: 20000 }, random);

// The items are opaque, so every comparison is counted.
const items = values.map(() => ({})), valueOf = new Map(items.map((item, at) => [item, values[at]]));
const sorted = sort(items, (one, other) => (comparisons++, valueOf.get(one) - valueOf.get(other)));
if (String(sorted.map((item) => valueOf.get(item))) !== String(values.sort((one, other) => one - other))) {
  throw new Error("It is not sorted.");
}
console.log(`METRIC comparisons=${comparisons}`);
