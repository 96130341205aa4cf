// A `Decision` of decision.py, and a `Section` of sections.py. The report and the dashboard both show these.

import { useState } from "preact/hooks";
import { Diff } from "report/diff.js";
import { Figure } from "report/figures.js";
import { Experiment, Pill, capitalized, html, listItem } from "report/html.js";
import { Table } from "report/table.js";

const FIRST_ROWS = 15;

const Answer = ({ title, value, detail, tone }) => html`
  <div class="finding ${tone}" data-finding=${title}>
    <h3>${title}</h3>
    <div class="value">${value}</div>
    <p>${capitalized(detail)}</p>
  </div>`;

/** An `Offer` of findings.py. The dashboard gives it an `Accept` button, in place of the command. */
const Offer = ({ id, hypothesis, text, price, others, accept, Accept }) => html`
  <div class="offer held" data-offer=${id}>
    <div class="head">
      <p><${Pill} tone="held" /> <${Experiment} id=${id} /> has ${text}: ${hypothesis}</p>
      ${Accept ? html`<${Accept} id=${id} />` : html`<code>${accept}</code>`}
    </div>
    <ul>${price.map((one) => listItem(`Its price: ${one}.`))}</ul>
    ${
      Object.keys(others).length > 0 &&
      html`<p class="lines">Held for the same reasons:
        ${Object.entries(others).map(([name, gain]) => html` <${Experiment} id=${name} /> (${gain})`)}</p>`
    }
  </div>`;

/** A `Review` of findings.py. */
export const Review = ({ caveats, not_checked: notChecked, held, Accept }) => html`
  ${held.map((offer) => html`<${Offer} key=${offer.id} ...${offer} Accept=${Accept} />`)}
  ${caveats.length > 0 && html`<ul class="risks" aria-label="Risks">${caveats.map(listItem)}</ul>`}
  ${notChecked.length > 0 && html`<p class="lines">Not checked: ${notChecked.join("; ")}.</p>`}`;

/** `action` stands beside the verdict, and the children below it. */
export const Decision = ({ verdict, answers, action, children, ...review }) => html`
  <section class="card decision" aria-label="The decision">
    <div class="head"><h2>${verdict}</h2>${action}</div>
    ${children}
    <div class="findings">${answers.map((answer) => html`<${Answer} ...${answer} />`)}</div>
    <${Review} ...${review} />
  </section>`;

function Rows({ title, headings, rows }) {
  const [isWhole, setWhole] = useState(rows.length <= FIRST_ROWS + 5);
  const most = isWhole ? rows.length : FIRST_ROWS;
  const showAll = () => setWhole(true);
  return html`
    <${Table} name=${title || headings[0]} headings=${headings} rows=${rows} most=${most} />
    ${!isWhole && html`<button class="more" onClick=${showAll}>Show all ${rows.length}</button>`}`;
}

/** `action` stands beside the title. */
export function Section({ title, lines, headings, rows, figure, code, diff, is_folded: isFolded, action }) {
  if (isFolded && code)
    return html`<details><summary class="id">${title}</summary><pre>${code}</pre></details>`;
  const table = rows.length > 0 && html`<${Rows} title=${title} headings=${headings} rows=${rows} />`;
  return html`
    <section class="card" aria-label=${title}>
      ${title && html`<div class="head"><h2>${title}</h2>${action}</div>`}
      ${lines.length > 0 && html`<div class="lines">${lines.map((line) => html`<p>${line}</p>`)}</div>`}
      ${figure && html`<${Figure} figure=${figure} />`}
      ${isFolded ? html`<details><summary>The figures</summary>${table}</details>` : table}
      ${code && html`<pre>${code}</pre>`}
      ${diff && html`<${Diff} patch=${diff} />`}
    </section>`;
}

export const Sections = ({ sections }) =>
  sections.map((one) => html`<${Section} key=${one.title} ...${one} />`);
