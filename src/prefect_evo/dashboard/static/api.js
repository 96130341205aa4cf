// Talking to the server about the chosen study.

import { toast } from "./dom.js";

const token = new URLSearchParams(location.search).get("token");

export const chosen = { repo: "", study: "" };

export async function request(route, query = {}, body = undefined) {
  const response = await fetch(`/api/${route}?${new URLSearchParams({ ...chosen, ...query })}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("The dashboard's server does not answer. What you see may be out of date.");
  });
  if (response.ok) return response;
  const isJson = response.headers.get("content-type")?.includes("json");
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

export const get = async (route, query) => (await request(route, query)).json();

/** Make a change, say how it went, and return whether it worked. */
export async function act(route, body, done) {
  try {
    await request(route, {}, body);
  } catch (error) {
    toast(error.message);
    return false;
  }
  toast(done);
  document.dispatchEvent(new Event("changed"));
  return true;
}
