// The days that a page is about, as its address gives them, and the controls that choose others.

/** @import { Query } from "./api.js" */
import { search } from "./api.js";
import { form, h } from "./dom.js";
import { field } from "./fields.js";

export const DAY_MS = 86_400_000;
const MONTH = /^\d{4}-(0[1-9]|1[0-2])$/;
/** Where a browser has no picker for months, this is typed. */
const MONTH_INPUT = { type: "month", pattern: "\\d{4}-\\d{2}", placeholder: "2026-11" };

/** @typedef {{ from: string, to: string }} Period Both days are in it. */

/** @param {number} ms */
export function dayOf(ms = Date.now()) {
  return new Date(ms).toISOString().slice(0, 10);
}

/** @param {number} back 0 for this one. */
export function monthAgo(back) {
  const now = new Date();
  return dayOf(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - back)).slice(0, 7);
}

/** @param {string} month @returns {Period} */
export function daysOf(month) {
  const [year = 0, number = 0] = month.split("-").map(Number);
  return { from: `${month}-01`, to: dayOf(Date.UTC(year, number, 0)) };
}

/** The month that a period is, if it is exactly one. @param {Period} period */
export function monthOf({ from, to }) {
  const month = from.slice(0, 7);
  return MONTH.test(month) && from === daysOf(month).from && to === daysOf(month).to ? month : undefined;
}

/** For a title, or a file's name. @param {Period} period */
export function nameOf(period) {
  return monthOf(period) ?? (period.from === period.to ? period.from : `${period.from} to ${period.to}`);
}

/** @param {number} days @returns {Period} */
function last(days) {
  return { from: dayOf(Date.now() - (days - 1) * DAY_MS), to: dayOf() };
}

/** The default is the last 30 days. @param {URLSearchParams} query @returns {Period} */
export function periodIn(query) {
  const [month, from] = [query.get("month") ?? "", query.get("from")];
  return MONTH.test(month) ? daysOf(month) : from ? { from, to: query.get("to") ?? dayOf() } : last(30);
}

/** The default is last month. @param {URLSearchParams} query */
export function monthIn(query) {
  const month = query.get("month") ?? "";
  return MONTH.test(month) ? month : monthAgo(1);
}

/** @param {string} page @param {Query} query */
export function address(page, query) {
  return `#/${page}?${search(query)}`;
}

/** @param {Period} period @param {(period: Period) => string} addressOf */
export function periodPicker(period, addressOf) {
  const usual = new Map([
    ["Last 30 days", last(30)],
    ["Last 90 days", last(90)],
    ["This month", daysOf(monthAgo(0))],
    ["Last month", daysOf(monthAgo(1))],
  ]);
  const chosen = [...usual].find(([, { from, to }]) => from === period.from && to === period.to)?.[0];
  const options = [...usual.keys()].map((name) => h("option", { selected: name === chosen }, name));
  const pick = () => (location.hash = addressOf(usual.get(select.value) ?? period));
  const select = h(
    "select",
    { "aria-label": "Period", change: pick },
    !chosen && h("option", {}, "Other"),
    ...options,
  );
  const month = field("Month", { ...MONTH_INPUT, value: monthOf(period) });
  const from = field("From", { type: "date", required: true, value: period.from });
  const to = field("To", { type: "date", required: true, value: period.to });
  month.input.addEventListener("input", () => {
    if (!MONTH.test(month.input.value)) return;
    const days = daysOf(month.input.value);
    [from.input.value, to.input.value] = [days.from, days.to];
  });
  for (const end of [from, to]) end.input.addEventListener("input", () => (month.input.value = ""));
  const show = () => (location.hash = addressOf({ from: from.input.value, to: to.input.value }));
  const preset = h("label", { class: "field" }, h("span", {}, "Period"), select);
  return form(show, { class: "fields" }, preset, month.node, from.node, to.node, h("button", {}, "Show"));
}

/** @param {string} page @param {string} value */
export function monthPicker(page, value) {
  const month = monthField("Month", value);
  const show = () => (location.hash = address(page, { month: month.value() }));
  return form(show, { class: "fields" }, month.node, h("button", {}, "Show"));
}

/** @param {string} label @param {string} value */
export function monthField(label, value) {
  return field(label, { ...MONTH_INPUT, required: true, value });
}
