// The keyboard: / searches, j and k step through the list, and b opens the best.

import { address, go } from "report/address.js";
import { live, request } from "./api.js";
import { CLOSED } from "./drawer.js";
import { cursor, listed, wantsSearch } from "./list.js";

export const openExperiment = (id) => go({ open: id, compare: null });

let stepping = Promise.resolve();
let known = {};

/** The epoch that the list shows. The keys work in every view, so it may have to be fetched. */
async function shownEpoch() {
  const { epoch: number } = address.peek();
  const { key, data } = live.peek();
  const wanted = JSON.stringify([key, number, data.revision]);
  if (known.wanted !== wanted)
    known = { wanted, epoch: await (await request("epoch", number ? { number } : {})).json() };
  return known.epoch;
}

async function step(by) {
  const ids = listed(await shownEpoch());
  const at = ids.indexOf(cursor.peek());
  const next = ids[at < 0 ? 0 : at + by];
  if (next) openExperiment(next);
}

function search() {
  go({ ...CLOSED, view: "experiments" });
  wantsSearch.value = true;
}

const inTurn = (by) => () =>
  (stepping = stepping.then(
    () => step(by),
    () => step(by),
  ));
const KEYS = { "/": search, j: inTurn(1), k: inTurn(-1), b: () => openExperiment(live.peek().data.best) };

export function onKey(event) {
  const isTyping = event.target.closest("input:not([type=checkbox]), textarea, select");
  if (
    !KEYS[event.key] ||
    isTyping ||
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    !live.peek().data?.epoch
  )
    return;
  event.preventDefault();
  KEYS[event.key]();
}
