// The second view: one epoch's experiments as a chart, a tree, a list and a heat map.

import { useMemo } from "preact/hooks";
import { address, go } from "report/address.js";
import { html } from "report/html.js";
import { Section } from "report/sections.js";
import { useFetched } from "./api.js";
import { Alert } from "./controls.js";
import { List } from "./list.js";
import { Tree } from "./tree.js";

function Epochs({ epoch, epochs, about }) {
  const current = epochs.at(-1).number;
  const label = ({ number, base }) => `Epoch ${number}, on commit ${base}`;
  if (epochs.length === 1) return html`<p id="epoch" class="hint">${label(epochs[0])}: ${about}.</p>`;
  const option = (one) => html`
    <option value=${one.number}>${label(one)}${one.number === current && " (current)"}</option>`;
  const choose = ({ target }) =>
    go({ epoch: Number(target.value) !== current && target.value, ticked: null, parent: null });
  return html`
    <div id="epoch" class="row hint">
      <select aria-label="Epoch" value=${epoch} onChange=${choose}>
        ${epochs.map(option)}
      </select>
      ${about}. Scores compare only within one epoch.
    </div>`;
}

function Scores({ section }) {
  const axis = address.value.axis ?? "";
  const choose = (event) => go({ axis: event.target.value });
  const action = html`
    <select aria-label="Horizontal axis" value=${axis} onChange=${choose}>
      <option value="">by experiment</option>
      <option value="time">by time</option>
    </select>`;
  const figure = { ...section.figure, byTime: axis === "time" };
  return html`<${Section} ...${section} figure=${figure} action=${action} />`;
}

export function ExperimentsView() {
  const { epoch: number } = address.value;
  const { data, error } = useFetched("epoch", number ? { number } : {});
  const tree = useMemo(() => data && html`<${Tree} ...${data} />`, [data]); // A search does not redraw it.
  if (!data) return html`<${Alert}>${error}<//>`;
  return html`
    <${Epochs} ...${data} />
    ${data.scores && html`<${Scores} section=${data.scores} />`}
    ${tree}
    <${List} ...${data} />
    ${data.heat && html`<${Section} ...${data.heat} />`}`;
}
