// Templates, and the smallest components. A string in a template only ever becomes text, never markup.

import htm from "htm";
import { createContext, h } from "preact";
import { useContext } from "preact/hooks";

export const html = htm.bind(h);

/** A function that opens an experiment by its id, where the page can do that. */
export const Opener = createContext(null);

/** The components `Ship`, `Accept` and `Merge`, where the page can act. */
export const Buttons = createContext({});

/** One of the `Buttons` or, where there are none, the command that does the same. */
export function Choice({ button, command, ...props }) {
  const Button = useContext(Buttons)[button];
  return Button ? html`<${Button} command=${command} ...${props} />` : html`<code>${command}</code>`;
}

export function Experiment({ id }) {
  const open = useContext(Opener);
  if (!open) return html`<span class="id">${id}</span>`;
  return html`<button type="button" class="link id" onClick=${() => open(id)}>${id}</button>`;
}

export const Pill = ({ tone, children }) => html`<span class="pill ${tone}">${children ?? tone}</span>`;

export const listItem = (content) => html`<li>${content}</li>`;

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
