// Spend over time, by tenant and by model. Each figure leads to its legs.

/** @import { Api } from "./types" */
/** @import { Query } from "./api.js" */
/** @import { View } from "./main.js" */
import { get } from "./api.js";
import { budgetWarning } from "./budgets.js";
import { chart, dayName } from "./chart.js";
import { card, empty, h, heading, muted, said, tile, tiles } from "./dom.js";
import { downloadButton } from "./fields.js";
import { count, number, sum, usd } from "./format.js";
import { DAY_MS, address, dayOf, nameOf, periodIn, periodPicker } from "./period.js";
import { table } from "./table.js";

/** @typedef {Api["Figures"] & { day: string, tenant: string, model: string | null }} Line */
/** @typedef {Omit<Api["Report"], "data"> & { data: Line[] }} Report */

/** The rest share one colour. */
const MAX_SERIES = 6;
const NO_MODEL = "Credits and debits";
const MAX_ROWS = 50;
/** More bars than this could not be told apart. */
const MAX_DAYS_CHARTED = 400;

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

/** @param {Api["Figures"][]} lines */
function costText(lines) {
  const cost = costOf(lines);
  return cost && `${unknownOf(lines) > 0 ? "≥ " : ""}${usd(cost)}`;
}

/** @param {View} view */
export async function spendPage({ query }) {
  const period = periodIn(query);
  const picker = periodPicker(period, (chosen) => address("spend", chosen));
  const top = heading("Spend", "What the extra model calls cost, by day in UTC.", picker);
  /** @type {[Report, Report, Api["PageOfBudget"]]} */
  const [tenants, models, budgets] = await Promise.all([
    get("report", { ...period, by: "day,tenant" }),
    get("report", { ...period, by: "day,model" }),
    get("budgets"),
  ]);
  const warning = budgetWarning(budgets.data);
  if (tenants.data.length === 0) {
    const why = "Only the model tier costs money, and it is off until you turn it on.";
    return [top, ...warning, empty("Nothing was spent in this period", why)];
  }
  const name = nameOf(period).replaceAll(" ", "-");
  const downloads = h(
    "div",
    { class: "controls" },
    "Download as CSV:",
    downloadButton(
      "Report",
      "report",
      { ...period, by: "day,tenant,principal,model", format: "csv" },
      `report-${name}.csv`,
    ),
    downloadButton("Journal", "exports/journal", period, `journal-${name}.csv`),
    downloadButton("FOCUS", "exports/focus", period, `focus-${name}.csv`),
  );
  const charts = h("div", { class: "columns" }, grouped(tenants, "tenant"), grouped(models, "model"));
  return [top, ...warning, totals(tenants), downloads, charts, byDay(tenants)];
}

/** @param {Report} report */
function totals({ total, closed, from, to }) {
  /** @param {string} [only] */
  const href = (only) => address("legs", { from, to, only });
  /** @param {string} amount @param {string} only @param {string} words */
  const part = (amount, only, words) =>
    amount !== "0" && h("span", { class: "part" }, h("a", { href: href(only) }, usd(amount)), ` ${words}`);
  const [seesCost, why] = [total.cost !== undefined, "no leg has a known cost"];
  const wasted = sum(total.failed_cost, total.invalid_cost, total.stale_cost);
  return tiles(
    seesCost &&
      tile("Cost at the provider", costText([total]), {
        note: h(
          "span",
          {},
          part(sum(total.estimated_cost), "estimated", "of it estimated"),
          part(sum(total.late_cost), "late", "of it for a closed month"),
        ),
        why,
        href: href(),
      }),
    tile(
      seesCost ? "Charged to tenants" : "Charged",
      seesCost ? costOf([total]) && usd(total.charged) : costText([total]),
      {
        note: h(
          "span",
          {},
          closed ? "in a closed month" : "may still change",
          part(total.adjustments, "adjustments", "of it in credits and debits"),
        ),
        why,
        href: href(),
      },
    ),
    tile("Legs", number(total.legs), {
      note: part(wasted, "wasted", "went on failed, invalid or stale ones"),
      href: href(),
    }),
    tile("Legs of unknown cost", number(total.unknown_legs), {
      note: [
        seesCost && total.unknown_legs > 0 && `at most ${usd(sum(total.unknown_reserved))}, on days marked ?`,
        total.open_legs > 0 && `${number(total.open_legs)} more still open`,
      ]
        .filter(Boolean)
        .join("; "),
      href: href("unknown"),
    }),
  );
}

/**
 * The titles and the cells of the figures that every table has. Each cell leads to the legs of `query`.
 * @param {Report} report
 */
function figures({ total }) {
  const seesCost = total.cost !== undefined;
  /** @param {Line[]} lines @param {Query} query */
  const cells = (lines, query) => {
    const href = address("legs", query);
    const [cost, charged] = [costOf(lines), sum(...lines.map((line) => line.charged))];
    return [
      h("a", { href }, number(lines.reduce((all, line) => all + line.legs, 0))),
      h("a", { href, title: `${cost ?? "unknown"} USD` }, costText(lines) ?? "unavailable"),
      h("a", { href }, cost ? usd(charged) : "unavailable"),
    ];
  };
  return { titles: seesCost ? ["#Legs", "#Cost", "#Charged"] : ["#Legs", "#Charged"], cells };
}

/** @param {Report} report */
function byDay(report) {
  const { titles, cells } = figures(report);
  const days = [...Map.groupBy(report.data, (line) => line.day)];
  const rows = days.map(([day, lines]) => [day, ...cells(lines, { from: day, to: day })]);
  return card("By day", table(["Day", ...titles], rows));
}

/** @param {Report} report @param {"tenant" | "model"} by */
function grouped(report, by) {
  const { from, to, data } = report;
  const groups = [...Map.groupBy(data, (line) => line[by] ?? "")].map(([name, lines]) => ({
    name,
    lines,
    cost: Number(costOf(lines)),
  }));
  groups.sort((one, other) => other.cost - one.cost);
  const series = new Map(groups.map(({ name }, at) => [name, Math.min(at, MAX_SERIES)]));
  const [ofDay, length] = [
    Map.groupBy(data, (line) => line.day),
    (Date.parse(to) - Date.parse(from)) / DAY_MS + 1,
  ];
  const days = Array.from({ length: length <= MAX_DAYS_CHARTED ? length : 0 }, (_, at) => {
    const day = dayOf(Date.parse(from) + at * DAY_MS);
    const lines = ofDay.get(day) ?? [];
    const parts = Array.from({ length: MAX_SERIES + 1 }, (_, index) =>
      lines.filter((line) => series.get(line[by] ?? "") === index),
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
              index < MAX_SERIES ? said(part[0][by] ?? NO_MODEL) : "others",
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
  const { titles, cells } = figures(report);
  const rows = groups
    .slice(0, MAX_ROWS)
    .map(({ name, lines }) => [
      h("span", {}, swatch(series.get(name) ?? MAX_SERIES), said(name || NO_MODEL)),
      ...cells(lines, { from, to, ...(name ? { [by]: name } : { only: "adjustments" }) }),
    ]);
  return card(
    `By ${by}`,
    days.length > 0 && chart(`Cost by day and ${by}`, days),
    table([by === "tenant" ? "Tenant" : "Model", ...titles], rows),
    groups.length > MAX_ROWS && muted(`The report to download has all ${count(groups.length, by)}.`),
  );
}

/** @param {number} series */
function swatch(series) {
  return h("span", { class: `swatch series-${series}` });
}
