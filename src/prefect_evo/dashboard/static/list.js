// The experiments as a list: to search, to filter, to sort, and to pick two from.

import { signal } from "@preact/signals";
import { useContext, useEffect, useMemo, useRef } from "preact/hooks";
import { address, go } from "report/address.js";
import { Opener, Pill, html } from "report/html.js";
import { Table, sorted } from "report/table.js";

export const STATUSES = [
  "kept",
  "held",
  "running",
  "discarded",
  "inconclusive",
  "rejected",
  "failed",
  "interrupted",
  "pruned",
];
const FILTERS = {
  "": "All",
  path: "Best path",
  frontier: "Frontier",
  ...Object.fromEntries(STATUSES.map((one) => [one, one])),
};
const HEADINGS = ["", "Experiment", "Status", "Score", "Hypothesis"];
const PAGE = 50;

/** The experiment that was open last. `j` and `k` go on from it. */
export const cursor = signal(null);
/** Set to put the keyboard in the search box, once that is on the page. */
export const wantsSearch = signal(false);

/** The experiments that the address asks for, newest first. */
function matching({ nodes, path, frontier }) {
  const { search = "", filter, parent } = address.value;
  const words = search
    .toLowerCase()
    .replace(/(?<=\d),(?=\d{3})/g, "")
    .split(/\s+/)
    .filter(Boolean);
  const group = { path, frontier }[filter];
  const isWanted = (node) => !filter || (group ? group.includes(node.id) : node.status === filter);
  const hasWords = ({ id, status, outcome, shown, hypothesis, reason, agent }) => {
    const text = [id, status, outcome, shown, hypothesis, reason, agent].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return nodes
    .filter((node) => (!parent || node.parent === parent) && isWanted(node) && hasWords(node))
    .reverse();
}

const ticked = () => address.value.ticked?.split(",") ?? [];

function tick(id) {
  const now = ticked().includes(id) ? ticked().filter((one) => one !== id) : [...ticked(), id].slice(-2);
  go({ ticked: now.join(",") }, { replace: true });
}

function cellsOf(node, best) {
  const box = () => html`
    <input type="checkbox" aria-label="Compare ${node.id}" checked=${ticked().includes(node.id)}
      onChange=${() => tick(node.id)} />`;
  const idea = () => html`
    <div class="clip">
      ${node.id === best && html`<${Pill} tone="good">best<//>`}
      ${node.exhausted && html`<${Pill} tone="pruned">no longer extended<//>`}
      ${node.hypothesis || "-"}
    </div>
    <div class="clip hint">${node.reason}</div>`;
  return [
    { kind: "tick", content: box },
    { kind: "experiment", text: node.id, value: node.parent ? node.number : 0 },
    { kind: "status", text: node.status },
    { kind: "number", text: node.shown, value: node.score },
    { kind: "idea", text: node.hypothesis, content: idea },
  ];
}

const rowsOf = (epoch) => matching(epoch).map((node) => cellsOf(node, epoch.path.at(-1)));

/** The ids of an epoch's experiments, as the list has them now. */
export const listed = (epoch) => sorted("Experiments", rowsOf(epoch)).map((cells) => cells[1].text);

function Search() {
  const box = useRef();
  const wanted = wantsSearch.value;
  useEffect(() => {
    if (!wanted) return;
    box.current.focus();
    box.current.select();
    wantsSearch.value = false;
  }, [wanted]);
  const type = (event) => go({ search: event.target.value, rows: null }, { replace: true });
  const leave = (event) => event.key === "Enter" && event.target.blur();
  return html`
    <input id="search" ref=${box} type="search" placeholder="Search  /" aria-label="Search experiments"
      value=${address.value.search ?? ""} onInput=${type} onKeyDown=${leave} />`;
}

function Toolbar({ nodes, found }) {
  const { filter = "", parent } = address.value;
  const pair = nodes.map((node) => node.id).filter((id) => ticked().includes(id));
  const choose = (event) => go({ filter: event.target.value, rows: null });
  const compare = () => go({ compare: pair.join(",") });
  const showAll = () => go({ parent: null });
  return html`
    <div class="head">
      <h2>Experiments</h2>
      ${found < nodes.length && html`<span class="hint">${found} found</span>`}
      ${parent && html`<button title="Show all again" onClick=${showAll}>Children of ${parent} ✕</button>`}
      <${Search} />
      <select aria-label="Filter by status" value=${filter} onChange=${choose}>
        ${Object.entries(FILTERS).map(([value, label]) => html`<option value=${value}>${label}</option>`)}
      </select>
      <button disabled=${pair.length < 2} title="Tick two experiments" onClick=${compare}>Compare</button>
    </div>`;
}

export function List(epoch) {
  const open = useContext(Opener);
  const { search, filter, parent } = address.value;
  const most = Number(address.value.rows) || PAGE;
  const rows = useMemo(() => rowsOf(epoch), [epoch.nodes, search, filter, parent]);
  const current = cursor.value;
  const rowProps = ([, { text: id }]) => ({
    key: id,
    "data-id": id,
    "aria-current": id === current,
    onClick: (event) => !event.target.closest(".tick, button") && open(id),
  });
  const table = { name: "Experiments", headings: HEADINGS, rows, most, rowProps };
  const showMore = () => go({ rows: most + 4 * PAGE }, { replace: true });
  const left = rows.length - most;
  return html`
    <section id="list" class="card" aria-label="Experiments">
      <${Toolbar} nodes=${epoch.nodes} found=${rows.length} />
      ${rows.length ? html`<${Table} ...${table} />` : html`<p class="empty">Nothing matches.</p>`}
      ${left > 0 && html`<button class="more" onClick=${showMore}>Show more (${left} left)</button>`}
    </section>`;
}
