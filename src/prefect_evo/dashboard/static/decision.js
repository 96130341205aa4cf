// The first view: the study's report, with a button that ships.

import { go } from "report/address.js";
import { html, listItem } from "report/html.js";
import { Decision, Sections } from "report/sections.js";
import { live, notice, useFetched } from "./api.js";
import { Action, Alert } from "./controls.js";

export function ShipButton({ id, after }) {
  const isShipping = live.value.data.ship?.stage === "running";
  const about = "Measure it again on your current commit, and make a branch. Your checkout does not change.";
  return html`
    <${Action} class="primary" route="ship" body=${{ name: id }} after=${after} disabled=${isShipping}
      title=${about}>
      Ship ${id}
    <//>`;
}

/** It opens the form, since an acceptance is remembered and cannot be undone. */
export const Accept = ({ id }) =>
  html`<button type="button" onClick=${() => go({ open: id, tab: "Accept" })}>Accept ${id}…</button>`;

async function copy(text) {
  await navigator.clipboard.writeText(text);
  notice.value = { text: "Copied." };
}

function Shipment({ experiment, stage, lines, headline, merge }) {
  const stages = {
    running: () => html`
      <div class="row spaced">
        <strong>Shipping ${experiment}: it is being measured again on your current commit.</strong>
        <${Action} route="cancel-ship" done="Cancelling.">Cancel<//>
      </div>
      <progress aria-label="Shipping" />
      <pre>${lines.join("\n") || "Starting."}</pre>`,
    cancelled: () => html`<strong>Shipping ${experiment} was cancelled.</strong>`,
    refused: () => html`<strong>${experiment} was not shipped.</strong><p class="written">${lines}</p>`,
    done: () => html`
      <strong>${headline} To take it:</strong>
      <div class="row"><pre>${merge}</pre><button onClick=${() => copy(merge)}>Copy</button></div>
      <details>
        <summary>What was measured on your commit</summary>
        <ul>${lines.map(listItem)}</ul>
      </details>`,
  };
  const tone = { running: "running", cancelled: "discarded", refused: "bad", done: "good" }[stage];
  return html`<div id="shipment" class="alert shipment ${tone}" role="status">${stages[stage]()}</div>`;
}

export function DecisionView() {
  const { data, error } = useFetched("decision");
  const { ship } = live.value.data;
  if (!data) return html`<${Alert}>${error}<//>`;
  const { win } = data.decision;
  return html`
    <${Decision} ...${data.decision} Accept=${Accept}
      action=${win && html`<${ShipButton} id=${win} />`}>
      ${ship && html`<${Shipment} ...${ship} />`}
    <//>
    <${Sections} sections=${data.sections} />`;
}
