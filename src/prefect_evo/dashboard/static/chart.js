// Every score as a dot, and the best so far as a line inside its interval.

import { byId, dot, empty, figure, fill, svg } from "./dom.js";

const HEIGHT = 230, TOP = 12, BOTTOM = 204, MOST_DOTS = 1000;

function ticks(low, high, wanted) {
  const rough = (high - low) / wanted, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step);
}

export function drawChart(nodes, margins, goal) {
  const scored = nodes.filter((node) => node.score != null), sign = goal === "max" ? 1 : -1;
  const byTime = byId("axis").value === "time", position = (node) => (byTime ? Date.parse(node.at) : Math.max(node.number, start));
  const start = nodes[1] ? nodes[1].number - 1 : 0;
  const wins = scored.filter((node) => node.status === "kept").sort((one, other) => position(one) - position(other));
  const noisy = wins.some((win) => margins[win.id]);
  fill(byId("chart-note"), `${goal === "max" ? "Higher" : "Lower"} is better`, noisy && ". The band is each step's 95% interval");
  if (scored.length < 2 || !wins.length) return fill(byId("chart"), empty("Scores appear here as experiments finish."));

  const levels = wins.flatMap((win) => [-1, 1].map((side) => win.normalized_score + side * (margins[win.id] ?? 0)));
  const scores = [...levels, ...scored.map((node) => node.score)];
  const range = (values) => values.reduce(([least, most], one) => [Math.min(least, one), Math.max(most, one)], [Infinity, -Infinity]);
  const [[least, most], [lowest, highest]] = [range(levels), range(scores)];
  const reach = most - least || highest - lowest || Math.abs(most) || 1; // A dot far outside it sits hollow at the edge.
  const low = Math.max(lowest, least - reach / 2) - reach / 20, high = Math.min(highest, most + reach / 2) + reach / 20;
  const levelTicks = ticks(low, high, 5);
  const width = byId("chart").clientWidth, right = width - 14;
  const left = 18 + 6.5 * Math.max(...levelTicks.map((tick) => figure(tick).length));
  const [first, last] = range(nodes.map(position));
  const x = (at) => left + 6 + ((right - left - 6) * (at - first)) / (last - first || 1);
  const y = (score) => BOTTOM - (BOTTOM - TOP) * Math.min(Math.max((score - low) / (high - low), 0), 1);

  const records = [];
  for (const win of wins) if (!records.length || sign * (win.normalized_score - records.at(-1).normalized_score) > 0) records.push(win);
  const stairs = (side) =>
    records.flatMap((win, at) => {
      const level = y(win.normalized_score + side * (margins[win.id] ?? 0));
      return [`${x(position(win))},${level}`, `${records[at + 1] ? x(position(records[at + 1])) : right},${level}`];
    });
  const others = scored.filter((node) => node.status !== "kept"), stride = Math.ceil(others.length / MOST_DOTS);
  const clock = (at) => new Date(at).toLocaleString([], last - first > 864e5 ? { dateStyle: "short" } : { timeStyle: "medium" });
  const places = byTime ? [0.15, 0.5, 0.85].map((share) => first + share * (last - first)) : ticks(first, last, width / 110).filter(Number.isInteger);
  fill(
    byId("chart"),
    svg(
      "svg",
      { width, height: HEIGHT, role: "img", "aria-label": "The best score so far" },
      levelTicks.map((tick) => [
        svg("path", { class: "grid", d: `M${left} ${y(tick)}H${right}` }),
        svg("text", { x: left - 10, y: y(tick) + 4, "text-anchor": "end" }, figure(tick + 0)),
      ]),
      places.map((at) => svg("text", { x: x(at), y: HEIGHT - 6, "text-anchor": "middle" }, byTime ? clock(at) : figure(at))),
      noisy && svg("polygon", { class: "band", points: [...stairs(1), ...stairs(-1).reverse()].join(" ") }),
      others
        .filter((_, at) => at % stride === 0)
        .map((node) => dot(node, { class: node.score < low || node.score > high ? "beyond" : "faint", cx: x(position(node)), cy: y(node.score), r: others.length > 400 ? 2 : 3.5 })),
      svg("polyline", { class: "best", points: stairs(0).join(" ") }),
      wins.map((win) => dot(win, { cx: x(position(win)), cy: y(win.normalized_score), r: wins.length > 80 ? 2.5 : 5 })),
    ),
  );
}
