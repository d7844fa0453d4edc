// The list of sessions: all of them, one project's, or those that a search finds.

/** @import { Api } from "./types" */
/** @import { View } from "./main.js" */
import { get } from "./api.js";
import { stateBadge } from "./chat.js";
import { card, empty, form, h, heading, messageOf, muted, said, tile, tiles } from "./dom.js";
import { ago, extractionTiles, number, short } from "./format.js";
import { handoffBanner, waitingIn } from "./handoff.js";
import {
  address,
  agentOf,
  chosenName,
  isLocal,
  projectLink,
  projectName,
  sessionLink,
  tallyText,
} from "./names.js";
import { redraw } from "./redraw.js";
import { bestLines, foundLines, isSearchable, quotations, search, searchField } from "./search.js";
import { paged } from "./table.js";

/** @typedef {Record<"tenant" | "principal" | "project" | "words", string>} Filter */

/** Fewer than a plain page, since each one's lines are fetched too. */
const FOUND_AT_ONCE = 20;
const LINES_SHOWN = 3;
/** How many empty pages of a search are followed before the user is asked. */
const MAX_EMPTY_PAGES = 5;

/** @param {View} view */
export async function branchesPage(view) {
  /** @param {string} name */
  const given = (name) => view.query.get(name)?.trim() ?? "";
  const whose = { tenant: given("tenant"), principal: given("principal") };
  const filter = { ...whose, project: given("project"), words: given("words") };
  const { project, words } = filter;
  const isOwned = Boolean(whose.tenant || whose.principal);
  if (words && !isSearchable(words))
    return [top(view, filter, isOwned), empty("Nothing to search for", "Give some letters or digits.")];
  const [first, waiting, typed] = await Promise.all([
    list(filter),
    project ? waitingIn({ project, ...whose }) : null,
    words ? quotations(filter) : null,
  ]);
  const hasOwners = isOwned || !first.data.every(isLocal);
  const titles = [
    "Session",
    "Project",
    ...(hasOwners ? ["Whose"] : []),
    "#Compactions",
    "#Facts",
    "Last used",
  ];
  const hasAny = first.data.length > 0 || first.next_cursor !== null;
  /** @param {Api["BranchSummary"]} branch */
  const cells = (branch) => row(branch, hasOwners, words);
  return [
    top(view, filter, hasOwners),
    ...handoffBanner(waiting, view),
    hasAny ? paged(titles, cells, first, (cursor) => list(filter, cursor)) : nothing(filter),
    ...(typed ? [card("Typed sentences that match", ...typed)] : []),
    ...(hasAny && !words && !project ? [lifetime(whose)] : []),
  ];
}

/** @param {Filter} filter @param {string | null} cursor */
async function list(filter, cursor = null) {
  const limit = filter.words ? FOUND_AT_ONCE : null;
  for (let pages = 1; ; pages++) {
    /** @type {Api["PageOfBranchSummary"]} */
    const page = await get("branches", { ...filter, limit, cursor });
    cursor = page.next_cursor;
    if (page.data.length > 0 || !cursor || pages === MAX_EMPTY_PAGES) return page;
  }
}

/** @param {View} view @param {Filter} filter @param {boolean} hasOwners */
function top({ me, reload }, filter, hasOwners) {
  const { project } = filter;
  const everywhere = h("a", { href: address("branches", { words: filter.words }) }, "All projects");
  const title = project
    ? heading(said(projectName(project)), h("span", {}, "Sessions in ", said(project), " · ", everywhere))
    : heading("Sessions", "The last used first.");
  const words = searchField(project ? "Search this project" : "Search sessions and facts", filter.words);
  /** @type {("tenant" | "principal")[]} */
  const names =
    !hasOwners || me.principal || project ? [] : me.tenant ? ["principal"] : ["tenant", "principal"];
  const owners = names.map((name) =>
    h("input", { id: name, "aria-label": name, placeholder: name, value: filter[name] }),
  );
  const submit = () => {
    const [tenant, principal] = owners;
    // A principal is a name inside a tenant.
    tenant?.toggleAttribute("required", Boolean(principal?.value));
    if (tenant && !tenant.reportValidity()) return;
    const typed = Object.fromEntries([words, ...owners].map((input) => [input.id, input.value.trim()]));
    search(address("branches", { ...filter, ...typed }), [words, ...owners], reload);
  };
  const attributes = { class: "controls search", role: "search", novalidate: true };
  title.append(form(submit, attributes, words, ...owners, h("button", {}, "Search")));
  return title;
}

/** @param {Filter} filter */
function nothing({ tenant, principal, project, words }) {
  if (words)
    return card("No session matches", muted("No title, project or carried fact has all of those words."));
  if (tenant || principal || project) return empty("No session matches", "Names must be spelled in full.");
  return empty(
    "No sessions yet",
    "One appears once you type to an agent that has a gateway, or the hooks of ",
    h("code", {}, "carryover setup"),
    ".",
  );
}

/** It may wait for the ledger, so the list does not wait for it. @param {Record<string, string | null>} whose */
function lifetime(whose) {
  const labels = ["Sessions kept", "Compactions", "Extraction time", "Extraction cost"];
  const box = tiles(...labels.map((label) => tile(label, "…")));
  /** @param {Api["Lifetime"]} facts */
  const known = ({ branches, compactions, extraction, unavailable }) => [
    tile("Sessions kept", number(branches)),
    tile("Compactions", number(compactions), { note: "over the lifetime" }),
    ...extractionTiles(extraction, unavailable, "in the ledger's"),
  ];
  /** @param {unknown} error */
  const unknown = (error) => labels.map((label) => tile(label, null, { why: messageOf(error) }));
  box.classList.add("lifetime");
  void get("lifetime", whose)
    .then(known, unknown)
    .then((figures) => redraw(box, figures));
  return box;
}

/** @param {Api["BranchSummary"]} branch @param {boolean} hasOwners @param {string} words */
function row(branch, hasOwners, words) {
  const name = chosenName(branch);
  const about = h("small", {}, `${agentOf(branch)} · ${short(branch.id)}`, name && " · ", name && said(name));
  const tally = branch.tally && h("small", {}, `Last compaction: ${tallyText(branch.tally)}`);
  const session = h("div", { class: "name" }, sessionLink(branch), " ", standing(branch), about, tally);
  if (words) void addLines(session, branch.id, words);
  return [
    session,
    projectLink(branch) ?? h("span", { class: "muted" }, "none"),
    ...(hasOwners ? [h("div", {}, said(branch.principal), h("small", {}, said(branch.tenant)))] : []),
    number(branch.compactions),
    branch.facts === null ? h("span", { class: "unavailable" }, "unavailable") : number(branch.facts),
    branch.last_used_at && ago(branch.last_used_at),
  ];
}

/** Shows which of its facts match. The list does not wait for them. @param {HTMLElement} cell @param {string} branch @param {string} words */
async function addLines(cell, branch, words) {
  try {
    /** @type {Api["Preview"]} */
    const { lines } = await get(`branches/${branch}/preview`);
    const found = bestLines(lines, words);
    if (found.length > 0) cell.append(foundLines(found, LINES_SHOWN));
  } catch (error) {
    cell.append(h("small", { class: "bad" }, messageOf(error)));
  }
}

/** @param {Api["BranchSummary"]} branch */
function standing({ task_state: state }) {
  return state === "completed"
    ? h("span", { class: "badge pending" }, "Continued")
    : state && stateBadge(state);
}
