// Choosing a study, keeping the page up to date, and the keyboard.

import { chosen, get, request } from "./api.js";
import { drawChart } from "./chart.js";
import { STATUSES, byId, figure, fill, html, svg, toast } from "./dom.js";
import { openComparison, openExperiment, opened } from "./drawer.js";
import { drawHeat } from "./heat.js";
import { drawList, matching, ticked } from "./list.js";
import { drawSteering } from "./steering.js";
import { drawSummary } from "./summary.js";
import { drawTree } from "./tree.js";

const NO_TREE = { nodes: [], path: [], frontier: [], margins: {}, heat: { tasks: [], rows: [] } };
let state = null, tree = NO_TREE, studies = [], busy = Promise.resolve();

function drawPictures() {
  const nodes = tree.nodes.filter((node) => node.epoch === state.epoch);
  drawChart(nodes, tree.margins, state.goal);
  drawTree(nodes, tree);
}

function alerts(errors, caveats = []) {
  const alert = (tone) => (text) => html("div", { class: `alert ${tone}` }, text);
  const more = caveats.length > 3 ? [`${caveats.length - 3} more caveats are in the report.`] : [];
  fill(byId("alerts"), errors.filter(Boolean).map(alert("failed")), [...caveats.slice(0, 3), ...more].map(alert("rejected")));
}

async function chooseStudy() {
  const all = await get("studies"), wanted = new URLSearchParams(location.hash.slice(1));
  studies = all.filter((one) => one.study);
  const first = studies.find((one) => ["repo", "study"].every((key) => [null, one[key]].includes(wanted.get(key)))) ?? studies[0];
  const name = (one) => `${one.repo.split("/").at(-1)}${one.study === "default" ? "" : ` / ${one.study}`}`;
  fill(byId("study"), studies.map((one, at) => html("option", { value: at, selected: one === first }, name(one))));
  byId("study").hidden = byId("activity").hidden = !first;
  byId("welcome").hidden = Boolean(first);
  alerts(all.map((one) => one.problem));
  if (first) document.title = `${name(Object.assign(chosen, first))} · pevo`;
}

async function update() {
  if (!chosen.study) await chooseStudy();
  if (!chosen.study) return;
  state = await get("state", { known: state?.revision ?? "" });
  const failed = state.run?.stop === "error" && `The last run ended with an error: ${state.run.stop_reason}`;
  alerts([state.problem, state.start_error || failed], state.caveats);
  byId("study-view").hidden = false;
  byId("report").hidden = !state.baseline;
  drawSummary(state);
  drawSteering(state);
  if (!("tree" in state)) return;
  const shown = () => JSON.stringify(tree.nodes.find((node) => node.id === opened)), before = shown();
  tree = state.tree ?? NO_TREE;
  drawPictures();
  drawList(tree);
  drawHeat(tree.heat);
  if (shown() !== before) openExperiment(opened);
}

const refresh = () => (busy = busy.then(update).catch((error) => alerts([error.message])));

async function poll() {
  if (!document.hidden || !state) await refresh();
  setTimeout(poll, 1000);
}

async function downloadReport() {
  const href = URL.createObjectURL(await (await request("report")).blob());
  html("a", { href, download: `pevo-${chosen.study}.html` }).click();
  URL.revokeObjectURL(href);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input:not([type=checkbox]), textarea, select")) return;
  const step = { j: 1, k: -1 }[event.key];
  const next = step ? matching[matching.findIndex((node) => node.id === opened) + step] : event.key === "b" && state?.best;
  if (next) openExperiment(next.id);
  if (event.key === "/") {
    event.preventDefault();
    byId("search").focus();
  }
}

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = localStorage.theme = theme;
}

byId("theme").addEventListener("click", () => {
  const now = localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  setTheme(now === "dark" ? "light" : "dark");
});
byId("study").addEventListener("change", (event) => (location.hash = new URLSearchParams(studies[event.target.value])));
byId("axis").addEventListener("change", drawPictures);
byId("report").addEventListener("click", () => downloadReport().catch((error) => toast(error.message)));
byId("compare").addEventListener("click", () => openComparison(...ticked.toSorted()));
window.addEventListener("hashchange", () => location.reload());
window.addEventListener("resize", () => state && drawPictures());
document.addEventListener("keydown", onKey);
document.addEventListener("changed", () => refresh().then(() => opened && openExperiment(opened)));
document.addEventListener("click", (event) => {
  const name = event.target.closest("[data-open]")?.dataset.open;
  if (name) openExperiment(name);
});

document.addEventListener("pointerover", ({ target }) => {
  const node = target.matches("circle:empty") && tree.nodes.find((one) => one.id === target.dataset.open);
  if (node) target.append(svg("title", {}, `${node.id}, ${node.status}, ${figure(node.score)}\n${node.hypothesis}`));
});

setTheme(localStorage.theme);
fill(byId("legend"), [...STATUSES, "frontier"].map((status) => html("span", { class: status }, status)));
fill(
  byId("welcome"),
  html("h1", {}, "There is no study here yet"),
  "Describe one in your repository, and it appears on this page.",
  html("pre", {}, 'pevo init --benchmark "python bench.py" --goal min --gate "pytest -q"'),
);
poll();
