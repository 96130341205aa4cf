// The first view: the study's report, with buttons in place of its commands.

import { go } from "report/address.js";
import { html, listItem } from "report/html.js";
import { Report } from "report/sections.js";
import { live, notice, useFetched } from "./api.js";
import { Action, Alert } from "./controls.js";
import { pageScroll } from "./scrolling.js";

/** The progress is at the top of the first view, wherever the button is. */
function showProgress() {
  go({ open: null, tab: null, view: null });
  pageScroll.toTop();
}

export function ShipButton({ id, class: look }) {
  const isShipping = live.value.data.ship?.stage === "running";
  const about = "Measure it again on your current commit, and make a branch. Your checkout does not change.";
  return html`
    <${Action} class=${look} route="ship" body=${{ name: id }} after=${showProgress} disabled=${isShipping}
      title=${about}>
      Ship ${id}
    <//>`;
}

/** It opens the form, since an acceptance is remembered and cannot be undone. */
const Accept = ({ id }) =>
  html`<button type="button" onClick=${() => go({ open: id, tab: "Accept" })}>Accept ${id}…</button>`;

async function copy(text) {
  await navigator.clipboard.writeText(text);
  notice.value = { text: "Copied." };
}

/** A branch's command and, if this page has just shipped it, what was measured. */
function Merge({ branch, command }) {
  const { ship } = live.value.data;
  return html`
    <div class="row merge"><pre>${command}</pre><button onClick=${() => copy(command)}>Copy</button></div>
    ${
      ship?.branch === branch &&
      html`<details>
        <summary>What was measured on your commit</summary>
        <ul>${ship.lines.map(listItem)}</ul>
      </details>`
    }`;
}

export const BUTTONS = { Ship: ShipButton, Accept, Merge };

/** A ship that has made no branch, or none yet. */
function Shipment({ experiment, stage, lines }) {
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
  };
  const tone = { running: "running", cancelled: "discarded", refused: "bad" }[stage];
  return tone && html`<div id="shipment" class="alert shipment ${tone}" role="status">${stages[stage]()}</div>`;
}

export function DecisionView() {
  const { data, error } = useFetched("decision");
  const { ship } = live.value.data;
  if (!data) return html`<${Alert}>${error}<//>`;
  return html`<${Report} ...${data}>${ship && html`<${Shipment} ...${ship} />`}<//>`;
}
