// Numbers, times and money as text. Money stays a decimal string, and is added exactly.

/** @import { Api } from "./types" */
import { h, tile } from "./dom.js";

const PLACES = 24;
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
];

/** @param {number} value */
export function number(value) {
  return value.toLocaleString("en");
}

/** @param {number} value @param {string} noun */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {string} id */
export function short(id) {
  return id.slice(0, 8);
}

/** @param {string} name As the API spells it. */
export function words(name) {
  return name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());
}

/** @param {string} at */
export function ago(at) {
  const since = Date.now() - Date.parse(at);
  const unit = UNITS.find(([, ms]) => since >= ms);
  const text = unit
    ? new Intl.RelativeTimeFormat("en").format(-Math.floor(since / unit[1]), unit[0])
    : "just now";
  return h("time", { datetime: at, title: new Date(at).toLocaleString() }, text);
}

/** An amount that a key may not see adds nothing. @param {(string | undefined)[]} amounts */
export function sum(...amounts) {
  const total = amounts.reduce((all, amount = "0") => {
    const [whole, fraction = ""] = amount.split(".");
    return all + BigInt(whole + fraction.padEnd(PLACES, "0").slice(0, PLACES));
  }, 0n);
  const digits = (total < 0n ? -total : total).toString().padStart(PLACES + 1, "0");
  return `${total < 0n ? "-" : ""}${digits.slice(0, -PLACES)}.${digits.slice(-PLACES)}`.replace(/\.?0*$/, "");
}

/** It is rounded from its digits, half away from zero. @param {string} amount @param {Intl.NumberFormatOptions} digits */
function dollars(amount, digits = {}) {
  const format = new Intl.NumberFormat("en", {
    style: "currency",
    currency: "USD",
    signDisplay: "negative",
    ...digits,
  });
  return format.format(/** @type {`${number}`} */ (amount));
}

// A page uses only one of the two that round, so that no amount appears on it rounded in two ways.

/** To the cent from a dollar up, and below that to three digits, so that no cost reads as 0. @param {string} amount */
export function usd(amount) {
  const isSmall = Number(amount) !== 0 && Math.abs(Number(amount)) < 1;
  return dollars(amount, isSmall ? { maximumSignificantDigits: 3, minimumSignificantDigits: 2 } : {});
}

/** As a statement's total is. @param {string} amount */
export function cents(amount) {
  return dollars(amount);
}

/** @param {string} amount */
export function exact(amount) {
  return dollars(amount, { maximumFractionDigits: PLACES });
}

/** @param {Api["ExtractionFacts"]} facts @param {Record<string, string | undefined>} why */
export function extractionTiles({ jobs, time_ms: ms, cost }, why, whose = "in") {
  const time = ms === null ? null : ms < 1000 ? `${ms} ms` : `${number(Math.round(ms / 100) / 10)} s`;
  const unknown = cost?.unknown_legs ? `, ${number(cost.unknown_legs)} of unknown cost` : "";
  return [
    tile("Extraction time", time, { note: `in ${count(jobs, "job")}`, why: why.time_ms }),
    tile("Extraction cost", cost && `${unknown && "≥ "}${usd(cost.usd)}`, {
      note: cost && `${whose} ${count(cost.legs, "leg")}${unknown}`,
      why: why.cost,
    }),
  ];
}
