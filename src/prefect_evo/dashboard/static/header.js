// The bar that stays at the top: the study, what its run is doing, and the views.

import { useState } from "preact/hooks";
import { address, go, hashOf } from "report/address.js";
import { Pill, html } from "report/html.js";
import { live, notice, outage, request, studies, useAction } from "./api.js";
import { Action, Alert, asNumber, useErrorNotice } from "./controls.js";

const VIEWS = { "": "Decision", experiments: "Experiments", steering: "Steering" };
const TONES = {
  Starting: "running",
  Running: "running",
  Paused: "warning",
  Stopping: "warning",
  Busy: "warning",
};

export const nameOf = ({ name, study }) => (!study || study === "default" ? name : `${name} / ${study}`);

export function chosenStudy() {
  const { repo, study } = address.value;
  return studies.value?.find((one) => one.repo === repo && (one.problem || one.study === study));
}

function Switcher() {
  const chosen = chosenStudy();
  const hash = ({ repo, study }) => hashOf({ repo, study, view: address.value.view });
  const choose = (event) => location.assign(event.target.value);
  const option = (one) => html`<option value=${hash(one)} title=${one.repo}>${nameOf(one)}</option>`;
  return html`
    <select aria-label="Study" value=${chosen ? hash(chosen) : ""} onChange=${choose}>
      ${!chosen && html`<option value="" disabled>Choose a study</option>`}
      ${studies.value.map(option)}
    </select>`;
}

function Start({ usual }) {
  const { act, isBusy, error } = useAction();
  const [typed, setTyped] = useState(null);
  useErrorNotice(error);
  const start = (event) => {
    event.preventDefault();
    act("start", { experiments: asNumber(typed ?? usual) }, "Starting a run.");
  };
  return html`
    <form class="row" novalidate onSubmit=${start}>
      <input type="number" min="0" aria-label="Number of experiments"
        value=${typed ?? usual} onInput=${(event) => setTyped(event.target.value)} />
      <span class="hint progress">experiments</span>
      <button disabled=${isBusy}>Start</button>
    </form>`;
}

function RunControls({ activity, search, problem, can_abort: canAbort }) {
  const order = (kind, label, done) =>
    html`<${Action} key=${kind} route="order" body=${{ kind }} done=${done}>${label}<//>`;
  const stop = order("stop", "Stop", "It ends once the experiments in flight have.");
  return {
    Idle: !problem && html`<${Start} usual=${search?.experiments} />`,
    Starting: order("stop", "Stop", "The run will not start."),
    Running: [order("pause", "Pause", "No new experiment starts."), stop],
    Paused: [order("resume", "Resume", "The run goes on."), stop],
    Stopping: canAbort && order("abort", "End now", "The run ends now. What had finished is stored."),
  }[activity];
}

async function downloadReport() {
  try {
    const href = URL.createObjectURL(await (await request("report")).blob());
    Object.assign(document.createElement("a"), {
      href,
      download: `pevo-${address.value.study}.html`,
    }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    notice.value = { text: error.message, isError: true };
  }
}

export function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = localStorage.theme = theme;
}

function switchTheme() {
  const isDark = localStorage.theme
    ? localStorage.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  setTheme(isDark ? "light" : "dark");
}

function ViewLink({ view, label }) {
  const follow = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go({ view });
    scrollTo(0, 0);
  };
  const current = (address.value.view ?? "") === view && "page";
  const href = hashOf({ ...address.value, view });
  return html`<a href=${href} aria-current=${current} onClick=${follow}>${label}</a>`;
}

export function Header() {
  const state = live.value.data;
  const isLive = state && !outage.value;
  const [tone, activity] = outage.value
    ? ["bad", "Not connected"]
    : [TONES[state?.activity] ?? "", state?.activity];
  const hasProgress = ["Running", "Paused"].includes(activity);
  const link = ([view, label]) => html`<${ViewLink} view=${view} label=${label} />`;
  return html`
    <header>
      <div class="bar">
        <span class="brand">
          <img src="/static/icon.svg" alt="" width="24" height="24" /><span>pevo</span>
        </span>
        ${studies.value?.length > 0 && html`<${Switcher} />`}
        ${activity && html`<span id="activity" role="status"><${Pill} tone=${tone}>${activity}<//></span>`}
        ${hasProgress && html`<span class="hint progress">${state.budgets[0]?.text}</span>`}
        <span class="row controls">${isLive && html`<${RunControls} ...${state} />`}</span>
      </div>
      <div class="bar">
        <nav>${state && Object.entries(VIEWS).map(link)}</nav>
        ${isLive && state.epoch && html`<button class="link" onClick=${downloadReport}>Report</button>`}
        <button class="link" aria-label="Switch between light and dark" onClick=${switchTheme}>◐</button>
      </div>
      ${outage.value && html`<div class="bar"><${Alert}>${outage.value}<//></div>`}
    </header>`;
}
