// The experiments, newest first: to search, to filter, and to pick two from.

import { STATUSES, byId, count, empty, figure, fill, hint, html, pill, quantity } from "./dom.js";

const PAGE = 50;
let tree = { nodes: [] }, room = PAGE;

export const ticked = [];
export let matching = [];

function matches(node, words, wanted) {
  const group = { path: tree.path, frontier: tree.frontier }[wanted];
  if (wanted && (group ? !group.includes(node.id) : node.status !== wanted)) return false;
  const text = words.length && `${node.id} ${node.hypothesis} ${node.reason} ${node.agent}`.toLowerCase();
  return words.every((word) => text.includes(word));
}

function tick(event, id) {
  event.stopPropagation();
  if (ticked.includes(id)) ticked.splice(ticked.indexOf(id), 1);
  else if (ticked.push(id) > 2) ticked.shift();
  drawList();
}

function row(node) {
  const doing = ["committed", "evaluating"].includes(node.phase) ? "Being measured" : "Its agent is at work";
  const box = { type: "checkbox", "aria-label": `Compare ${node.id}`, "data-key": `tick ${node.id}`, checked: ticked.includes(node.id) };
  return html(
    "tr",
    { "data-id": node.id, "data-open": node.id },
    html("td", {}, html("input", { ...box, onclick: (event) => tick(event, node.id) })),
    html("td", {}, html("button", { class: "link id", "data-key": node.id }, node.id)),
    html("td", {}, pill(node.status)),
    html("td", { class: "number" }, quantity(node.score, tree.units[node.epoch])),
    html("td", { class: "idea" }, html("div", { class: "clip" }, node.hypothesis || "–"), html("div", { class: "clip hint" }, node.status === "running" ? doing : node.reason)),
  );
}

export function drawList(fresh = tree) {
  tree = fresh;
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  matching = tree.nodes.filter((node) => matches(node, words, byId("filter").value)).reverse();
  byId("compare").disabled = ticked.length < 2;
  fill(byId("shown"), matching.length < tree.nodes.length && `${figure(matching.length)} found`);
  if (!matching.length) return fill(byId("list"), empty(tree.nodes.length ? "Nothing matches." : "No experiment has run yet."));
  const more = () => {
    room += 4 * PAGE;
    drawList();
  };
  const headings = ["", "Experiment", "Status", "Score", "Hypothesis"].map((text) => html("th", { class: text === "Score" && "number" }, text));
  fill(
    byId("list"),
    html("table", {}, html("tr", {}, headings), matching.slice(0, room).map(row)),
    matching.length > room && html("div", { class: "row" }, html("button", { onclick: more, "data-key": "more" }, "Show more"), hint(count(matching.length - room, "older one"))),
  );
}

const groups = [["", "All"], ["path", "Best path"], ["frontier", "Frontier"], ...STATUSES.map((status) => [status, status])];
fill(byId("filter"), groups.map(([value, text]) => html("option", { value }, text)));
for (const id of ["search", "filter"]) {
  byId(id).addEventListener("input", () => {
    room = PAGE;
    drawList();
  });
}
