// What the page shows is kept in its address, after the #. So a view survives a reload, and Back undoes it.

import { signal } from "@preact/signals";

const read = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const address = signal(read());

export const hashOf = (keys) => `#${new URLSearchParams(Object.entries(keys).filter(([, value]) => value))}`;

/** Change some keys of the address. An empty value removes its key. With `replace`, Back skips the change. */
export function go(changes, { replace = false } = {}) {
  const hash = hashOf({ ...address.peek(), ...changes });
  if (hash === location.hash) return;
  history[replace ? "replaceState" : "pushState"](null, "", hash);
  address.value = read();
}

addEventListener("popstate", () => (address.value = read()));
