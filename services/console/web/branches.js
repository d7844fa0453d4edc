// The list of branches, under the lifetime's figures.

/** @import { Api } from "./types" */
/** @import { View } from "./main.js" */
import { get } from "./api.js";
import { stateBadge } from "./chat.js";
import { empty, form, h, heading, messageOf, paged, said, tile, tiles } from "./dom.js";
import { ago, extractionTiles, nameOf, number, short } from "./format.js";

/** @param {View} view */
export async function branchesPage({ me, query }) {
  const whose = { tenant: query.get("tenant"), principal: query.get("principal") };
  /** @param {string} [cursor] @returns {Promise<Api["PageOfBranchSummary"]>} */
  const list = (cursor) => get("branches", { ...whose, cursor });
  const first = await list();
  const isFiltered = Boolean(whose.tenant || whose.principal);
  const hasOwners = isFiltered || first.data.some((branch) => branch.tenant !== "local");
  const titles = [
    "Branch",
    ...(hasOwners ? ["Whose"] : []),
    "First fact",
    "#Compactions",
    "#Facts",
    "Last used",
  ];
  const top = heading(
    "Branches",
    "Each line of conversation, the last used first.",
    hasOwners && !me.principal && filter(me, query),
  );
  if (first.data.length > 0 || first.next_cursor) {
    return [top, lifetime(whose), paged(titles, (branch) => row(branch, hasOwners), first, list)];
  }
  const start = [
    "One appears once you type to an agent that has a gateway, or the hooks of ",
    h("code", {}, "carryover setup"),
    ".",
  ];
  return [
    top,
    isFiltered
      ? empty("No branch matches", "Names must be spelled in full.")
      : empty("No branches yet", ...start),
  ];
}

/** @param {Api["Me"]} me @param {URLSearchParams} query */
function filter(me, query) {
  const names = me.tenant ? ["principal"] : ["tenant", "principal"];
  const inputs = names.map((name) =>
    h("input", { id: name, "aria-label": name, placeholder: name, value: query.get(name) ?? "" }),
  );
  const [tenant, principal] = inputs;
  const submit = () => {
    location.hash = `#/branches?${new URLSearchParams(inputs.map((input) => [input.id, input.value.trim()]))}`;
  };
  // A principal is a name inside a tenant.
  principal?.addEventListener("input", () => tenant?.toggleAttribute("required", principal.value !== ""));
  return form(
    submit,
    { class: "controls", role: "search" },
    ...inputs,
    h("button", { id: "filter" }, "Filter"),
  );
}

/** It may wait for the ledger, so the list does not wait for it. @param {Record<string, string | null>} whose */
function lifetime(whose) {
  const labels = ["Branches kept", "Compactions", "Extraction time", "Extraction cost"];
  const box = tiles(...labels.map((label) => tile(label, "…")));
  /** @param {Api["Lifetime"]} facts */
  const known = ({ branches, compactions, extraction, unavailable }) => [
    tile("Branches kept", number(branches)),
    tile("Compactions", number(compactions), { note: "over the lifetime" }),
    ...extractionTiles(extraction, unavailable, "in the ledger's"),
  ];
  /** @param {unknown} error */
  const unknown = (error) => labels.map((label) => tile(label, null, { why: messageOf(error) }));
  void get("lifetime", whose)
    .then(known, unknown)
    .then((figures) => box.replaceChildren(...figures));
  return box;
}

/** @param {Api["BranchSummary"]} branch @param {boolean} hasOwners */
function row(branch, hasOwners) {
  const detail =
    branch.session && branch.session !== nameOf(branch)
      ? `session ${short(branch.session)}`
      : short(branch.id);
  const agent = `${branch.agent ?? "unknown agent"}${branch.is_subagent ? " subagent" : ""} · ${detail}`;
  const link = h("a", { href: `#/branches/${branch.id}` }, said(nameOf(branch)));
  const nothing =
    branch.compactions > 0
      ? "Nothing to carry"
      : branch.facts === null
        ? "Holds an earlier block"
        : "Not compacted yet";
  return [
    h("div", { class: "name" }, link, " ", standing(branch), h("small", {}, agent)),
    ...(hasOwners
      ? [h("div", { class: "name" }, said(branch.principal), h("small", {}, said(branch.tenant)))]
      : []),
    branch.title ? said(branch.title) : h("span", { class: "muted" }, nothing),
    number(branch.compactions),
    branch.facts === null ? h("span", { class: "unavailable" }, "unavailable") : number(branch.facts),
    branch.last_used_at && ago(branch.last_used_at),
  ];
}

/** @param {Api["BranchSummary"]} branch */
function standing({ task_state: state }) {
  return state === "completed"
    ? h("span", { class: "badge pending" }, "Continued")
    : state && stateBadge(state);
}
