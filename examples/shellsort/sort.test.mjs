import assert from "node:assert";
import test from "node:test";
import { sort } from "./sort.mjs";

test("it sorts in place", () => {
  for (const items of [[], [1], [3, 1, 2, 1, -5]]) {
    const expected = [...items].sort((one, other) => one - other);
    sort(items, (one, other) => one - other);
    assert.deepEqual(items, expected);
  }
});
