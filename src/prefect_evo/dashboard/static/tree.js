// Wins lie in lanes, the best path on top. What was tried and not kept is a cluster of dots beside its parent.

import { byId, dot, empty, figure, fill, svg } from "./dom.js";

const PITCH = 11, PER_ROW = 5, MOST_LEAVES = 20, MARGIN = 34, NARROWEST = 92, WIDEST = 150;

function layOut(nodes, path) {
  const children = Map.groupBy(nodes, (node) => node.parent);
  const isFork = (node) => node.status === "kept" || node.status === "pruned" || children.has(node.id);
  const places = new Map(), waiting = [[nodes[0], 0]];
  let y = 34;
  while (waiting.length) {
    let [node, depth] = waiting.pop(), rows = 0;
    while (node) {
      const below = children.get(node.id) ?? [], forks = below.filter(isFork), leaves = below.filter((one) => !isFork(one));
      places.set(node.id, { node, depth, y, leaves });
      rows = Math.max(rows, Math.ceil(Math.min(leaves.length, MOST_LEAVES) / PER_ROW) + (leaves.length > MOST_LEAVES));
      const next = forks.find((fork) => path.has(fork.id)) ?? forks[0];
      // The deepest fork is laid out first, so that no edge crosses a lane.
      for (const fork of forks.reverse()) if (fork !== next) waiting.push([fork, depth + 1]);
      [node, depth] = [next, depth + 1];
    }
    y += 46 + rows * PITCH;
  }
  return { places, height: y - 24 };
}

export function drawTree(nodes, tree) {
  const target = byId("tree");
  if (nodes.length < 2) return fill(target, empty("The tree grows from the baseline once a run starts."));
  const path = new Set(tree.path), frontier = new Set(tree.frontier), { places, height } = layOut(nodes, path);
  const columns = [...places.values()].reduce((most, place) => Math.max(most, place.depth + 1), 0);
  const step = Math.min(Math.max((target.clientWidth - MARGIN) / columns, NARROWEST), WIDEST);
  const x = (place) => MARGIN + place.depth * step, edges = [], marks = [];
  for (const place of places.values()) {
    const { node, y, leaves } = place, parent = places.get(node.parent), merged = places.get(tree.merges[node.id]);
    if (parent) {
      const turn = parent.y === y ? "" : `V${y - 14}q0 14 14 14`;
      edges.push(svg("path", { class: path.has(node.id) ? "best" : "edge", d: `M${x(parent)} ${parent.y}${turn}H${x(place)}` }));
    }
    if (merged) edges.push(svg("path", { class: "edge merge", d: `M${x(merged)} ${merged.y}Q${x(place)} ${merged.y} ${x(place)} ${y}` }));
    const isBest = node.id === tree.path.at(-1), label = `${isBest ? "best " : ""}${figure(node.score, 4)}`;
    marks.push(
      frontier.has(node.id) && svg("circle", { class: "ring", cx: x(place), cy: y, r: 10, "data-open": node.id }),
      dot(node, { cx: x(place), cy: y, r: 6 }),
      svg("text", { class: isBest && "strong", x: x(place) + (parent ? 0 : 4), y: y - 16, "text-anchor": "middle" }, label),
      leaves.slice(-MOST_LEAVES).map((leaf, at) =>
        dot(leaf, { cx: x(place) + 19 + (at % PER_ROW) * PITCH, cy: y + 14 + Math.floor(at / PER_ROW) * PITCH, r: 4 }),
      ),
      leaves.length > MOST_LEAVES && svg("text", { x: x(place) + 15, y: y + 19 + 4 * PITCH }, `+${leaves.length - MOST_LEAVES}`),
    );
  }
  const following = target.scrollLeft + target.clientWidth >= target.scrollWidth - step;
  fill(target, svg("svg", { width: Math.floor(MARGIN + columns * step) - 1, height }, edges, marks));
  if (following) target.scrollLeft = target.scrollWidth;
}
