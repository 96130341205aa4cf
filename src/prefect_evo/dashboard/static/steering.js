// The third view: words for the agents, the search's settings, and who and what is at work.

import { useState } from "preact/hooks";
import { Experiment, Pill, html, listItem } from "report/html.js";
import { live, useAction } from "./api.js";
import { Action, Alert, Composer, Note, asNumber } from "./controls.js";

const BACKENDS = ["worktree", "pool:", "ssh:", "modal", "e2b", "daytona", "ray:", "dask:", "block:"];
const NUMBERS = [
  { name: "k", label: "k", strategies: ["top-k", "softmax"] },
  { name: "temperature", label: "Temperature", strategies: ["softmax"] },
  { name: "epsilon", label: "Epsilon", strategies: ["epsilon-greedy"] },
  { name: "parallel", label: "Parallel" },
];
const DIRECTIVE_TONES = { delivered: "running", acknowledged: "good", queued: "warning" };

const Card = ({ title, children }) =>
  html`<section class="card" aria-label=${title}><h2>${title}</h2>${children}</section>`;

const Items = ({ title, items, nothing }) => html`
  <${Card} title=${title}>
    <ul class="items">${items.map(listItem)}</ul>
    ${!items.length && html`<p class="hint">${nothing}</p>`}
  <//>`;

/** Only fields that are shown are sent, and the server says what is wrong with one. */
function Settings({ search, strategies }) {
  const [typed, setTyped] = useState({});
  const { act, isBusy, error } = useAction();
  const values = { ...search, ...typed };
  const numbers = NUMBERS.filter((field) => field.strategies?.includes(values.strategy) ?? true);
  const shown = ["strategy", "backend", ...numbers.map((field) => field.name)];
  const changed = shown.filter((name) => String(values[name]) !== String(search[name]));
  const field = (name) => ({
    value: values[name],
    onInput: (event) => setTyped({ ...typed, [name]: event.target.value }),
  });
  const parsed = (name) => (typeof search[name] === "number" ? asNumber(values[name]) : values[name]);
  const apply = async (event) => {
    event.preventDefault();
    if (await act("settings", { search: Object.fromEntries(changed.map((name) => [name, parsed(name)])) }))
      setTyped({});
  };
  const options = (names) => [...new Set(names)].map((name) => html`<option>${name}</option>`);
  const number = ({ name, label }) => html`
    <label key=${name}>${label} <input type="number" step="any" ...${field(name)} /></label>`;
  const isTrying = isBusy && changed.includes("backend");
  return html`
    <form class="card" aria-label="Search settings" novalidate onSubmit=${apply}>
      <h2>Search settings</h2>
      <fieldset disabled=${isBusy}>
        <label class="wide">
          Strategy <select ...${field("strategy")}>${options([...strategies, search.strategy])}</select>
        </label>
        ${numbers.map(number)}
        <label class="wide">
          Backend <input list="backends" spellcheck=${false} ...${field("backend")} />
        </label>
        <datalist id="backends">${options(BACKENDS)}</datalist>
      </fieldset>
      <${Alert}>${error && `Nothing was saved. ${error}`}<//>
      <div class="row spaced">
        <span class="hint">${isTrying ? "Trying the backend." : "A new backend is tried first."}</span>
        <button disabled=${isBusy || !changed.length}>Apply</button>
      </div>
    </form>`;
}

const Directive = ({ id, text, experiment, state, standing, hint, delivered_to: readers }) => html`
  <li class=${!standing && "closed"}>
    <p class="written">${text}</p>
    <div class="row hint">
      <${Pill} tone=${DIRECTIVE_TONES[state] ?? ""}>${state}<//>
      <span class="grow">
        For ${experiment ? html`agents on <${Experiment} id=${experiment} /> and below` : "all agents"}.
        ${readers && ` Read by ${readers}.`}
      </span>
      ${
        standing &&
        html`<${Action} class="link" route="withdraw" body=${{ name: id }} done="Withdrawn.">Withdraw<//>`
      }
    </div>
    ${hint && html`<p class="alert warning">${hint}</p>`}
  </li>`;

function Words({ directives, notes }) {
  const body = (text) => ({ text });
  const buttons = [
    { label: "Add note", route: "note", body, done: "Noted." },
    { label: "Send directive", route: "direct", body, done: "The directive is queued." },
  ];
  return html`
    <${Card} title="Tell the agents">
      <p class="hint">A directive lasts until a run reaches a stop rule. A note stays with the study.</p>
      <${Composer} draft="directive" label="Directive" placeholder="Look at the tokenizer next"
        buttons=${buttons} />
      <ul id="directives" class="items">
        ${directives.map((one) => html`<${Directive} key=${one.id} ...${one} />`)}
      </ul>
      <ul id="notes" class="items">
        ${notes.map((note) => html`<${Note} key=${note.created_at} ...${note} />`)}
      </ul>
    <//>`;
}

const LatestRun = ({ run_lines: lines, budgets }) => html`
  <${Card} title="The latest run">
    <p class="hint">${lines}</p>
    ${budgets.map(({ share, text }) => html`<p class="budget">${text}<progress value=${share} /></p>`)}
  <//>`;

const inFlight = ({ id, hypothesis, is_editing: isEditing }) => html`
  <div class="row spaced" key=${id}>
    <span><${Experiment} id=${id} /> ${isEditing ? "Its agent is at work." : "It is being measured."}</span>
    <${Action} class="link" route="abort" body=${{ name: id }} done="${id} ends now." aria-label="Abort ${id}">
      Abort
    <//>
  </div>
  ${hypothesis && html`<div class="hint clip">${hypothesis}</div>`}`;

export function SteeringView() {
  const state = live.value.data;
  const agent = ({ name, results }) =>
    html`<div class="clip" title=${name}>${name}</div><div class="hint">${results}</div>`;
  const sandbox = ({ name, backend, age, experiment }) => html`
    <div class="id">${name}</div>
    <div class="hint">${backend}, for ${age}${experiment && `; ${experiment}`}</div>`;
  const conversation = ({ host, live: isLive, workspaces }) => html`
    <div class="row spaced">
      ${host}<${Pill} tone=${isLive ? "running" : ""}>${isLive ? "live" : "ended"}<//>
    </div>
    <div class="hint">${workspaces.join(", ") || "In the checkout"}</div>`;
  return html`
    <div class="columns">
      <div class="stack">
        <${Words} ...${state} />
        ${state.in_flight.length > 0 && html`<${Items} title="In flight" items=${state.in_flight.map(inFlight)} />`}
        <${Items} title="Agents" items=${state.agents.map(agent)}
          nothing="Each agent's wins and cost appear here." />
        <${Items} title="Host conversations" items=${state.conversations.map(conversation)}
          nothing="None. pevo install HOST lets your coding agent report here." />
      </div>
      <div class="stack">
        ${state.budgets.length > 0 && html`<${LatestRun} ...${state} />`}
        ${state.search && html`<${Settings} ...${state} />`}
        <${Items} title="Sandboxes" items=${state.sandboxes.map(sandbox)}
          nothing="None. A remote backend's machines appear here." />
      </div>
    </div>`;
}
