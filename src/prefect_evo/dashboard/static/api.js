// Talking to the server. Every request is about the study that the address names, and never about another.

import { computed, signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { address, go } from "report/address.js";

const token = new URLSearchParams(location.search).get("token");
const NO_SERVER =
  "The dashboard's server does not answer, so this page may be out of date. A run goes on without it.\n" +
  "Fix: start pevo dashboard or pevo up again. The page connects again by itself.";

/** Every study that the server has, and each repository that it cannot read. Null until it has answered. */
export const studies = signal(null);
/** Why the server cannot be used, while it cannot. */
export const outage = signal(null);
/** What the latest action came to. */
export const notice = signal(null);
/** The study in the address, as a query. */
export const studyKey = computed(() => {
  const { repo, study } = address.value;
  return repo && study ? String(new URLSearchParams({ repo, study })) : null;
});

const polled = signal({});
const actions = signal(0);

/** The live state of the study in the address as `data`, or why there is none as `error`. */
export const live = computed(() => (polled.value.key === studyKey.value ? polled.value : {}));

class Outage extends Error {}

export async function request(route, query = {}, body = undefined) {
  const response = await fetch(`/api/${route}?${studyKey.peek() ?? ""}&${new URLSearchParams(query)}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Outage(NO_SERVER);
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Outage(await response.text());
  const isJson = response.headers.get("content-type")?.includes("json");
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

const get = async (route, query) => (await request(route, query)).json();

/** An address that leaves out the repository or the study gets the first that agrees with the rest of it. */
function completeAddress() {
  const { repo, study } = address.peek();
  const agrees = (one) => (!repo || one.repo === repo) && (!study || one.study === study);
  const first = !studyKey.peek() && studies.peek().find(agrees);
  if (first) go({ repo: first.repo, study: first.study }, { replace: true });
}

async function update() {
  let key = studyKey.peek();
  try {
    studies.value = await get("studies");
    outage.value = null;
    completeAddress();
    key = studyKey.peek();
    if (key) polled.value = { key, data: await get("state") };
  } catch (error) {
    if (error instanceof Outage) outage.value = error.message;
    else polled.value = { key, error: error.message };
  }
}

let updating = Promise.resolve();

/** Ask for the live state again. Answers arrive in the order in which they were asked for. */
export const refresh = () => (updating = updating.then(update));

/** A route's answer as `data` or `error`. It is fetched again whenever the study changes. */
export function useFetched(route, query = {}) {
  const key = JSON.stringify([studyKey.value, route, query]);
  const wanted = JSON.stringify([key, live.value.data?.revision, actions.value, Boolean(outage.value)]);
  const [answer, setAnswer] = useState({});
  const [isLoading, setLoading] = useState(false);
  useEffect(() => {
    if (isLoading || answer.wanted === wanted) return; // One at a time, so that a slow answer is still shown.
    setLoading(true);
    get(route, query)
      .then((data) => setAnswer({ key, wanted, data }))
      .catch((error) => {
        const isOutage = error instanceof Outage;
        setAnswer(isOutage ? { ...answer, wanted } : { key, wanted, error: error.message });
      })
      .finally(() => setLoading(false));
  }, [wanted, isLoading]);
  return answer.key === key ? answer : {};
}

/** A way to make changes, one at a time. `act` returns whether it worked, and `error` says why not. */
export function useAction() {
  const [state] = useState(() => ({ isBusy: signal(false), error: signal(null) }));
  async function act(route, body, done) {
    if (state.isBusy.peek()) return false;
    state.isBusy.value = true;
    state.error.value = null;
    try {
      const said = await (await request(route, {}, body)).json();
      await refresh();
      actions.value += 1;
      if (said ?? done) notice.value = { text: said ?? done };
    } catch (error) {
      state.error.value = error.message;
    }
    state.isBusy.value = false;
    return !state.error.peek();
  }
  return { act, isBusy: state.isBusy.value, error: state.error.value };
}
