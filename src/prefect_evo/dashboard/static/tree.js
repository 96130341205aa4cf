// The tree. Wins lie in lanes, the best path on top. What was not kept is a dot beside its parent.

import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import { go } from "report/address.js";
import { Opener, html } from "report/html.js";
import { STATUSES } from "./list.js";

const MARGIN = 50;
const STEP = 112;
const PITCH = 12;
const PER_ROW = 5;
const MOST_LEAVES = 15;

/** The place of each experiment that has a mark of its own, with the `leaves` that cluster beside it. */
function layOut(nodes, path) {
  const children = Map.groupBy(nodes, (node) => node.parent);
  const isFork = (node) => ["kept", "held", "pruned"].includes(node.status) || children.has(node.id);
  const places = new Map();
  const waiting = [[nodes[0], MARGIN]];
  let y = 34;
  while (waiting.length) {
    let [node, x] = waiting.pop();
    let rows = 0;
    while (node) {
      const below = children.get(node.id) ?? [];
      const forks = below.filter(isFork);
      const leaves = below.filter((one) => !isFork(one));
      places.set(node.id, { node, x, y, leaves });
      rows = Math.max(rows, Math.ceil(Math.min(leaves.length, MOST_LEAVES + 1) / PER_ROW));
      const next = forks.find((fork) => path.includes(fork.id)) ?? forks[0];
      // The deepest fork is laid out first, so that no edge crosses a lane.
      for (const fork of forks.reverse()) if (fork !== next) waiting.push([fork, x + STEP]);
      [node, x] = [next, x + STEP];
    }
    y += 48 + rows * PITCH;
  }
  return { places, width: d3.max(places.values(), (place) => place.x) + STEP, height: y - 24 };
}

const dot = (node, cx, cy, r) => html`
  <circle class=${node.status} data-id=${node.id} cx=${cx} cy=${cy} r=${r}>
    <title>${`${node.id}, ${node.status}: ${node.shown}\n${node.hypothesis}`}</title>
  </circle>`;

function showChildren(parent) {
  go({ parent, search: null, filter: null });
  document.getElementById("list").scrollIntoView();
}

function marks({ node, x, y, leaves }, isBest, isFrontier) {
  const below = y + 20 + (MOST_LEAVES / PER_ROW) * PITCH;
  const hidden = leaves.length - MOST_LEAVES;
  const leaf = (one, at) =>
    dot(one, x + 19 + (at % PER_ROW) * PITCH, y + 15 + Math.floor(at / PER_ROW) * PITCH, 4.5);
  const expand = (event) => (event.key ?? "Enter") === "Enter" && showChildren(node.id);
  return html`
    ${isFrontier && html`<circle class="ring" data-id=${node.id} cx=${x} cy=${y} r="10" />`}
    ${dot(node, x, y, 6)}
    <text class=${isBest && "strong"} x=${x} y=${y - 16} text-anchor="middle">
      ${isBest && "best "}${node.shown}
    </text>
    ${leaves.slice(-MOST_LEAVES).map(leaf)}
    ${
      hidden > 0 &&
      html`<text class="others" role="button" tabindex="0" x=${x + 15} y=${below}
      onClick=${expand} onKeyDown=${expand}>+${hidden}</text>`
    }`;
}

function edges({ node, x, y }, parent, merged, isOnPath) {
  const turn = parent?.y === y ? "" : `V${y - 14}q0 14 14 14`;
  return html`
    ${parent && html`<path class=${isOnPath ? "best" : "edge"} d="M${parent.x} ${parent.y}${turn}H${x}" />`}
    ${merged && html`<path class="edge merge" d="M${merged.x} ${merged.y}Q${x} ${merged.y} ${x} ${y}" />`}`;
}

export function Tree({ nodes, path, frontier, merges }) {
  const open = useContext(Opener);
  const holder = useRef();
  const { places, width, height } = layOut(nodes, path);
  const best = places.get(path.at(-1));
  useLayoutEffect(() => {
    holder.current.scrollLeft = best.x + STEP - holder.current.clientWidth;
  }, [best.node.id]);
  const edgesOf = (place) => {
    const { id, parent } = place.node;
    return edges(place, places.get(parent), places.get(merges[id]), path.includes(id));
  };
  const marksOf = (place) => marks(place, place === best, frontier.includes(place.node.id));
  const openClicked = ({ target }) => target.dataset.id && open(target.dataset.id);
  const present = STATUSES.filter((status) => nodes.some((node) => node.status === status));
  return html`
    <section class="card" aria-label="Tree">
      <div class="head">
        <h2>Tree</h2>
        <div class="legend">
          ${[...present, "frontier"].map((status) => html`<span class=${status}>${status}</span>`)}
        </div>
      </div>
      <div id="tree" ref=${holder} tabindex="0">
        <svg width=${width} height=${height} onClick=${openClicked}>
          ${[...places.values()].map(edgesOf)}
          ${[...places.values()].map(marksOf)}
        </svg>
      </div>
    </section>`;
}
