// What is spent against each budget, and which of them need attention.

/** @import { Api } from "./types" */
import { get } from "./api.js";
import { empty, h, heading, muted, said } from "./dom.js";
import { count, number, usd } from "./format.js";
import { address, dayOf, monthAgo } from "./period.js";
import { table } from "./table.js";

const MAX_ROWS = 200;
/** With the worst first: the class of its badge, and its words. */
const STATES = new Map([
  ["spent", ["failed", "spent"]],
  ["warning", ["waiting", "80% used"]],
  ["ok", ["completed", "ok"]],
]);

/** A daily and a monthly budget are each one. @param {Api["Budget"][]} holders */
function each(holders) {
  const all = holders.flatMap(({ tenant, principal, ...it }) => [
    {
      tenant,
      principal,
      period: "Today",
      limit: it.daily,
      spent: it.spent_today,
      denied: it.denied_today,
      state: it.daily_state,
    },
    {
      tenant,
      principal,
      period: "This month",
      limit: it.monthly,
      spent: it.spent_this_month,
      denied: it.denied_this_month,
      state: it.monthly_state,
    },
  ]);
  return [...STATES.keys()].flatMap((state) => all.filter((budget) => budget.state === state));
}

/** A banner, if any budget needs attention. @param {Api["Budget"][]} holders */
export function budgetWarning(holders) {
  const states = each(holders).map(({ state }) => state);
  /** @param {string} wanted @param {string} words */
  const some = (wanted, words) => {
    const found = states.filter((state) => state === wanted).length;
    return found > 0 ? `${count(found, "budget")} ${found === 1 ? "is" : "are"} ${words}. ` : "";
  };
  const text = some("spent", "spent") + some("warning", "at least 80% used");
  return text
    ? [h("p", { class: "banner warn" }, text, h("a", { href: "#/budgets" }, "See the budgets"))]
    : [];
}

export async function budgetsPage() {
  /** @type {Api["PageOfBudget"]} */
  const { data } = await get("budgets");
  const top = heading(
    "Budgets",
    "A call that is open, or whose cost is unknown, counts at the most that it can cost.",
  );
  const budgets = each(data);
  if (budgets.length === 0) return [top, empty("No budget is set", "Without one, every call is admitted.")];
  const rows = budgets
    .slice(0, MAX_ROWS)
    .map(({ tenant, principal, period, limit, spent, denied, state }) => {
      const [badge, label] = STATES.get(state ?? "") ?? [];
      const days = period === "Today" ? { from: dayOf(), to: dayOf() } : { month: monthAgo(0) };
      return [
        h("span", {}, said(tenant), h("small", {}, principal ? said(principal) : "as a whole")),
        period,
        h(
          "span",
          {},
          h("span", { class: `badge ${badge}` }, label),
          h("progress", { value: spent, max: limit ?? 1, "aria-hidden": "true" }),
        ),
        h("a", { href: address("legs", { ...days, tenant, principal }) }, usd(spent)),
        usd(limit ?? "0"),
        number(denied),
      ];
    });
  const titles = ["Whose", "Period", "State", "#Spent", "#Budget", "#Calls denied"];
  const rest =
    budgets.length > MAX_ROWS ? [muted(`These are the first of ${count(budgets.length, "budget")}.`)] : [];
  return [top, h("div", { class: "card flush" }, table(titles, rows)), ...rest];
}
