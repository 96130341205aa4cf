// Buttons and forms that change a study.

import { useEffect, useState } from "preact/hooks";
import { html } from "report/html.js";
import { notice, studyKey, useAction } from "./api.js";

export const Alert = ({ tone = "bad", children }) =>
  children && html`<p class="alert ${tone}" role="alert">${children}</p>`;

/** What a number field holds. An empty one stays empty, and the server says so. */
export const asNumber = (typed) => (typed === "" ? typed : Number(typed));

/** Show an error where there is no room for it beside its cause. */
export function useErrorNotice(error) {
  useEffect(() => {
    if (error) notice.value = { text: error, isError: true };
  }, [error]);
}

/** A button that posts `body` to `route`, and then says `done`. A double click counts as one. */
export function Action({ route, body = {}, done, after, children, ...props }) {
  const { act, isBusy, error } = useAction();
  useErrorNotice(error);
  const click = async (event) => event.detail < 2 && (await act(route, body, done)) && after?.();
  const isDisabled = isBusy || props.disabled;
  return html`<button type="button" ...${props} disabled=${isDisabled} onClick=${click}>${children}</button>`;
}

/** Text that is being typed. It is kept for its study until it is sent, also across a reload. */
function useDraft(name) {
  const key = `${studyKey.value} ${name}`;
  const [, redraw] = useState();
  const setText = (text) => {
    sessionStorage.setItem(key, text);
    redraw({});
  };
  return [sessionStorage.getItem(key) ?? "", setText];
}

/** A text box with buttons. Each of `buttons` has a `label`, a `route`, a `body` for the text, and `done`. */
export function Composer({ draft, label, placeholder, buttons, isOptional = false, maxLength }) {
  const [text, setText] = useDraft(draft);
  const { act, isBusy, error } = useAction();
  const send = (button) => async () =>
    (await act(button.route, button.body(text), button.done)) && setText("");
  const isDisabled = isBusy || !(isOptional || text.trim());
  const button = (one) => html`<button disabled=${isDisabled} onClick=${send(one)}>${one.label}</button>`;
  return html`
    <div class="composer">
      <textarea rows="3" aria-label=${label} placeholder=${placeholder} maxlength=${maxLength} value=${text}
        readonly=${isBusy} onInput=${(event) => setText(event.target.value)} />
      <${Alert}>${error}<//>
      <div class="row end">${buttons.map(button)}</div>
    </div>`;
}

export const Note = ({ text, task, created_at, by_agent }) => html`
  <li>
    <p class="written">${text}</p>
    <div class="row spaced hint">
      ${by_agent ? "A note by its agent" : "Note"}${task && ` on task ${task}`}
      <${Action} class="link" route="remove-note" body=${{ text, created_at }} done="The note is removed.">
        Remove
      <//>
    </div>
  </li>`;
