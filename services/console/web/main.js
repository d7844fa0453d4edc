// Chooses the page from the address, and shows what keeps it from loading.

/** @import { Api } from "./types" */
/** @import { Drafts } from "./redraw.js" */
import { Refusal, get, hasKey, keepKey } from "./api.js";
import { branchPage } from "./branch.js";
import { branchesPage } from "./branches.js";
import { complain } from "./dialog.js";
import { button, empty, form, h, messageOf } from "./dom.js";
import { queuesPage } from "./queues.js";
import { composed, redraw } from "./redraw.js";
import { reviewsPage } from "./reviews.js";
import { spendPage } from "./spend.js";

/**
 * @typedef {object} View
 * @property {Api["Me"]} me
 * @property {boolean} mayEdit
 * @property {string} id What follows the page's name in the address.
 * @property {URLSearchParams} query
 * @property {(focus: string) => Promise<void>} reload The element with that id gets the focus, if what had it goes.
 * @property {AbortSignal} left
 */

/** @type {Map<string, (view: View) => Promise<Node[]>>} */
const PAGES = new Map([
  ["branches", (view) => (view.id ? branchPage(view) : branchesPage(view))],
  ["spend", spendPage],
  ["reviews", reviewsPage],
  ["queues", queuesPage],
]);
const TITLES = new Map([
  [403, "This key may not see this"],
  [404, "Not found"],
]);
const THEME = "carryover-theme";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const signOut = /** @type {HTMLElement} */ (document.getElementById("sign-out"));
const theme = /** @type {HTMLSelectElement} */ (document.getElementById("theme"));
/** The page that is on the screen. Its drafts outlast an error or a sign-in at the same address. */
let shown = { path: "", hash: "", polls: new AbortController(), drafts: /** @type {Drafts} */ (new Map()) };
/** Counts the drawings that were begun, so that only the last is shown. */
let drawings = 0;

/** @param {Api["Me"]} me */
function home(me) {
  return me.has_branches && me.roles.some((role) => ["admin", "viewer", "editor"].includes(role))
    ? "branches"
    : "spend";
}

function pathNow() {
  return location.hash.split("?")[0] ?? "";
}

/** @param {AbortSignal} left @returns {Promise<{ name?: string, nodes: Node[], error?: unknown }>} */
async function load(left) {
  const [path, search] = [pathNow(), location.hash.split("?").slice(1).join("?")];
  const [, asked, id = ""] = path.split("/");
  let name = asked;
  /** @param {string} focus */
  const reload = async (focus) => (path === pathNow() ? show(focus) : undefined);
  try {
    /** @type {Api["Me"]} */
    const me = await get("me");
    name ||= home(me);
    const page = PAGES.get(name);
    if (!page) throw new Refusal(404, "the console has no such page");
    const mayEdit = me.roles.some((role) => role === "admin" || role === "editor");
    return { name, nodes: await page({ me, mayEdit, id, query: new URLSearchParams(search), reload, left }) };
  } catch (error) {
    return {
      name,
      error,
      nodes: [error instanceof Refusal && error.status === 401 ? signIn() : failure(error)],
    };
  }
}

/** @param {string} [focus] Without it, as when the console opens, the focus stays with the browser. */
async function show(focus) {
  const [drawing, polls, hash] = [++drawings, new AbortController(), location.hash];
  // `#/` stands for whichever page is the key's first, so a search begun there stays on the same page.
  const path = /^#?\/?$/.test(pathNow()) ? "#/branches" : pathNow();
  main.setAttribute("aria-busy", "true");
  const { name, nodes, error } = await load(polls.signal);
  await composed();
  if (drawing !== drawings) return polls.abort();
  main.removeAttribute("aria-busy");
  const isOutage = error instanceof Refusal && (error.status === 0 || error.status >= 500);
  if (isOutage && hash === shown.hash && main.querySelector("h1")) {
    polls.abort();
    return complain(error);
  }
  const isSamePage = path === shown.path;
  const isLinked = hash !== shown.hash && document.activeElement instanceof HTMLAnchorElement;
  shown.polls.abort();
  shown = { path, hash, polls, drafts: isSamePage ? shown.drafts : new Map() };
  if (!isSamePage) main.replaceChildren();
  const hasFocus = redraw(main, nodes, shown.drafts) && document.activeElement !== document.body;
  signOut.hidden = !hasKey();
  document.title = [main.querySelector("h1")?.textContent, "Carryover"].filter(Boolean).join(" · ");
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${name}` ? "page" : null;
  }
  if (!isSamePage || isLinked) scrollTo(0, 0);
  if (document.getElementById("key")) moveFocus("key");
  else if (focus !== undefined && (!isSamePage || isLinked || !hasFocus)) moveFocus(focus);
}

/** It scrolls only for someone who is using the keyboard. @param {string} id */
function moveFocus(id) {
  const target = document.getElementById(id) ?? main;
  target.focus({ preventScroll: true });
  if (target !== main && target.matches(":focus-visible")) target.scrollIntoView({ block: "nearest" });
}

/** @param {unknown} error */
function failure(error) {
  const title = error instanceof Refusal ? TITLES.get(error.status) : undefined;
  const box = empty(title ?? "This could not be loaded", messageOf(error));
  box.role = "alert";
  box.append(title ? h("a", { href: "#/" }, "Go to the start") : button("Try again", () => show("")));
  return box;
}

function signIn() {
  const wasRefused = hasKey();
  keepKey(null);
  const key = h("input", {
    id: "key",
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "[ -~]+",
  });
  const submit = () => {
    keepKey(key.value.trim());
    return show("");
  };
  return form(
    submit,
    { class: "card sign-in" },
    h("h1", {}, "Sign in"),
    h(
      "label",
      { for: "key" },
      "A key of ",
      h("code", {}, "admin.keys"),
      ". This tab keeps it until it is closed.",
    ),
    key,
    wasRefused && h("p", { class: "bad", role: "alert" }, "That key is not known."),
    h("button", { class: "primary" }, "Sign in"),
  );
}

theme.value = document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "system";
theme.addEventListener("change", () => {
  document.documentElement.dataset.theme = theme.value;
  localStorage.setItem(THEME, theme.value);
});
signOut.addEventListener("click", () => {
  keepKey(null);
  // Whoever signs in next must not find this user's drafts.
  shown.path = "";
  main.replaceChildren();
  void show("");
});
document.getElementById("skip")?.addEventListener("click", () => main.focus());
addEventListener("hashchange", () => {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  void show("");
});
void show();
