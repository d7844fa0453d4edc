// The legs behind a figure. Nothing on this page is rounded, so its rows add up to its total.

/** @import { Api } from "./types" */
/** @import { Child } from "./dom.js" */
/** @import { View } from "./main.js" */
import { get } from "./api.js";
import { COUNTS, legOf, moveLeg, moveLegs, recount, reprice } from "./corrections.js";
import { actions, complain, dialog } from "./dialog.js";
import { button, empty, h, heading, said, tile, tiles } from "./dom.js";
import { exact, number, short, sum, words } from "./format.js";
import { address, periodIn, periodPicker } from "./period.js";
import { paged } from "./table.js";

const FILTERS = /** @type {const} */ (["tenant", "principal", "model", "only"]);
const PARTS = new Map([
  ["unknown", "of unknown cost"],
  ["estimated", "with estimated counts"],
  ["wasted", "failed, invalid or stale"],
  ["late", "for a closed month"],
  ["adjustments", "credits and debits"],
]);

/** @param {View} view */
export async function legsPage({ query, mayCorrect, reload }) {
  /** @type {Partial<Record<(typeof FILTERS)[number], string>>} */
  const filters = Object.fromEntries(FILTERS.map((name) => [name, query.get(name) ?? undefined]));
  const [period, done] = [periodIn(query), () => reload("")];
  const selection = { ...period, ...filters };
  /** @param {string} [cursor] @returns {Promise<Api["PageOfBookedEntry"]>} */
  const list = (cursor) => get("entries", { ...selection, cursor });
  /** @type {[Api["Report"], Api["PageOfBookedEntry"]]} */
  const [{ total }, first] = await Promise.all([get("report", { ...selection, by: "month" }), list()]);

  const picker = periodPicker(period, (chosen) => address("legs", { ...filters, ...chosen }));
  const top = heading("Legs", "Each booked call of a model, unrounded.", picker);
  const chips = FILTERS.map((name) => {
    const value = filters[name];
    const text = name === "only" ? `Only ${PARTS.get(value ?? "")}` : `${words(name)}: ${value}`;
    const href = address("legs", { ...selection, [name]: undefined });
    return (
      value &&
      h("a", { class: "badge chip", href, "aria-label": `Remove the filter ${text}` }, said(text), " ×")
    );
  });
  // These corrections choose their legs by name and day, so they would reach past any other filter.
  const isWhole = mayCorrect && !filters.only;
  const controls = h(
    "div",
    { class: "controls" },
    h("a", { href: address("spend", period) }, "Back to Spend"),
    ...chips,
    isWhole && !filters.principal && button("Reprice", () => reprice(selection, done)),
    isWhole && button("Move", () => moveLegs(selection, done)),
  );
  if (first.data.length === 0)
    return [top, controls, empty("No leg", "Nothing of this kind is booked in this period.")];

  const seesCost = total.cost !== undefined;
  const why = "no leg has a known cost";
  /** @param {string} amount */
  const known = (amount) =>
    total.unknown_legs === 0 ? exact(amount) : amount === "0" ? null : `≥ ${exact(amount)}`;
  const figures = tiles(
    tile("Legs", number(total.legs), {
      note: total.unknown_legs > 0 && `${number(total.unknown_legs)} of unknown cost`,
    }),
    seesCost && tile("Cost at the provider", known(sum(total.cost, total.estimated_cost)), { why }),
    tile("Charged", known(total.charged), { why }),
  );
  /** @param {"tenant" | "principal" | "model"} name @param {string | null | undefined} value */
  const narrow = (name, value) =>
    value && h("a", { href: address("legs", { ...selection, [name]: value }) }, said(value));
  /** @param {Api["BookedEntry"]} entry */
  const row = (entry) => [
    entry.note
      ? h("strong", {}, Number(entry.charged) < 0 ? "Credit" : "Debit")
      : button(short(entry.dedupe_key), () => details(entry.dedupe_key, mayCorrect && done), {
          class: "link",
          "aria-label": `Leg ${short(entry.dedupe_key)}`,
        }),
    h("time", {}, entry.day),
    narrow("tenant", entry.tenant),
    narrow("principal", entry.principal),
    narrow("model", entry.model),
    entry.note ? said(entry.note) : remarks(entry),
    ...(seesCost ? [entry.cost, entry.charged] : [entry.charged]).map((it) => (it ? exact(it) : "unknown")),
  ];
  const titles = [
    "Leg",
    "Day",
    "Tenant",
    "Principal",
    "Model",
    "How it ended",
    ...(seesCost ? ["#Cost"] : []),
    "#Charged",
  ];
  return [top, controls, figures, paged(titles, row, first, list)];
}

/** @param {Api["BookedEntry"]} entry */
function remarks({ outcome, basis, reverses, late_for, cause }) {
  const corrected = { reprice: "repriced", move: "moved", review: "corrected" }[
    /** @type {string} */ (cause)
  ];
  const all = [
    reverses ? "reversed" : corrected,
    basis === "estimated" && basis,
    late_for && `for ${late_for}`,
  ];
  return [words(outcome ?? ""), ...all].filter(Boolean).join(", ");
}

/** @param {string} key @param {false | (() => unknown)} done False for a key that may not correct. */
export async function details(key, done) {
  const leg = await legOf(key).catch(complain);
  if (!leg) return;
  const { price, plan } = leg;
  /** @type {[string, Child][]} */
  const facts = [
    ["Key", h("code", {}, key)],
    ["Started", leg.started_at],
    ["For", said(`${leg.tenant} / ${leg.principal}`)],
    ["Model", said(`${leg.model}, on route ${leg.route}`)],
    ["Provider's request", leg.provider_request_id && said(leg.provider_request_id)],
    ["Outcome", words([leg.outcome ?? "open", leg.failure].filter(Boolean).join(": "))],
    ...COUNTS.map(
      ([name, label]) => /** @type {[string, Child]} */ ([label, leg.usage[name]?.toLocaleString("en")]),
    ),
    [
      "Price",
      price &&
        `${exact(price.input)} in and ${exact(price.output)} out per million, version ${leg.price_version}`,
    ],
    ["Cost", leg.reserved && (leg.cost ? exact(leg.cost) : `Unknown, and at most ${exact(leg.reserved)}`)],
    ["Markup", plan && `${plan.markup_percent}%`],
    ["Charged", leg.charge ? exact(leg.charge) : "Not yet"],
    ["Booked in", leg.period],
  ];
  const pairs = facts.flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : []));
  /** @param {string} label @param {(key: string, done: () => unknown) => unknown} open */
  const next = (label, open) => done && button(label, () => [box.close(), open(key, done)]);
  const close = button("Close", () => box.close(), { autofocus: true });
  const buttons = actions(
    leg.outcome && next("Correct its counts", recount),
    next("Move it", moveLeg),
    close,
  );
  const box = dialog(`Leg ${short(key)}`, h("dl", { class: "pairs" }, ...pairs), buttons);
}
