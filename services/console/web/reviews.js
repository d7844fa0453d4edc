// What the ledger has kept for a person to look at.

/** @import { Api } from "./types" */
/** @import { View } from "./main.js" */
import { get } from "./api.js";
import { empty, h, heading, messageOf, said } from "./dom.js";
import { ago, short, words } from "./format.js";
import { paged } from "./table.js";

/** @param {View} view */
export async function reviewsPage({ me, query }) {
  const all = query.has("all");
  const toggle = h("input", {
    id: "all",
    type: "checkbox",
    checked: all,
    change: () => (location.hash = all ? "#/reviews" : "#/reviews?all"),
  });
  const top = heading(
    "Reviews",
    "Records that the ledger refused, and legs whose cost is unknown, oldest first.",
    h("label", { class: "controls" }, toggle, "Show resolved ones too"),
  );
  if (!me.has_ledger)
    return [top, empty("No ledger", "This gateway has no ", h("code", {}, "ledger.url"), ".")];
  /** @param {string} [cursor] @returns {Promise<Api["PageOfReview"]>} */
  const list = (cursor) => get("reviews", { all, cursor });
  const first = await list();
  if (first.data.length === 0)
    return [top, empty("Nothing to review", "No record is in doubt, and every leg has a known cost.")];
  return [top, paged(["Reason", "What happened", "Tenant", "Leg", "Received", "State"], row, first, list)];
}

/** @param {string} record */
function indented(record) {
  try {
    return JSON.stringify(JSON.parse(record), null, 2);
  } catch {
    return record;
  }
}

/** @param {Api["Review"]} review */
function row({
  id,
  reason,
  detail,
  record,
  tenant,
  dedupe_key,
  received_at,
  resolution,
  resolution_reason,
  resolved_by,
}) {
  const command =
    reason === "unreported" || reason === "unknown_cost"
      ? `correct ${dedupe_key} --input N --output N --reason "…"`
      : `resolve ${id} --dismiss --reason "…"`;
  const next = resolution
    ? h("p", {}, "Resolved by ", said(resolved_by ?? ""), ": ", said(resolution_reason ?? ""))
    : h(
        "div",
        {},
        h(
          "p",
          {},
          "An admin ends it with this command",
          reason === "conflict" && ", or books this record with --accept",
          ":",
        ),
        h("pre", {}, `carryover ledger ${command}`),
      );
  return [
    h("strong", { class: "name" }, words(reason)),
    record === undefined
      ? h("span", { class: "muted" }, "Only the operator sees this")
      : h(
          "details",
          {},
          h("summary", {}, said(messageOf(detail))),
          next,
          h("pre", { tabindex: 0 }, indented(record)),
        ),
    tenant ? said(tenant) : h("span", { class: "muted" }, "unknown"),
    dedupe_key ? h("code", { title: dedupe_key }, short(dedupe_key)) : h("span", { class: "muted" }, "none"),
    ago(received_at),
    h("span", { class: `badge ${resolution ? "completed" : "waiting"}` }, resolution ?? "waiting"),
  ];
}
