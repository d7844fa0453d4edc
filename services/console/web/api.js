// Calls the admin API. The key lasts as long as the tab.

const KEY = "carryover-key";

export class Refusal extends Error {
  /** @param {number} status 0 if nothing answered. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function hasKey() {
  return sessionStorage.getItem(KEY) !== null;
}

/** @param {string | null} key */
export function keepKey(key) {
  if (key === null) sessionStorage.removeItem(KEY);
  else sessionStorage.setItem(KEY, key);
}

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

/**
 * @template T
 * @param {string} method
 * @param {string} path After `/v1/`.
 * @param {Query} query What is null or empty is left out.
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function call(method, path, query = {}, body = undefined) {
  const url = new URL(`../v1/${path}`, location.href);
  for (const [name, value] of Object.entries(query)) {
    if (value !== null && value !== undefined && value !== "") url.searchParams.set(name, String(value));
  }
  const headers = new Headers(body && { "content-type": "application/json" });
  if (hasKey()) headers.set("authorization", `Bearer ${sessionStorage.getItem(KEY)}`);
  const reply = await fetch(url, { method, headers, body: JSON.stringify(body), cache: "no-store" }).catch(
    () => {
      throw new Refusal(0, "Carryover does not answer; check that it is running");
    },
  );
  const answer = await reply.json().catch(() => null);
  if (reply.ok && answer) return answer;
  /** @type {string} */
  const message = answer?.error?.message ?? `the answer was ${reply.status}, and not Carryover's`;
  // The API calls a session a branch. Only refusals of other kinds can quote a user's words.
  const isPlain = reply.status === 400 || reply.status === 404;
  throw new Refusal(
    reply.status,
    isPlain ? message.replaceAll("branches", "sessions").replaceAll("branch", "session") : message,
  );
}

/** @template T @param {string} path @param {Query} query @returns {Promise<T>} */
export function get(path, query = {}) {
  return call("GET", path, query);
}
