// A diff, drawn by diff2html, which escapes the text that it is given.

import { useMemo } from "preact/hooks";
import { html } from "report/html.js";

const OPTIONS = {
  drawFileList: false,
  matching: "lines",
  diffMaxChanges: 4000,
  diffTooBigMessage: () => "This file's change is too long to draw here. pevo diff shows it.",
};
const ESCAPED = { t: "\t", n: "\n" };

/** Git escapes quotes, backslashes and tabs in a file's name. */
const unescaped = (name) => name?.replace(/\\(.)/g, (_, letter) => ESCAPED[letter] ?? letter);

function markupOf(patch) {
  const files = Diff2Html.parse(patch, OPTIONS);
  const named = (file) => ({ ...file, oldName: unescaped(file.oldName), newName: unescaped(file.newName) });
  return Diff2Html.html(files.map(named), OPTIONS);
}

export function Diff({ patch }) {
  const markup = useMemo(() => markupOf(patch), [patch]);
  return html`<div class="diff" tabindex="0" dangerouslySetInnerHTML=${{ __html: markup }}></div>`;
}
