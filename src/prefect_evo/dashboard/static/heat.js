// Tasks by experiments. A cell's colour compares it with the first row, on its own task's scale.

import { byId, empty, figure, fill, html } from "./dom.js";

export function drawHeat({ tasks, rows, more }) {
  fill(byId("heat-note"), rows.length > 0 && `Green is better than ${rows[0].id}, red is worse`, more > 0 && `. ${more} more tasks are not shown`);
  if (!rows.length) return fill(byId("heat"), empty("A benchmark that reports a score for each task gets a heat map here."));
  const lead = (row, at) => ((row.scores[at] ?? rows[0].scores[at]) - rows[0].scores[at]) * (tasks[at].goal === "max" ? 1 : -1);
  const widest = tasks.map((_, at) => Math.max(...rows.map((row) => Math.abs(lead(row, at)))) || 1);
  const cell = (row, at) => {
    const share = lead(row, at) / widest[at], tone = share > 0 ? "--kept" : "--failed";
    const background = `color-mix(in srgb, var(${tone}) ${Math.round(Math.abs(share) * 50)}%, var(--soft))`;
    return html("td", { style: { background }, title: `${row.id}, ${tasks[at].name}: ${row.scores[at]}` }, figure(row.scores[at], 3));
  };
  fill(
    byId("heat"),
    html(
      "table",
      {},
      html("tr", {}, html("th"), tasks.map((task) => html("th", { class: "clip", title: task.name }, task.name))),
      rows.map((row) =>
        html("tr", {}, html("th", {}, html("button", { class: "link id", "data-open": row.id, "data-key": row.id }, row.id)), tasks.map((_, at) => cell(row, at))),
      ),
    ),
  );
}
