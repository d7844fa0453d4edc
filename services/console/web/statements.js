// What each tenant owes for a month. Every amount here is to the cent, as on the statement.

/** @import { Api } from "./types" */
/** @import { View } from "./main.js" */
import { get } from "./api.js";
import { adjust } from "./corrections.js";
import { button, empty, h, heading, said, tile, tiles } from "./dom.js";
import { downloadButton } from "./fields.js";
import { cents, number, sum } from "./format.js";
import { address, monthIn, monthPicker } from "./period.js";
import { table } from "./table.js";

/** @param {View} view */
export async function statementsPage({ query, mayCorrect, reload }) {
  const [month, done] = [monthIn(query), () => reload("")];
  /** @type {Api["Statements"]} */
  const { data } = await get("statements", { month });
  const top = heading("Statements", `What is owed for ${month}.`, monthPicker("statements", month));
  const controls = h(
    "div",
    { class: "controls" },
    data.length > 0 &&
      downloadButton(
        "Download all as CSV",
        "statements",
        { month, format: "csv" },
        `statements-${month}.csv`,
      ),
    mayCorrect && button("Credit or debit a tenant", () => adjust(undefined, month, done)),
  );
  if (!data[0]) return [top, controls, empty("No statement", `Nothing is charged in ${month}.`)];
  const total = tile("Total", cents(sum(...data.map((statement) => statement.total))), {
    note: data[0].closed ? "final: the month is closed" : "provisional: the month is not closed",
    href: address("legs", { month }),
  });
  const rows = data.map(({ tenant, lines, adjustments, total }) => {
    /** @param {string} [only] */
    const href = (only) => address("legs", { month, tenant, only });
    const unknown = lines.reduce((all, line) => all + line.unknown_legs, 0);
    const notes = adjustments.map(({ amount, note }) =>
      h("small", {}, h("a", { href: href("adjustments") }, cents(amount)), ": ", said(note)),
    );
    /** @param {string} label @param {string} format @param {string} ending */
    const download = (label, format, ending) =>
      downloadButton(
        label,
        "statements",
        { month, tenant, format },
        `statement-${tenant}-${month}.${ending}`,
        {
          "aria-label": `${label} of ${tenant}`,
        },
      );
    return [
      h("span", {}, said(tenant), ...notes),
      h("a", { href: href() }, number(lines.reduce((all, line) => all + line.charged_legs, 0))),
      h("a", { href: href("unknown") }, number(unknown)),
      h("a", { href: href() }, cents(total)),
      h(
        "div",
        { class: "controls" },
        download("Text", "table", "txt"),
        download("CSV", "csv", "csv"),
        mayCorrect &&
          button("Credit or debit", () => adjust(tenant, month, done), {
            "aria-label": `Credit or debit ${tenant}`,
          }),
      ),
    ];
  });
  const titles = ["Tenant", "#Legs charged", "#Of unknown cost", "#Total", "Statement"];
  return [
    top,
    controls,
    tiles(total, tile("Statements", number(data.length))),
    h("div", { class: "card flush" }, table(titles, rows)),
  ];
}
