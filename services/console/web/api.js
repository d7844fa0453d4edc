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

/** What is null or empty is left out. @param {Query} query */
export function search(query) {
  const given = Object.entries(query).filter(
    ([, value]) => value !== null && value !== undefined && value !== "",
  );
  return new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
}

/**
 * The reply, if it is a success.
 * @param {string} method
 * @param {string} path After `/v1/`.
 * @param {Query} query
 * @param {object} [body]
 */
async function ask(method, path, query, body) {
  const url = new URL(`../v1/${path}`, location.href);
  url.search = search(query);
  const headers = new Headers(body && { "content-type": "application/json" });
  if (hasKey()) headers.set("authorization", `Bearer ${sessionStorage.getItem(KEY)}`);
  const reply = await fetch(url, { method, headers, body: JSON.stringify(body), cache: "no-store" }).catch(
    () => {
      throw new Refusal(0, "Carryover does not answer; check that it is running");
    },
  );
  if (reply.ok) return reply;
  /** @type {string} */
  const message = (await reply.json().catch(() => null))?.error?.message ?? foreign(reply);
  // The API calls a session a branch. Only refusals of other kinds can quote a user's words.
  const isPlain = reply.status === 400 || reply.status === 404;
  throw new Refusal(
    reply.status,
    isPlain ? message.replaceAll("branches", "sessions").replaceAll("branch", "session") : message,
  );
}

/** @param {Response} reply */
function foreign(reply) {
  return `the answer was ${reply.status}, and not Carryover's`;
}

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {Query} query
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function call(method, path, query = {}, body = undefined) {
  const reply = await ask(method, path, query, body);
  return reply.json().catch(() => {
    throw new Refusal(reply.status, foreign(reply));
  });
}

/** @template T @param {string} path @param {Query} query @returns {Promise<T>} */
export function get(path, query = {}) {
  return call("GET", path, query);
}

/** @param {string} path @param {Query} query */
export async function getFile(path, query) {
  return (await ask("GET", path, query)).blob().catch(() => {
    throw new Refusal(0, "the file broke off, so it was not saved");
  });
}
