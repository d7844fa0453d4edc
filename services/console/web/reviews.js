// What the ledger has kept for a person to decide, and the record of what was decided.

/** @import { Api } from "./types" */
/** @import { View } from "./main.js" */
import { get } from "./api.js";
import { moveLeg, recount, resolve } from "./corrections.js";
import { button, empty, h, heading, messageOf, said } from "./dom.js";
import { choice, field } from "./fields.js";
import { ago, short, words } from "./format.js";
import { details } from "./legs.js";
import { address } from "./period.js";
import { paged } from "./table.js";

/** @type {Api["Reason"][]} */
const KINDS = [
  "unknown_cost",
  "unreported",
  "unknown_tenant",
  "conflict",
  "mismatch",
  "not_admitted",
  "invalid_evidence",
  "malformed",
  "correction",
];

/** @param {View} view */
export async function reviewsPage({ query, mayCorrect, reload }) {
  const [all, kind, done] = [query.has("all"), query.get("kind") ?? undefined, () => reload("")];
  const resolved = field("Show resolved ones too", { id: "all", type: "checkbox", checked: all });
  const kinds = choice("Reason", { "": "Any", ...Object.fromEntries(KINDS.map((it) => [it, words(it)])) });
  kinds.input.value = kind ?? "";
  const change = () =>
    (location.hash = address("reviews", { all: resolved.input.checked || null, kind: kinds.value() }));
  const top = heading(
    "Reviews",
    "Records that the ledger refused, and legs whose cost or tenant is unknown, oldest first.",
    h("div", { class: "fields", change }, kinds.node, resolved.node),
  );
  /** @param {string} [cursor] @returns {Promise<Api["PageOfReview"]>} */
  const list = (cursor) => get("reviews", { all, kind, cursor });
  const first = await list();
  if (first.data.length === 0)
    return [top, empty("Nothing to review", "No review of this kind waits for a person.")];

  /** The reason of each, by its id. @type {Map<string, string>} */
  const ticked = new Map();
  const which = () =>
    ticked.size > 0 ? { ids: [...ticked.keys()] } : { all: /** @type {const} */ (true), kind };
  const [accept, dismiss] = [
    button("", () => resolve("accept", which(), done)),
    button("", () => resolve("dismiss", which(), done)),
  ];
  const relabel = () => {
    const these = ticked.size > 0 ? `the ${ticked.size} ticked` : "all that wait";
    [accept.textContent, dismiss.textContent] = [`Accept ${these}`, `Dismiss ${these}`];
    accept.hidden = !(ticked.size > 0 ? [...ticked.values()] : [kind]).every(canAccept);
  };
  /** @param {Api["Review"]} review */
  const tick = ({ id, reason }) => {
    const change = () => [ticked.delete(id) || ticked.set(id, reason), relabel()];
    return h("input", { type: "checkbox", "aria-label": `Tick review ${short(id)}`, change });
  };
  relabel();
  const many =
    mayCorrect && first.data.some((review) => !review.resolution)
      ? [h("div", { class: "controls" }, accept, dismiss)]
      : [];
  const titles = ["Reason", "What happened", "Tenant", "Leg", "Received", "State"];
  return [top, ...many, paged(titles, (review) => row(review, mayCorrect && done, tick), first, list)];
}

/** @param {string | undefined} reason */
function canAccept(reason) {
  return reason === "conflict" || reason === "unknown_tenant";
}

/** @param {string} record */
function indented(record) {
  try {
    return JSON.stringify(JSON.parse(record), null, 2);
  } catch {
    return record;
  }
}

/** @param {Api["Review"]} review @param {() => unknown} done */
function decisions({ id, reason, dedupe_key: leg }, done) {
  /** @param {string} label @param {() => unknown} open */
  const offer = (label, open) =>
    button(label, open, { "aria-label": `${label}: ${words(reason)} ${short(id)}` });
  return h(
    "div",
    { class: "controls decisions" },
    leg && ["unreported", "unknown_cost"].includes(reason) && offer("Correct", () => recount(leg, done)),
    leg && reason === "unknown_tenant" && offer("Move", () => moveLeg(leg, done)),
    canAccept(reason) && offer("Accept", () => resolve("accept", { ids: [id] }, done)),
    offer("Dismiss", () => resolve("dismiss", { ids: [id] }, done)),
  );
}

/**
 * @param {Api["Review"]} review
 * @param {false | (() => unknown)} done False for a key that may not decide.
 * @param {(review: Api["Review"]) => Node} tick
 */
function row(review, done, tick) {
  const { id, reason, detail, record, tenant, dedupe_key: leg, received_at, resolution } = review;
  const decides = !resolution && done;
  const ending =
    review.resolved_by &&
    h("small", {}, "By ", said(review.resolved_by), ": ", said(review.resolution_reason ?? ""));
  const isUnfinished = reason === "correction" && !resolution;
  return [
    h("strong", { class: "name controls" }, decides && tick(review), words(reason)),
    record === undefined
      ? h("span", { class: "muted" }, "Only the operator sees this")
      : h(
          "div",
          { class: "happened" },
          h(
            "details",
            {},
            h("summary", {}, said(messageOf(detail))),
            h("pre", { tabindex: 0 }, `${id}\n${indented(record)}`),
          ),
          isUnfinished &&
            h("small", {}, "It is still being made, or was cut off. Make it again to finish it."),
          ending,
          decides && decisions(review, decides),
        ),
    tenant ? said(tenant) : h("span", { class: "muted" }, "none"),
    leg
      ? h(
          "span",
          {},
          button(short(leg), () => details(leg, done), { class: "link", "aria-label": `Leg ${short(leg)}` }),
          h("small", {}, h("time", {}, review.started_at?.slice(0, 10))),
          h("small", {}, said(review.model ?? "")),
        )
      : h("span", { class: "muted" }, "none"),
    ago(received_at),
    h("span", { class: `badge ${resolution ? "completed" : "waiting"}` }, resolution ?? "waiting"),
  ];
}
