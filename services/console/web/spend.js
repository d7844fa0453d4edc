// Spend over time, by tenant and by model.

/** @import { Api } from "./types" */
/** @import { View } from "./main.js" */
import { get } from "./api.js";
import { chart, dayName } from "./chart.js";
import { card, empty, h, heading, said, tile, tiles } from "./dom.js";
import { count, number, sum, usd } from "./format.js";
import { table } from "./table.js";

/** @typedef {Api["Figures"] & { day: string, tenant: string, model: string }} Line */
/** @typedef {Omit<Api["Report"], "data"> & { data: Line[] }} Report */

const DAY_MS = 86_400_000;
/** The rest share one colour. */
const MAX_SERIES = 6;
const MAX_ROWS = 50;
const PERIODS = { 30: "Last 30 days", 90: "Last 90 days", month: "This month", previous: "Last month" };

/** @param {number} ms */
function dayOf(ms) {
  return new Date(ms).toISOString().slice(0, 10);
}

/** @param {string} name @returns {Record<string, string>} */
function period(name) {
  const now = new Date();
  if (name === "month") return {};
  if (name === "previous")
    return { month: dayOf(Date.UTC(now.getUTCFullYear(), now.getUTCMonth(), 0)).slice(0, 7) };
  return { from: dayOf(now.getTime() - (Number(name) - 1) * DAY_MS), to: dayOf(now.getTime()) };
}

/**
 * What is known of their cost, or null where nothing is. To a tenant, the cost is what it is charged.
 * @param {Api["Figures"][]} lines
 */
function costOf(lines) {
  const isUnknown =
    lines.length > 0 && lines.every((line) => line.legs === line.unknown_legs && unknownOf([line]) > 0);
  return isUnknown ? null : sum(...lines.flatMap((line) => [line.cost ?? line.charged, line.estimated_cost]));
}

/** @param {Api["Figures"][]} lines */
function unknownOf(lines) {
  return lines.reduce((all, line) => all + line.unknown_legs + line.open_legs, 0);
}

/** @param {Api["Figures"][]} lines @param {number} [places] */
function costText(lines, places) {
  const cost = costOf(lines);
  return cost && `${unknownOf(lines) > 0 ? "≥ " : ""}${usd(cost, places)}`;
}

/** @param {View} view */
export async function spendPage({ me, query }) {
  const chosen = Object.keys(PERIODS).find((name) => name === query.get("period")) ?? "30";
  const options = Object.entries(PERIODS).map(([name, title]) =>
    h("option", { value: name, selected: name === chosen }, title),
  );
  const select = h(
    "select",
    {
      id: "period",
      "aria-label": "Period",
      change: () => (location.hash = `#/spend?period=${select.value}`),
    },
    ...options,
  );
  const top = heading("Spend", "What the extra model calls cost, by day in UTC.", select);
  if (!me.has_ledger)
    return [
      top,
      empty(
        "No ledger",
        "This gateway has no ",
        h("code", {}, "ledger.url"),
        ". Without the model tier, nothing is spent.",
      ),
    ];
  /** @type {[Report, Report]} */
  const [tenants, models] = await Promise.all([
    get("report", { ...period(chosen), by: "day,tenant" }),
    get("report", { ...period(chosen), by: "day,model" }),
  ]);
  if (tenants.data.length === 0)
    return [
      top,
      empty(
        "Nothing was spent in this period",
        "Only the model tier costs money, and it is off until you turn it on.",
      ),
    ];
  const { total } = tenants;
  const wasted = sum(total.failed_cost, total.invalid_cost, total.stale_cost);
  const [seesCost, estimated] = [total.cost !== undefined, sum(total.estimated_cost)];
  const figures = tiles(
    seesCost &&
      tile("Cost at the provider", costText([total]), {
        note: estimated !== "0" && `${usd(estimated)} of it estimated`,
        why: "no leg has a known cost",
      }),
    tile(seesCost ? "Charged to tenants" : "Charged", costOf([total]) && usd(total.charged), {
      note: tenants.closed ? "in a closed month" : "may still change",
      why: "no leg has a known cost",
    }),
    tile("Legs", number(total.legs + total.open_legs), {
      note: wasted !== "0" && `${usd(wasted)} went on failed, invalid or stale ones`,
    }),
    tile("Legs of unknown cost", number(unknownOf([total])), {
      note:
        seesCost &&
        unknownOf([total]) > 0 &&
        `at most ${usd(sum(total.unknown_reserved, total.open_reserved))}, on days marked ?`,
    }),
  );
  return [top, figures, h("div", { class: "columns" }, grouped(tenants, "tenant"), grouped(models, "model"))];
}

/** @param {Report} report @param {"tenant" | "model"} by */
function grouped({ from, to, data }, by) {
  const groups = [...Map.groupBy(data, (line) => line[by])].map(([name, lines]) => ({
    name,
    lines,
    cost: Number(costOf(lines)),
  }));
  groups.sort((one, other) => other.cost - one.cost);
  const series = new Map(groups.map(({ name }, at) => [name, Math.min(at, MAX_SERIES)]));
  const byDay = Map.groupBy(data, (line) => line.day);
  const days = Array.from({ length: (Date.parse(to) - Date.parse(from)) / DAY_MS + 1 }, (_, at) => {
    const day = dayOf(Date.parse(from) + at * DAY_MS);
    const lines = byDay.get(day) ?? [];
    const parts = Array.from({ length: MAX_SERIES + 1 }, (_, index) =>
      lines.filter((line) => series.get(line[by]) === index),
    );
    const describe = () =>
      h(
        "span",
        {},
        h("strong", {}, `${dayName(day)}: ${costText(lines) ?? "unavailable"}`),
        ...parts.map(
          (part, index) =>
            part[0] &&
            h(
              "span",
              { class: "part" },
              swatch(index),
              index < MAX_SERIES ? said(part[0][by]) : "others",
              ` ${costText(part) ?? "unavailable"}`,
            ),
        ),
      );
    return {
      day,
      values: parts.map((part) => Number(costOf(part))),
      isIncomplete: unknownOf(lines) > 0,
      describe,
    };
  });
  // Two digits of the smallest, for all of them, so that the points line up.
  const least = Math.min(1, ...groups.slice(0, MAX_ROWS).map(({ cost }) => Math.abs(cost) || 1));
  const places = Math.min(Math.max(2, 1 - Math.floor(Math.log10(least))), 12);
  const rows = groups
    .slice(0, MAX_ROWS)
    .map(({ name, lines }) => [
      h("span", {}, swatch(series.get(name) ?? MAX_SERIES), said(name)),
      number(lines.reduce((all, line) => all + line.legs + line.open_legs, 0)),
      h("span", { title: `${costOf(lines) ?? "unknown"} USD` }, costText(lines, places) ?? "unavailable"),
    ]);
  const rest =
    groups.length > MAX_ROWS &&
    h(
      "p",
      { class: "muted" },
      h("code", {}, `carryover report --by ${by}`),
      ` lists all ${count(groups.length, by)}.`,
    );
  return card(
    `By ${by}`,
    chart(`Cost by day and ${by}`, days),
    table([by === "tenant" ? "Tenant" : "Model", "#Legs", "#Cost"], rows),
    rest,
  );
}

/** @param {number} series */
function swatch(series) {
  return h("span", { class: `swatch series-${series}` });
}
