// A table that sorts by any column. A cell is a `Cell` of sections.py, or has its own `content`.

import { address, go } from "report/address.js";
import { Choice, Experiment, Pill, html } from "report/html.js";

const SHORT_HEADING = 16;
const collator = new Intl.Collator("en", { numeric: true });
const keyOf = (name) => `sort-${name.toLowerCase().replace(/\W+/g, "-")}`;

/** The sorted column, counted from 1. It is negative for a descending order, and 0 for none. */
const orderOf = (name) => Number(address.value[keyOf(name)]) || 0;

/** Rows in the order that the address asks for. A missing figure comes last in both directions. */
export function sorted(name, rows) {
  const order = orderOf(name);
  const column = Math.abs(order) - 1;
  if (!rows[0]?.[column]) return rows;
  const isNumeric = rows.some((row) => row[column].value != null);
  return rows.toSorted(({ [column]: one }, { [column]: other }) => {
    if (!isNumeric) return Math.sign(order) * collator.compare(one.text, other.text);
    if (one.value == null || other.value == null) return (one.value == null) - (other.value == null);
    return Math.sign(order) * (one.value - other.value);
  });
}

function Heading({ name, text, column, kind }) {
  if (!text) return html`<td></td>`;
  const order = orderOf(name);
  const direction = { [column]: "ascending", [-column]: "descending" }[order];
  const next = { ascending: -column, descending: null }[direction];
  const sort = () => go({ [keyOf(name)]: direction ? next : column });
  return html`
    <th class="${kind} ${text.length > SHORT_HEADING ? "long" : ""}" aria-sort=${direction}>
      <button type="button" onClick=${sort}>${text}</button>
    </th>`;
}

function Cell({ text, kind, shade, content, heading, label }) {
  if (shade) {
    const tone = shade > 0 ? "better" : "worse";
    const style = { "--shade": Math.abs(shade) };
    return html`<td class="${kind} ${tone}" style=${style} title=${tone}>${text}</td>`;
  }
  const special = {
    experiment: () => html`<${Experiment} id=${text} />`,
    ship: () => html`<${Choice} button="Ship" id=${label} command=${text} />`,
    status: () => text && html`<${Pill} tone=${text} />`,
  }[kind];
  return html`<td class=${kind} data-heading=${heading}>${content?.() ?? special?.() ?? text}</td>`;
}

/**
 * `name` keeps its order apart from other tables' in the address. It shows the first `most` rows.
 * If it `isPinned`, it scrolls by itself, and its headings and its first column stay in view.
 */
export function Table({ name, headings, rows, most, rowProps, isPinned }) {
  const heading = (text, at) =>
    html`<${Heading} name=${name} text=${text} column=${at + 1} kind=${rows[0][at].kind} />`;
  const cell = (one, at, [first]) => html`<${Cell} ...${one} heading=${headings[at]} label=${first.text} />`;
  const row = (cells) => html`<tr ...${rowProps?.(cells)}>${cells.map(cell)}</tr>`;
  return html`
    <div class="scroll ${isPinned ? "pinned" : ""}">
      <table>
        <thead><tr>${headings.map(heading)}</tr></thead>
        <tbody>${sorted(name, rows).slice(0, most).map(row)}</tbody>
      </table>
    </div>`;
}
