// Chooses the page from the address, and shows what keeps it from loading.

/** @import { Api } from "./types" */
import { Refusal, get, hasKey, keepKey } from "./api.js";
import { branchPage } from "./branch.js";
import { branchesPage } from "./branches.js";
import { button, empty, form, h, messageOf } from "./dom.js";
import { queuesPage } from "./queues.js";
import { reviewsPage } from "./reviews.js";
import { spendPage } from "./spend.js";

/**
 * @typedef {object} View
 * @property {Api["Me"]} me
 * @property {string} id What follows the page's name in the address.
 * @property {URLSearchParams} query
 * @property {(focus?: string) => Promise<void>} reload Then focuses the element with that id.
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
let showing = new AbortController();

/** @param {Api["Me"]} me */
function home(me) {
  return me.has_branches && me.roles.some((role) => ["admin", "viewer", "editor"].includes(role))
    ? "branches"
    : "spend";
}

/** @param {string} [focus] */
async function show(focus) {
  showing.abort();
  showing = new AbortController();
  const left = showing.signal;
  const [path = "", search] = location.hash.split("?");
  const [, asked, id = ""] = path.split("/");
  let name = asked;
  let nodes;
  main.setAttribute("aria-busy", "true");
  try {
    /** @type {Api["Me"]} */
    const me = await get("me");
    name ||= home(me);
    const page = PAGES.get(name);
    if (!page) throw new Refusal(404, "the console has no such page");
    nodes = await page({ me, id, query: new URLSearchParams(search), reload: show, left });
  } catch (error) {
    nodes = [error instanceof Refusal && error.status === 401 ? signIn() : failure(error)];
  }
  if (left.aborted) return;
  main.replaceChildren(...nodes);
  main.removeAttribute("aria-busy");
  signOut.hidden = !hasKey();
  document.title = [main.querySelector("h1")?.textContent, "Carryover"].filter(Boolean).join(" · ");
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${name}` ? "page" : null;
  }
  const target =
    document.getElementById("key") ?? (focus === undefined ? null : (document.getElementById(focus) ?? main));
  target?.focus({ preventScroll: target === main });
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
  void show("");
});
document.getElementById("skip")?.addEventListener("click", () => main.focus());
addEventListener("hashchange", ({ oldURL, newURL }) => {
  document.querySelector("dialog")?.close();
  // A filter keeps the focus, and a new page starts at its top.
  const isSamePage = oldURL.split("?")[0] === newURL.split("?")[0];
  void show(isSamePage ? document.activeElement?.id : "").then(() => isSamePage || scrollTo(0, 0));
});
void show();
