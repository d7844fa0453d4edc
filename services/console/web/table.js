// Tables. On a narrow screen, each row of a wide one becomes a block whose cells carry their own titles.

/** @import { Child } from "./dom.js" */
import { complain } from "./dialog.js";
import { button, h } from "./dom.js";

/** As many columns as fit across a phone. */
const MAX_NARROW = 3;

/** @param {string} title One that starts with `#` heads numbers. */
function column(title) {
  return { label: title.replace(/^#/, ""), kind: title.startsWith("#") ? "number" : undefined };
}

/** @param {string[]} titles @param {Child[]} cells */
function tableRow(titles, cells) {
  const cell = titles
    .map(column)
    .map(({ label, kind }, at) => h("td", { class: kind, "data-label": label }, cells[at]));
  return h("tr", {}, ...cell);
}

/** @param {string[]} titles @param {Child[][]} rows */
export function table(titles, rows) {
  const head = titles.map(column).map(({ label, kind }) => h("th", { scope: "col", class: kind }, label));
  return h(
    "table",
    { class: titles.length > MAX_NARROW ? "wide" : undefined },
    h("thead", {}, h("tr", {}, ...head)),
    h("tbody", {}, ...rows.map((cells) => tableRow(titles, cells))),
  );
}

/**
 * A table that fetches its next page on request, and moves the focus to the first new row. A page may be
 * empty and still have a next one.
 * @template T
 * @param {string[]} titles
 * @param {(item: T) => Child[]} row
 * @param {{ data: T[], next_cursor: string | null }} first
 * @param {(cursor: string) => Promise<{ data: T[], next_cursor: string | null }>} next
 */
export function paged(titles, row, first, next) {
  let cursor = first.next_cursor;
  const whole = table(titles, first.data.map(row));
  const status = h("p", { class: "muted", role: "status" });
  /** @param {number} found */
  const settle = (found) => {
    whole.hidden = !whole.querySelector("td");
    more.hidden = !cursor;
    status.textContent = found > 0 ? "" : cursor ? "None in that stretch; older ones remain." : "No more.";
  };
  const fetchMore = async () => {
    const asked = cursor;
    cursor = null;
    if (!asked) return;
    try {
      const page = await next(asked);
      const rows = page.data.map((item) => tableRow(titles, row(item)));
      whole.tBodies[0]?.append(...rows);
      cursor = page.next_cursor;
      settle(rows.length);
      /** @type {HTMLElement | null | undefined} */ (rows[0]?.querySelector("a, summary"))?.focus();
    } catch (error) {
      cursor = asked;
      complain(error);
    }
  };
  const more = button("Show more", fetchMore, { class: "more" });
  settle(first.data.length);
  return h("div", { class: "card flush" }, whole, status, more);
}
