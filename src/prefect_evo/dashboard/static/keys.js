// The keyboard: / searches, j and k step through the list, and b opens the best.

import { address, go } from "report/address.js";
import { live, request } from "./api.js";
import { CLOSED } from "./drawer.js";
import { cursor, listed, wantsSearch } from "./list.js";

export const openExperiment = (id) => go({ open: id, compare: null });

let stepping = Promise.resolve();
let known = {};

/** The epoch that the view shows. The keys work in every view, so it may have to be fetched. */
async function shownEpoch() {
  const { view, epoch } = address.peek();
  const number = view === "experiments" && epoch;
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

const openBest = async () => openExperiment((await shownEpoch()).path.at(-1));
const inTurn = (act) => () => (stepping = stepping.then(act, act));
const KEYS = { "/": search, j: inTurn(() => step(1)), k: inTurn(() => step(-1)), b: inTurn(openBest) };

/** The keys also work in a menu, which keeps the focus after a choice and would take them for another. */
export function onKey(event) {
  const isTyping = event.target.closest("input:not([type=checkbox]), textarea");
  const isChord = event.ctrlKey || event.metaKey || event.altKey;
  if (!KEYS[event.key] || isTyping || isChord || !live.peek().data?.epoch) return;
  event.preventDefault();
  KEYS[event.key]();
}
