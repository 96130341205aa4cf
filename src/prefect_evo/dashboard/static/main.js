// The dashboard: it shows the study and the view that its address names, and keeps them up to date.

import { effect } from "@preact/signals";
import { render } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { address } from "report/address.js";
import { Buttons, Opener, html } from "report/html.js";
import { live, notice, refresh, studies, studyKey } from "./api.js";
import { Alert } from "./controls.js";
import { BUTTONS, DecisionView } from "./decision.js";
import { Drawer } from "./drawer.js";
import { ExperimentsView } from "./experiments.js";
import { Header, chosenStudy, nameOf, setTheme } from "./header.js";
import { onKey, openExperiment } from "./keys.js";
import { cursor } from "./list.js";
import { SteeringView } from "./steering.js";

const POLL_MILLISECONDS = 1000;

const Welcome = () => html`
  <section class="card empty">
    <h2>There is no study here yet</h2>
    <p>Run <code>pevo init</code> in your repository, and the study appears on this page.</p>
  </section>`;

const NoBaseline = ({ optimize }) => html`
  <section class="card empty">
    <h2>Nothing has been measured yet</h2>
    <p>Press Start, or run <code>${optimize}</code>. It measures the baseline, then tries ideas.</p>
  </section>`;

function Study({ objective, problem, run_error: runError, waiting, epoch, optimize }) {
  const { view } = address.value;
  const measured = view === "experiments" ? ExperimentsView : DecisionView;
  return html`
    <h1>${objective || `Study ${address.value.study}`}</h1>
    <${Alert}>${problem}<//>
    <${Alert}>${runError}<//>
    ${waiting.map((line) => html`<${Alert} tone="warning">${line}<//>`)}
    <${view === "steering" ? SteeringView : epoch ? measured : NoBaseline} optimize=${optimize} />
    <p class="hint keys"><kbd>/</kbd> search <kbd>j</kbd> <kbd>k</kbd> next, previous <kbd>b</kbd> best</p>
    <${Drawer} />`;
}

/** A study that cannot be read shows why, and no form. */
function Content() {
  const { data, error } = live.value;
  if (data) return html`<${Study} key=${studyKey.value} ...${data} />`;
  if (studyKey.value || !studies.value) return html`<${Alert}>${error}<//>`;
  if (!studies.value.length) return html`<${Welcome} />`;
  const { repo, study } = address.value;
  const which = study ? `named ${study}` : `of ${repo}`;
  const unknown = `There is no study ${which} here.\nFix: choose one at the top.`;
  return html`<${Alert}>${chosenStudy()?.problem ?? ((repo || study) && unknown)}<//>`;
}

function Notice() {
  const element = useRef();
  const said = notice.value;
  useLayoutEffect(() => {
    element.current.togglePopover(false); // Shown anew, it lies above an open drawer.
    if (!said) return;
    element.current.togglePopover(true);
    const timer = setTimeout(
      () => (notice.value = null),
      (said.isError ? 10_000 : 2500) + 40 * said.text.length,
    );
    return () => clearTimeout(timer);
  }, [said]);
  return html`<div id="notice" ref=${element} role="status" popover="manual">${said?.text}</div>`;
}

async function poll() {
  if (!document.hidden || !studies.peek()) await refresh();
  setTimeout(poll, POLL_MILLISECONDS);
}

effect(() => {
  const chosen = chosenStudy();
  document.title = chosen ? `${nameOf(chosen)} · pevo` : "pevo";
  if (address.value.open) cursor.value = address.value.open;
});
addEventListener("hashchange", refresh);
addEventListener("keydown", onKey);
setTheme(localStorage.theme);
render(
  html`
    <${Opener.Provider} value=${openExperiment}>
      <${Buttons.Provider} value=${BUTTONS}><${Header} /><main><${Content} /></main><${Notice} /><//>
    <//>`,
  document.getElementById("page"),
);
poll();
