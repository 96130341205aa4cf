// A view opens where its reader left it. The browser gives up before the view's data arrives.

import { computed, effect } from "@preact/signals";
import { address } from "report/address.js";

const view = computed(() => {
  const { repo, study, view: name } = address.value;
  return JSON.stringify(["scroll", repo, study, name]);
});
let shown = view.peek();

const remember = () => sessionStorage.setItem(shown, scrollY);
const remembered = () => Number(sessionStorage.getItem(shown));

/** It scrolls each time that the page grows, until it is there or the reader does something. */
const restoring = new ResizeObserver(() => {
  scrollTo(0, remembered());
  if (scrollY >= remembered() - 1) restoring.disconnect();
});

export function scrollToTop() {
  restoring.disconnect();
  scrollTo(0, 0);
}

const restore = () => (remembered() ? restoring.observe(document.body) : scrollToTop());

export function keepScrollPositions() {
  history.scrollRestoration = "manual";
  restore();
  effect(() => {
    if (view.value === shown) return;
    remember();
    shown = view.value;
    restore();
  });
  addEventListener("pagehide", remember);
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, () => restoring.disconnect());
}
