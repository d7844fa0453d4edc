// What each kind of correction asks for.

/** @import { Api } from "./types" */
/** @import { Period } from "./period.js" */
import { get } from "./api.js";
import { correct } from "./correct.js";
import { complain } from "./dialog.js";
import { muted } from "./dom.js";
import { amountField, choice, field, fieldRow } from "./fields.js";
import { short } from "./format.js";
import { monthField } from "./period.js";

/** @typedef {() => unknown} Done */

/** @type {[keyof Api["Usage"], string][]} */
export const COUNTS = [
  ["input_tokens", "Input, not cached"],
  ["output_tokens", "Output"],
  ["cache_read_tokens", "Cache reads"],
  ["cache_write_tokens", "Cache writes"],
  ["cache_write_1h_tokens", "Of those, for an hour"],
];

/** @param {Period} period */
function periodFields({ from, to }) {
  const first = field("Started from", { type: "date", required: true, value: from });
  const last = field("Started to", { type: "date", required: true, value: to });
  return { nodes: [first.node, last.node], value: () => ({ from: first.value(), to: last.value() }) };
}

/** @param {{ model?: string, tenant?: string, own_prices?: boolean } & Period} legs @param {Done} done */
export function reprice(legs, done) {
  const model = field("Model", { required: true, value: legs.model });
  const [period, tenant] = [periodFields(legs), field("Only this tenant", { value: legs.tenant })];
  const route = field("Only this route");
  const own = field("Include own prices, which a route or a sender gave", {
    type: "checkbox",
    checked: legs.own_prices,
  });
  correct("Reprice legs", {
    fields: [
      muted("Each leg gets the price that the price list has for its day. Put the list right first."),
      fieldRow(model.node, ...period.nodes),
      fieldRow(tenant.node, route.node),
      own.node,
    ],
    isComplete: Boolean(legs.model),
    change: (shown) => ({
      reprice: {
        last_version: shown?.last_version,
        model: model.value(),
        ...period.value(),
        tenant: tenant.value(),
        route: route.value(),
        own_prices: own.input.checked,
      },
    }),
    done,
  });
}

/** @param {string | undefined} name @param {string} forMonth @param {Done} done */
export function adjust(name, forMonth, done) {
  const kind = choice("Kind", { credit: "Credit: it owes less", debit: "Debit: it owes more" });
  const [tenant, amount] = [
    field("Tenant", { required: true, value: name }),
    amountField("USD", { required: true }),
  ];
  const month = monthField("For the month", forMonth);
  correct("Credit or debit a tenant", {
    fields: [fieldRow(tenant.node, month.node), fieldRow(kind.node, amount.node)],
    change: () => ({
      [kind.input.value]: { tenant: tenant.value(), amount: amount.value(), month: month.value() },
    }),
    done,
  });
}

function payerFields() {
  const [tenant, principal] = [field("To tenant"), field("To principal")];
  const value = () => ({ to_tenant: tenant.value(), to_principal: principal.value() });
  return { node: fieldRow(tenant.node, principal.node), value };
}

/** @param {{ tenant?: string, principal?: string, model?: string } & Period} legs @param {Done} done */
export function moveLegs(legs, done) {
  const tenant = field("The legs of tenant", { required: true, value: legs.tenant });
  const principal = field("Only this principal", { value: legs.principal });
  const [model, period, payer] = [
    field("Only this model", { value: legs.model }),
    periodFields(legs),
    payerFields(),
  ];
  const whose = () => ({ tenant: tenant.value(), principal: principal.value(), model: model.value() });
  correct("Move legs", {
    fields: [fieldRow(tenant.node, principal.node, model.node), fieldRow(...period.nodes), payer.node],
    change: () => ({ move: { ...whose(), ...period.value(), ...payer.value() } }),
    done,
  });
}

/** @param {string} dedupe_key @param {Done} done */
export function moveLeg(dedupe_key, done) {
  const payer = payerFields();
  const change = () => ({ move: { dedupe_key, ...payer.value() } });
  correct(`Move leg ${short(dedupe_key)}`, { fields: [payer.node], change, done });
}

/** @param {string} dedupe_key */
export async function legOf(dedupe_key) {
  /** @type {Api["PageOfLeg"]} */
  const { data } = await get("legs", { dedupe_key });
  if (!data[0]) throw new Error("this leg has moved to another tenant");
  return data[0];
}

/** @param {string} dedupe_key @param {Done} done */
export async function recount(dedupe_key, done) {
  const leg = await legOf(dedupe_key).catch(complain);
  if (!leg) return;
  const counts = COUNTS.map(([name, label], at) => {
    const attributes = {
      type: "number",
      min: 0,
      step: 1,
      required: at < 2,
      value: leg.usage[name] ?? undefined,
    };
    return { name, ...field(label, attributes) };
  });
  const estimated = field("These are my estimate, and not the provider's counts", { type: "checkbox" });
  const usage = () => Object.fromEntries(counts.map(({ name, value }) => [name, value() && Number(value())]));
  const request = leg.provider_request_id ? `, as request ${leg.provider_request_id}` : "";
  correct(`Correct the counts of leg ${short(dedupe_key)}`, {
    fields: [
      muted(`It called ${leg.model} at ${leg.started_at}${request}.`),
      fieldRow(...counts.map(({ node }) => node)),
      estimated.node,
    ],
    change: () => ({ recount: { dedupe_key, usage: usage(), estimated: estimated.input.checked } }),
    done,
  });
}

/**
 * @param {"accept" | "dismiss"} action
 * @param {{ ids: string[] } | { all: true, kind?: string }} which
 * @param {Done} done
 */
export function resolve(action, which, done) {
  const isOne = "ids" in which && which.ids.length === 1;
  correct(`${action === "accept" ? "Accept" : "Dismiss"} ${isOne ? "a review" : "reviews"}`, {
    change: (shown) => ({ resolve: { action, ...which, at_most: shown?.reviews } }),
    done,
  });
}
