// A diff, drawn by diff2html, which escapes the text that it is given.

import { useMemo } from "preact/hooks";
import { html } from "report/html.js";

const OPTIONS = {
  drawFileList: false,
  matching: "lines",
  diffMaxChanges: 4000,
};
const ESCAPED = { t: "\t", n: "\n" };

/** Git escapes quotes, backslashes and tabs in a file's name. */
const unescaped = (name) => name?.replace(/\\(.)/g, (_, letter) => ESCAPED[letter] ?? letter);

function markupOf(patch, whole) {
  const diffTooBigMessage = () => `This file's change is too long to draw here. ${whole} shows it.`;
  const files = Diff2Html.parse(patch, { ...OPTIONS, diffTooBigMessage });
  const named = (file) => ({ ...file, oldName: unescaped(file.oldName), newName: unescaped(file.newName) });
  return Diff2Html.html(files.map(named), OPTIONS);
}

/** `whole` is the command that prints all of it. */
export function Diff({ patch, whole }) {
  const markup = useMemo(() => markupOf(patch, whole), [patch, whole]);
  return html`<div class="diff" tabindex="0" dangerouslySetInnerHTML=${{ __html: markup }}></div>`;
}
