// Chooses the page from the address, and shows what keeps it from loading.

/** @import { Api } from "./types" */
/** @import { Drafts } from "./redraw.js" */
import { Refusal, get, hasKey, keepKey } from "./api.js";
import { branchPage } from "./branch.js";
import { branchesPage } from "./branches.js";
import { budgetsPage } from "./budgets.js";
import { closePage } from "./close.js";
import { complain } from "./dialog.js";
import { button, empty, form, h, messageOf } from "./dom.js";
import { forgetActor } from "./fields.js";
import { legsPage } from "./legs.js";
import { pricesPage } from "./prices.js";
import { queuesPage } from "./queues.js";
import { forgetUploads } from "./reconcile.js";
import { composed, redraw } from "./redraw.js";
import { reviewsPage } from "./reviews.js";
import { spendPage } from "./spend.js";
import { statementsPage } from "./statements.js";

/**
 * @typedef {object} View
 * @property {Api["Me"]} me
 * @property {boolean} mayEdit
 * @property {boolean} mayCorrect Whether it may change the books.
 * @property {string} id What follows the page's name in the address.
 * @property {URLSearchParams} query
 * @property {(focus: string) => Promise<void>} reload The element with that id gets the focus, if what had it goes.
 * @property {AbortSignal} left
 */

/** @param {Api["Me"]} me @param {Api["Me"]["roles"]} roles */
function has(me, ...roles) {
  return me.roles.some((role) => role === "admin" || roles.includes(role));
}

/** @typedef {(me: Api["Me"]) => boolean} Right */
/** @type {Record<"sessions" | "money" | "books" | "queues", Right>} */
const MAY = {
  sessions: (me) => me.has_branches && has(me, "viewer", "editor"),
  money: (me) => me.has_ledger && has(me, "finance", "tenant"),
  books: (me) => me.has_ledger && has(me, "finance"),
  queues: (me) => !me.tenant && has(me, "finance", "viewer", "editor"),
};

/**
 * Each page by its name in the address. One with no link is reached from another page.
 * @type {Record<string, { link?: string, may: Right, draw: (view: View) => Promise<Node[]> }>}
 */
const PAGES = {
  branches: {
    link: "Sessions",
    may: MAY.sessions,
    draw: (view) => (view.id ? branchPage(view) : branchesPage(view)),
  },
  spend: { link: "Spend", may: MAY.money, draw: spendPage },
  legs: { may: MAY.money, draw: legsPage },
  budgets: { link: "Budgets", may: MAY.money, draw: budgetsPage },
  reviews: { link: "Reviews", may: MAY.money, draw: reviewsPage },
  prices: { link: "Prices", may: MAY.books, draw: pricesPage },
  statements: { link: "Statements", may: MAY.money, draw: statementsPage },
  close: { link: "Month end", may: MAY.books, draw: closePage },
  queues: { link: "Queues", may: MAY.queues, draw: queuesPage },
};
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

/** The pages that a key may use, and so has links to. @param {Api["Me"] | undefined} me */
function linked(me) {
  return Object.entries(PAGES).filter(([, { link, may }]) => me && link && may(me));
}

/** @param {Api["Me"] | undefined} me @param {string | undefined} current */
function showLinks(me, current) {
  const links = linked(me).map(([name, { link }]) =>
    h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, link),
  );
  redraw(/** @type {HTMLElement} */ (document.querySelector("nav")), links);
}

function pathNow() {
  return location.hash.split("?")[0] ?? "";
}

/** @param {AbortSignal} left @returns {Promise<{ me?: Api["Me"], name?: string, nodes: Node[], error?: unknown }>} */
async function load(left) {
  const [path, search] = [pathNow(), location.hash.split("?").slice(1).join("?")];
  const [, asked, id = ""] = path.split("/");
  let name = asked;
  /** @type {Api["Me"] | undefined} */
  let me;
  /** @param {string} focus */
  const reload = async (focus) => (path === pathNow() ? show(focus) : undefined);
  try {
    me = /** @type {Api["Me"]} */ (await get("me"));
    name ||= linked(me)[0]?.[0];
    if (!name) throw new Refusal(403, "the console has no page for this key's role");
    const page = Object.hasOwn(PAGES, name) && PAGES[name];
    if (!page) throw new Refusal(404, "the console has no such page");
    if (!me.has_ledger && [MAY.money, MAY.books].includes(page.may))
      throw new Refusal(404, "this gateway has no ledger.url; without the model tier, nothing is spent");
    if (page.may === MAY.books && !page.may(me)) throw new Refusal(403, "this page needs a finance key");
    const [mayEdit, mayCorrect, query] = [has(me, "editor"), has(me, "finance"), new URLSearchParams(search)];
    return { me, name, nodes: await page.draw({ me, mayEdit, mayCorrect, id, query, reload, left }) };
  } catch (error) {
    return {
      me,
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
  const { me, name, nodes, error } = await load(polls.signal);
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
  // An outage says nothing of what the key may use.
  if (me || !isOutage) showLinks(me, name);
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
  forgetUploads();
  forgetActor();
  main.replaceChildren();
  void show("");
});
document.getElementById("skip")?.addEventListener("click", () => main.focus());
addEventListener("hashchange", () => {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  void show("");
});
void show();
