import assert from "node:assert/strict";
import { test } from "node:test";
import RBush from "../index.js";

const box = (minX, minY, maxX = minX, maxY = minY) => ({ minX, minY, maxX, maxY });
const grid = (side, offset = 0) =>
  Array.from({ length: side * side }, (_, index) => {
    const [x, y] = [offset + (index % side) * 10, offset + Math.floor(index / side) * 10];
    return box(x, y, x + 4, y + 4);
  });
const sorted = (items) => [...items].sort((a, b) => a.minX - b.minX || a.minY - b.minY);
const same = (actual, expected) => assert.deepEqual(sorted(actual), sorted(expected));

test("a new tree is empty", () => {
  const tree = new RBush();
  assert.deepEqual(tree.all(), []);
  assert.deepEqual(tree.search(box(0, 0, 100, 100)), []);
  assert.equal(tree.collides(box(0, 0, 100, 100)), false);
});

test("the argument limits the entries of a node", () => {
  assert.equal(new RBush().load(grid(3)).toJSON().height, 1);
  assert.equal(new RBush().load(grid(4)).toJSON().height, 2);
  assert.equal(new RBush(16).load(grid(4)).toJSON().height, 1);
});

test("insert adds an item with its other fields", () => {
  const item = { ...box(20, 40, 30, 50), foo: "bar" };
  const tree = new RBush().insert(item);
  assert.deepEqual(tree.all(), [item]);
  assert.equal(tree.search(box(25, 45))[0], item);
});

test("insert splits full nodes", () => {
  const tree = new RBush(4);
  for (const item of grid(8)) tree.insert(item);
  same(tree.all(), grid(8));
  same(tree.search(box(8, 8, 26, 16)), [box(10, 10, 14, 14), box(20, 10, 24, 14)]);
  assert.ok(tree.toJSON().height > 2);
});

test("load adds many items, a few or none", () => {
  same(new RBush(4).load(grid(10)).all(), grid(10));
  same(new RBush().load(grid(1)).all(), grid(1));
  assert.deepEqual(new RBush().load([]).toJSON(), new RBush().toJSON());
});

test("load merges with what the tree holds", () => {
  for (const [first, second] of [[8, 3], [3, 8], [6, 6]]) {
    const tree = new RBush(4).load(grid(first)).load(grid(second, 200));
    same(tree.all(), [...grid(first), ...grid(second, 200)]);
    same(tree.search(box(190, 190, 400, 400)), grid(second, 200));
  }
});

test("search finds the items that intersect a box", () => {
  const tree = new RBush(4).load(grid(10));
  same(tree.search(box(-5, -5, 27, 27)), grid(3));
  same(tree.search(box(42, 22, 52, 28)), [box(40, 20, 44, 24), box(50, 20, 54, 24)]);
  same(tree.search(box(-10, -10, 200, 200)), grid(10));
  assert.deepEqual(tree.search(box(5, 5, 9, 9)), []);
  assert.deepEqual(tree.search(box(200, 200, 210, 210)), []);
});

test("collides says whether any item intersects a box", () => {
  const tree = new RBush(4).load(grid(10));
  assert.equal(tree.collides(box(40, 20, 80, 70)), true);
  assert.equal(tree.collides(box(11, 11, 12, 12)), true);
  assert.equal(tree.collides(box(5, 5, 9, 9)), false);
  assert.equal(tree.collides(box(200, 200, 210, 210)), false);
});

test("remove takes out items by reference", () => {
  const items = grid(6);
  const tree = new RBush(4).load(items);
  same(tree.remove({ ...items[0] }).all(), items);
  same(tree.remove(items[0]).remove(items[1]).all(), items.slice(2));
  assert.equal(tree.collides(box(1, 1, 2, 2)), false);
  for (const item of items) tree.remove(item);
  assert.deepEqual(tree.all(), []);
});

test("remove accepts a function that compares items", () => {
  const items = grid(6).map((item, id) => ({ ...item, id }));
  const tree = new RBush(4).load(items).remove({ ...items[7] }, (a, b) => a.id === b.id);
  same(tree.all(), items.filter((item) => item.id !== 7));
});

test("clear removes everything", () => {
  const tree = new RBush(4).load(grid(5)).clear();
  assert.deepEqual(tree.all(), []);
  same(tree.insert(box(1, 2)).all(), [box(1, 2)]);
});

test("a subclass may hold another format", () => {
  class Points extends RBush {
    toBBox([x, y]) { return box(x, y); }
    compareMinX(a, b) { return a[0] - b[0]; }
    compareMinY(a, b) { return a[1] - b[1]; }
  }
  const tree = new Points(4).load(grid(5).map((item) => [item.minX, item.minY])).insert([21, 52]);
  assert.equal(tree.all().length, 26);
  assert.deepEqual(tree.search(box(15, 45, 25, 55)), [[21, 52]]);
  assert.deepEqual(tree.search(box(5, 15, 15, 25)), [[10, 20]]);
});

test("a tree can be exported and imported", () => {
  const tree = new RBush(4).load(grid(6));
  const copy = new RBush(4).fromJSON(JSON.parse(JSON.stringify(tree.toJSON())));
  assert.deepEqual(copy.toJSON(), tree.toJSON());
  same(copy.search(box(-5, -5, 17, 17)), grid(2));
});
