// The HTML report: the dashboard's first view, from data in the file itself.

import { render } from "preact";
import { html } from "report/html.js";
import { Report } from "report/sections.js";

const report = JSON.parse(document.getElementById("report").textContent);

render(html`<main><h1>${report.title}</h1><${Report} ...${report} /></main>`, document.getElementById("page"));
