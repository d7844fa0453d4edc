// A line of a block, and the dialog that says where it came from.

/** @import { Api } from "./types" */
/** @import { Child } from "./dom.js" */
import { get } from "./api.js";
import { complain, inform } from "./dialog.js";
import { button, h, said } from "./dom.js";
import { ago, short, usd, words } from "./format.js";

const STANDINGS = {
  active: "Carried",
  superseded: "Replaced, or taken back",
  rejected: "Never carried, since a fact that outranks it was there",
  forgotten: "Forgotten",
  gone: "Only in earlier revisions",
};
const ORIGINS = {
  typed: "The user typed it",
  answer: "The user answered or accepted",
  plan_tool: "The agent's plan tool",
  assistant: "The assistant proposed it",
  carried: "Read back from a signed block",
  remembered: "Given by hand",
  pasted: "In the user's message, but perhaps pasted",
};

/** @param {Api["Line"]} line @param {Api["Line"]["status"]} was A step's earlier status. */
export function lineText({ text, status, rationale }, was = null) {
  const statuses = [was, status].flatMap((one) => (one ? [words(one).toLowerCase()] : []));
  const mark = status && h("span", { class: `badge ${status}` }, statuses.join(" → "));
  return h(
    "span",
    { class: "text" },
    said(text),
    mark,
    rationale && h("small", {}, "Why: ", said(rationale)),
  );
}

/** @param {Api["Cause"]} cause @param {number | null} compaction */
export function causeText(cause, compaction) {
  if (cause.type === "compacted") return `Compaction ${compaction}`;
  if (cause.type === "extracted") return `The model's result for compaction ${compaction}`;
  if (cause.type === "unforgotten") return "Forget undone";
  return cause.type === "restored" ? `Restored revision ${cause.revision}` : words(cause.type);
}

/** @param {string} branch @param {Api["Line"]} line */
export function explainButton(branch, line) {
  const open = () => get(`branches/${branch}/facts/${line.id}`).then((fact) => show(branch, fact), complain);
  return button("Explain", open, { class: "quiet", "aria-label": `Explain: ${line.text}` });
}

/** @param {string} branch @param {Api["Explanation"]} fact */
function show(branch, fact) {
  /** @param {string} field */
  const lacking = (field) =>
    h(
      "span",
      { class: "unavailable" },
      `unavailable: ${fact.unavailable[field] ?? fact.unavailable.revision ?? "it was not recorded"}`,
    );
  const { leg, cause, at } = fact;
  const source = h("a", { href: `#/branches/${fact.branch}` }, short(fact.branch));
  const parent = fact.branch !== branch && h("span", {}, " of session ", source);
  const span = fact.is_in_open_window
    ? "the open window"
    : `the window that compaction ${fact.compaction} closed`;
  const paid =
    leg &&
    h(
      "span",
      {},
      `${leg.cost ? usd(leg.cost) : "An unknown cost"} to `,
      said(leg.model),
      h("small", {}, "leg ", h("code", {}, leg.dedupe_key)),
    );
  const isSaid = fact.origin !== "remembered" && !fact.status;
  /** @type {[string, Child][]} */
  const rows = [
    ["Standing", STANDINGS[fact.standing]],
    ["Evidence", ORIGINS[fact.origin]],
    ["Handoff", fact.is_handed_off && "It was handed off from an earlier session"],
    ["Turn", isSaid && (fact.turn ? `Message ${fact.turn} of ${span}` : lacking("turn"))],
    [
      "Came in at",
      fact.is_in_open_window
        ? h("span", {}, "The open window", parent, h("small", {}, "No compaction has taken it in there yet"))
        : cause && at
          ? h(
              "span",
              {},
              `Revision ${fact.revision}`,
              parent,
              h("small", {}, `${causeText(cause, fact.compaction)} · `, ago(at)),
            )
          : lacking("revision"),
    ],
    ...fact.replaced.map((old) => /** @type {[string, Child]} */ (["Replaced", lineText(old)])),
    ["Replaced by", fact.replaced_by && lineText(fact.replaced_by)],
    [
      "Paid by",
      paid ??
        ((cause || fact.is_in_open_window) && !fact.call_id
          ? "Nothing; no model was needed"
          : lacking("leg")),
    ],
  ];
  const list = h(
    "dl",
    { class: "pairs" },
    ...rows.flatMap(([label, value]) => (value ? [h("dt", {}, label), h("dd", {}, value)] : [])),
  );
  inform("Where this came from", h("blockquote", {}, lineText(fact)), list);
}
