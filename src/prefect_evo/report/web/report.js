// The HTML report: the dashboard's first view, from data in the file itself.

import { render } from "preact";
import { html } from "report/html.js";
import { Decision, Sections } from "report/sections.js";

const { title, decision, sections } = JSON.parse(document.getElementById("report").textContent);

render(
  html`
    <main>
      <h1>${title}</h1>
      <${Decision} ...${decision} action=${decision.win && html`<code>pevo ship ${decision.win}</code>`} />
      <${Sections} sections=${sections} />
    </main>`,
  document.getElementById("page"),
);
