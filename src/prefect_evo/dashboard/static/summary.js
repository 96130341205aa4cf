// The figures at the top, and the lists at the side.

import { act } from "./api.js";
import { STATUSES, byId, count, figure, fill, hint, html, pill, quantity } from "./dom.js";

const card = (title, value, tone, ...rest) => html("div", { class: "card" }, hint(title), html("div", { class: `big ${tone}` }, value), ...rest);
const bar = (parts) => html("div", { class: "bar" }, parts.map(([tone, share]) => html("span", { class: tone, style: { width: `${100 * Math.min(share, 1)}%` } })));
const dollars = (amount) => `$${amount.toFixed(amount && amount < 0.1 ? 4 : 2)}`;
const price = (spent) => (spent.tokens ? `${count(spent.tokens, "token")}${spent.dollars == null ? "" : `, ${dollars(spent.dollars)}`}` : "no known cost");

function gainCard({ headline, baseline, best, normalized_score: level, noise }) {
  if (!best.parent) return card("Gain", "None yet", "", hint("No change has proved better"));
  const scale = Math.abs(headline?.baseline_score ?? baseline.score);
  const amount = (gain) => (scale ? `${figure((100 * gain) / scale, 3)}%` : figure(gain));
  if (!headline) return card("Gain so far", amount(Math.abs(level - baseline.score)), "", hint("Not yet confirmed on fresh runs"));
  const confirmed = (headline.low ?? headline.gain) > 0;
  const fresh = noise.noisy ? "From one fresh pair of runs" : "The same on fresh runs";
  const evidence = headline.low != null ? `95% interval ${amount(headline.low)} to ${amount(headline.high)}` : headline.pairs ? fresh : "From single runs";
  return card(confirmed ? "Gain" : "Gain, not confirmed", amount(headline.gain), confirmed ? "kept" : "rejected", hint(evidence));
}

function costCard({ spent, this_run: run, search }) {
  const priced = (spent.tokens > 0 || spent.dollars > 0) && spent.dollars != null;
  const budgets = [
    search?.max_dollars && [(run.dollars ?? 0) / search.max_dollars, `${dollars(run.dollars ?? 0)} of this run's ${dollars(search.max_dollars)}`],
    search?.max_tokens && [run.tokens / search.max_tokens, `${figure(run.tokens)} of this run's ${count(search.max_tokens, "token")}`],
  ].filter(Boolean);
  const about = priced ? (spent.tokens ? count(spent.tokens, "token") : "On runs of the benchmark") : spent.tokens ? "Tokens, at an unknown price" : "No model call is recorded";
  const value = priced ? dollars(spent.dollars) : spent.tokens ? figure(spent.tokens) : "–";
  return card("Cost", value, "", budgets.map(([share, text]) => [bar([["running", share]]), hint(text)]), !budgets.length && hint(about));
}

function drawFigures(state) {
  const { counts, best, baseline, search } = state, total = Object.values(counts).reduce((sum, one) => sum + one, 0);
  const progress = state.running ? `${state.this_run.finished} of this run's ${figure(search.experiments)}` : `${counts.kept ?? 0} kept`;
  fill(
    byId("figures"),
    best ? gainCard(state) : card("Gain", "–", "", hint("There is no baseline yet")),
    card("Best score", quantity(best?.score, state.unit), "", best && hint(html("button", { class: "link id", "data-open": best.id, "data-key": "best" }, best.id), best.parent && `, from ${quantity(baseline.score, state.unit)}`)),
    card("Experiments", figure(total), "", bar(STATUSES.filter((status) => counts[status]).map((status) => [status, counts[status] / total])), hint(progress)),
    costCard(state),
  );
}

function list(id, items, nothing) {
  fill(byId(id), items.length ? items.map((parts) => html("li", {}, parts)) : nothing && html("li", { class: "hint" }, nothing));
}

export function drawSummary(state) {
  fill(byId("objective"), state.objective || `Study ${state.study}`);
  drawFigures(state);
  const withdraw = (one) => html("button", { class: "link hint", "data-key": one.id, onclick: () => act("withdraw", { name: one.id }, "Withdrawn.") }, "Withdraw");
  list("directives", [
    ...state.directives.map((one) => [
      one.text,
      html("div", { class: "row spaced" }, pill({ queued: "discarded", delivered: "running", acknowledged: "kept" }[one.state], one.state), one.standing ? withdraw(one) : hint("no longer standing")),
    ]),
    ...state.notes.map((note) => [note.text.slice(0, 300), hint("Note")]),
  ]);
  const agents = state.agents.map((one) => [html("div", { class: "clip", title: one.agent }, one.agent), hint(`${count(one.wins, "win")} in ${figure(one.experiments)}; ${price(one)}`)]);
  list("agents", agents, "Each agent's wins and cost appear here.");
  const sandboxes = state.sandboxes.map((one) => [html("div", { class: "clip id" }, one.name), hint(`${one.backend}, for ${one.minutes} min`, one.experiment && `; ${one.experiment}`)]);
  list("sandboxes", sandboxes, "None. A remote backend's machines appear here.");
  const conversations = state.conversations.map((one) => [
    html("div", { class: "row spaced" }, one.host, pill(one.live ? "running" : "discarded", one.live ? "live" : "ended")),
    hint(one.workspaces.join(", ") || "In the checkout"),
  ]);
  list("conversations", conversations, "None. pevo install HOST lets your coding agent report here.");
}
