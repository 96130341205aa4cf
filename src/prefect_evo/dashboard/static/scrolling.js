// A view or a drawer opens where its reader left it. The browser gives up before their data arrives.

import { computed, effect } from "@preact/signals";
import { address } from "report/address.js";

/** Keep one position of `box` for each value that these keys of the address have. `content` is what grows. */
export function keepScrollPosition(box, content, keys) {
  const place = computed(() => JSON.stringify(["scroll", ...keys.map((key) => address.value[key])]));
  let shown = place.peek();
  const remember = () => sessionStorage.setItem(shown, box.scrollTop);
  const remembered = () => Number(sessionStorage.getItem(shown));

  // It scrolls each time that the content grows, until it is there or the reader does something.
  const restoring = new ResizeObserver(() => {
    box.scrollTo(0, remembered());
    if (box.scrollTop >= remembered() - 1) restoring.disconnect();
  });
  const toTop = () => {
    restoring.disconnect();
    box.scrollTo(0, 0);
  };
  const restore = () => {
    toTop();
    if (remembered()) restoring.observe(content);
  };

  restore();
  const stopFollowing = effect(() => {
    if (place.value === shown) return;
    remember();
    shown = place.value;
    restore();
  });
  const listening = new AbortController();
  const options = { signal: listening.signal };
  addEventListener("pagehide", remember, options);
  for (const type of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(type, () => restoring.disconnect(), { ...options, capture: true });
  }
  const stop = () => {
    stopFollowing();
    listening.abort();
    restoring.disconnect();
  };
  return { toTop, stop };
}

history.scrollRestoration = "manual";
const VIEW = ["repo", "study", "view"];
export const pageScroll = keepScrollPosition(document.scrollingElement, document.body, VIEW);
