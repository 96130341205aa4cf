// One experiment with all its evidence, or two side by side.

import { act, get } from "./api.js";
import { byId, count, empty, figure, fill, hint, html, pill, quantity, table, toast } from "./dom.js";

const VERDICTS = {
  kept: "Kept", discarded: "Not kept", rejected: "Rejected", failed: "Failed", interrupted: "Cut short", pruned: "Taken out",
};
const PURPOSES = { screen: "first look", confirm: "confirmation", together: "sharing a core", cost: "time and memory", overlap: "beside a copy", headline: "closing comparison", clock: "on the clock", holdout: "held-out check", "final-test": "final test", quick: "screen", race: "some of the tasks", "same-seed": "the first seed again" };
const MOST_LINES = 4000;
const drawer = byId("drawer");
let tab = "Diff", asked = 0;

export let opened = null;

function diffView(diff) {
  if (!diff?.text) return empty(diff ? "No file differs." : "There is no edit to show.");
  const lines = [];
  let inHunk = false;
  for (const line of diff.text.trimEnd().split("\n")) {
    if (line.startsWith("diff --git ")) {
      inHunk = false;
      lines.push(["file", line.replace(/^diff --git "?a\/.*? "?b\//, "")]);
    } else if (line.startsWith("@@")) {
      inHunk = true;
      lines.push(["hunk", line]);
    } else if (inHunk) lines.push([{ "+": "added", "-": "removed" }[line[0]], line]);
    else if (!/^(index|---|\+\+\+) /.test(line)) lines.push(["hunk", line]);
  }
  return [
    html("div", { class: "diff", tabindex: 0 }, lines.slice(0, MOST_LINES).map(([kind, text]) => html("div", { class: kind }, text))),
    (diff.cut || lines.length > MOST_LINES) && hint("It is cut short here; pevo diff shows all of it."),
  ];
}

const folded = (entries, nothing) =>
  entries.length
    ? entries.map(([name, text]) => html("details", { open: entries.length === 1 }, html("summary", { class: "id" }, name), html("pre", {}, text || "(empty)")))
    : empty(nothing);

function sending(label, placeholder, buttons) {
  const submit = async (event) => {
    event.preventDefault();
    const form = event.target;
    if (await buttons[event.submitter.textContent](form.elements.text.value)) form.reset();
  };
  return html(
    "form",
    { onsubmit: submit },
    html("textarea", { name: "text", rows: 2, "aria-label": label, placeholder }),
    html("div", { class: "row end" }, Object.keys(buttons).map((text) => html("button", {}, text))),
  );
}

const TABS = {
  Diff: (one) => diffView(one.diff),
  Measurements: (one) => [
    one.measurements.length
      ? table(["Run", "Of", "Score", "Seconds"], one.measurements.map((run) => [PURPOSES[run.purpose] ?? run.purpose, run.subject, run.error ?? quantity(run.score, { holdout: one.holdout_unit, clock: "s" }[run.purpose] ?? one.unit, 8), figure(run.seconds, 3)]))
      : empty("The benchmark has not run on it."),
    ["metrics", "tasks"].map((kind) => Object.keys(one[kind]).length > 0 && table([kind === "tasks" ? "Task" : "Metric", "Value"], Object.entries(one[kind]).map(([name, value]) => [name, quantity(value, one[`${kind.slice(0, -1)}_units`][name])]))),
  ],
  Gates: (one) =>
    one.gates.length
      ? table(["Gate", "Command", "Attempt", "Result"], one.gates.map((gate) => [gate.name, html("code", {}, gate.command), gate.attempt, gate.problem ?? pill("kept", gate.tests ? `${count(gate.tests, "test")} passed` : "passed")]))
      : empty("No gate has run on it."),
  Logs: (one) => folded(Object.entries(one.logs), "It has no logs."),
  Traces: (one) => folded(Object.entries(one.traces).map(([task, trace]) => [task, JSON.stringify(trace, null, 2)]), "The benchmark wrote no traces."),
  Notes: (one) => [
    html("ul", { class: "items" }, one.annotations.map((note) => html("li", {}, note.task && hint(`On task ${note.task}`), note.text))),
    sending("Annotation", "Later briefs will hold this", {
      "Direct agents below it": (text) => act("direct", { text, name: one.id }, "The directive is queued."),
      Annotate: (text) => act("note", { text, name: one.id }, "Noted."),
    }),
  ],
  Prune: (one) => [
    hint("Pruning takes it out of the search, with all that builds on it. You can restore it."),
    sending("Reason", "Why? Agents will read this", {
      "Only stop extending it": (reason) => act("prune", { name: one.id, reason, exhausted: true }, `${one.id} gets no more children.`),
      "Prune it": (reason) => act("prune", { name: one.id, reason }, `${one.id} is pruned.`),
    }),
  ],
};

const link = (id) => html("button", { class: "link id", "data-open": id }, id);

function show(title, ...contents) {
  const close = html("button", { onclick: () => drawer.close(), "aria-label": "Close", "data-key": "close", autofocus: true }, "✕");
  fill(drawer, html("div", { class: "stack" }, html("div", { class: "row" }, title, html("span", { class: "grow" }), close), contents.flat(3)));
  if (!drawer.open) drawer.showModal();
}

function showOne(one) {
  const names = Object.keys(TABS).filter((name) => name !== "Prune" || (one.status === "kept" && one.parent && one.extendable));
  if (!names.includes(tab)) tab = "Diff";
  const choose = (name) => () => {
    tab = name;
    get("experiment", { name: one.id }).then(showOne, (error) => toast(error.message));
  };
  const facts = [
    ["Score ", quantity(one.score, one.unit, 8)],
    one.holdout != null && ["held out ", quantity(one.holdout, one.holdout_unit)],
    one.parent && ["from ", link(one.parent)],
    one.merged && ["with ", link(one.merged)],
    one.agent && ["by ", one.agent.slice(0, 60)],
    one.spent.tokens > 0 && [count(one.spent.tokens, "token")],
    /^https?:\/\//.test(one.url) ? [html("a", { href: one.url, target: "_blank", rel: "noreferrer" }, "Prefect run")] : one.flow_run && ["Prefect run ", one.flow_run.slice(0, 8)],
  ].filter(Boolean);
  const restorable = one.status === "pruned" || (one.status === "kept" && !one.extendable);
  show(
    [html("strong", { class: "id" }, one.id), pill(one.status), restorable && html("button", { onclick: () => act("restore", { name: one.id }, "Restored.") }, "Restore")],
    html("h2", {}, one.hypothesis || "No hypothesis yet"),
    hint(facts.flatMap((fact, at) => [at > 0 && " · ", ...fact])),
    html("p", { class: `alert ${one.status}` }, one.status === "running" ? "It has no verdict yet." : `${one.parent ? VERDICTS[one.status] : "A baseline"}: ${one.reason}.`),
    one.caveats.map((caveat) => html("p", { class: "alert rejected" }, `Caveat: ${caveat}.`)),
    one.detail && html("details", {}, html("summary", {}, "The end of its output"), html("pre", {}, one.detail)),
    html("div", { class: "tabs", role: "tablist" }, names.map((name) => html("button", { role: "tab", "aria-selected": `${name === tab}`, "data-key": name, onclick: choose(name) }, name))),
    html("div", { class: "stack", role: "tabpanel", "data-of": one.id }, TABS[tab](one)),
  );
}

async function load(requests, draw) {
  const turn = ++asked;
  try {
    const answers = await Promise.all(requests);
    if (turn === asked) draw(...answers);
  } catch (error) {
    toast(error.message);
  }
}

export function openExperiment(name) {
  opened = name;
  return load([get("experiment", { name })], showOne);
}

export function openComparison(old, fresh) {
  opened = null;
  return load([get("experiment", { name: old }), get("experiment", { name: fresh }), get("diff", { old, new: fresh })], (...answers) => {
    const pair = answers.slice(0, 2), keys = (kind) => Object.keys({ ...pair[0][kind], ...pair[1][kind] });
    const figures = (name, read) => {
      const [first, second] = pair.map(read), known = first != null && second != null;
      return [name, figure(first), figure(second), known ? `${second > first ? "+" : ""}${figure(second - first, 4)}` : ""];
    };
    const rows = [
      ["Status", ...pair.map((one) => pill(one.status)), ""],
      ["Hypothesis", ...pair.map((one) => one.hypothesis), ""],
      figures("Score", (one) => one.score),
      ...["metrics", "tasks"].flatMap((kind) => keys(kind).slice(0, 50).map((key) => figures(key, (one) => one[kind][key]))),
    ];
    show(
      html("h2", {}, "Comparison"),
      pair[0].epoch !== pair[1].epoch && html("p", { class: "alert rejected" }, "They are from different epochs, so their scores do not compare."),
      table(["", link(old), link(fresh), "Change"], rows),
      diffView(answers[2]),
    );
  });
}

drawer.addEventListener("close", () => {
  opened = null;
  asked++;
});
drawer.addEventListener("click", (event) => event.target === drawer && drawer.close());
