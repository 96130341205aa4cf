// Starting and stopping a run, its settings, and words for its agents.

import { act } from "./api.js";
import { byId, fill, html } from "./dom.js";

const settings = byId("settings"), apply = settings.querySelector("button");
const fields = [...settings.elements].filter((field) => field.name);
let current = null;

const changes = () => fields.filter((field) => field.value !== String(current[field.name]));

function showParameters() {
  for (const label of settings.querySelectorAll("[data-for]")) {
    label.hidden = !label.dataset.for.split(" ").includes(settings.elements.strategy.value);
  }
}

function controls(state) {
  const order = (kind, text, done) => html("button", { "data-key": "order", onclick: () => act("order", { kind }, done) }, text);
  if (state.running && !state.stopping) {
    return [
      state.paused ? order("resume", "Resume", "The run goes on.") : order("pause", "Pause", "No new experiment starts."),
      order("stop", "Stop", "It ends once the experiments in flight have."),
    ];
  }
  if (state.running || state.starting || !state.search) return [];
  const start = (event) => {
    event.preventDefault();
    act("start", { experiments: event.target.elements.experiments.valueAsNumber }, "Starting a run.");
  };
  const count = { name: "experiments", type: "number", min: 0, value: state.search.experiments, "aria-label": "Number of experiments", title: "Number of experiments" };
  return html("form", { class: "row", onsubmit: start }, html("input", count), html("button", { class: "primary" }, "Start"));
}

export function drawSteering(state) {
  const activity = byId("activity");
  const [tone, text] = state.stopping ? ["rejected", "Stopping"] : state.paused ? ["rejected", "Paused"] : state.running ? ["running", "Running"] : state.starting ? ["running", "Starting"] : ["", "Idle"];
  activity.className = `pill ${tone}`;
  activity.title = state.run?.stop_reason ? `Stopped: ${state.run.stop_reason}` : "";
  fill(activity, text);
  fill(byId("controls"), controls(state));
  settings.hidden = !state.search;
  if (!state.search) return;
  const edited = current ? changes() : [];
  current = state.search;
  const strategies = settings.elements.strategy;
  if (![...strategies].some((option) => option.value === current.strategy)) strategies.append(html("option", {}, current.strategy)); // A plug-in's.
  for (const field of fields) if (!edited.includes(field) && field.value !== String(current[field.name])) field.value = current[field.name];
  apply.disabled = !changes().length;
  showParameters();
}

settings.addEventListener("input", () => {
  apply.disabled = !changes().length;
  showParameters();
});

settings.addEventListener("submit", async (event) => {
  event.preventDefault();
  const search = Object.fromEntries(changes().map((field) => [field.name, field.type === "number" ? field.valueAsNumber : field.value]));
  if (await act("settings", { search }, "Saved in pevo.toml. A run under way takes it up.")) Object.assign(current, search);
});

byId("direct").addEventListener("submit", async (event) => {
  event.preventDefault();
  const route = event.submitter.value;
  if (await act(route, { text: event.target.elements.text.value }, route === "note" ? "Noted." : "The directive is queued.")) event.target.reset();
});
