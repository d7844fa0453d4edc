// Compares a provider's uploaded reports with a month of the ledger. The gaps come first.

/** @import { Api } from "./types" */
/** @import { Child } from "./dom.js" */
/** @import { Upload } from "./fields.js" */
import { call } from "./api.js";
import { recount } from "./corrections.js";
import { button, card, form, h, messageOf, muted, said } from "./dom.js";
import { field, fieldRow, localeFields, uploads } from "./fields.js";
import { cents, count, exact, number, short, words } from "./format.js";
import { address } from "./period.js";
import { table } from "./table.js";

const MAX_ROWS = 200;

/**
 * The last request, which is made again whenever the page is drawn, so that a correction shows in its gaps.
 * @type {{ month: string, files: Upload[], map?: Upload, keys: string[], projects: string[], accounts: string[],
 *   tolerance?: string, date_order?: string, decimal_mark?: string } | undefined}
 */
let kept;

export function forgetUploads() {
  kept = undefined;
}

/** @param {string} month @param {() => unknown} done */
export async function reconcileCard(month, done) {
  const files = field("The provider's usage or cost reports, as CSV or JSON", {
    type: "file",
    multiple: true,
  });
  const ours = () => (kept?.month === month ? kept : undefined);
  const key = field("Only this API key", { value: ours()?.keys[0] });
  const project = field("Only this project or workspace", { value: ours()?.projects[0] });
  const account = field("The ledger's provider account", { value: ours()?.accounts[0] });
  const tolerance = field("Tolerance", { value: ours()?.tolerance, placeholder: "0.05 or 0.5%" });
  const [map, locale] = [field("A map of another CSV's columns", { type: "file" }), localeFields(ours())];
  const result = h("div", { class: "stack", role: "status" });
  /** @param {() => Promise<typeof kept>} request */
  const compare = async (request) => {
    result.replaceChildren(muted("Comparing…"));
    /** @type {Child[]} */
    let nodes;
    try {
      kept = await request();
      nodes = described(await call("POST", "reconciliations", {}, kept), done);
    } catch (error) {
      nodes = [h("p", { class: "bad", role: "alert" }, messageOf(error))];
    }
    const { files = [], map, keys = [], projects = [] } = ours() ?? {};
    const compared = [...files, map ?? []].flat().map((file) => file.name);
    const only =
      keys.length + projects.length > 0 ? `, for ${[...keys, ...projects].join(" and ")} alone` : "";
    const names = compared.length > 0 && muted("Compared: ", said(compared.join(", ") + only));
    result.replaceChildren(...[names, ...nodes].flatMap((node) => node || []));
  };
  const asked = async () => {
    const chosen = await uploads(files.input);
    const sent = chosen.length > 0 ? chosen : ours()?.files;
    if (!sent) throw new Error("choose a file first");
    const [keys = [], projects = [], accounts = []] = [key, project, account].map(({ value }) =>
      [value() ?? []].flat(),
    );
    const options = { keys, projects, accounts, tolerance: tolerance.value(), ...locale.value() };
    // A map goes with the files that it was for.
    const mapped = (await uploads(map.input))[0] ?? (chosen.length > 0 ? undefined : ours()?.map);
    return { month, files: sent, map: mapped, ...options };
  };
  files.input.addEventListener("change", () => void compare(asked));
  if (ours()) await compare(async () => kept);
  const options = h(
    "details",
    {},
    h("summary", {}, "Options"),
    fieldRow(key.node, project.node, account.node, tolerance.node, ...locale.nodes, map.node),
  );
  const controls = fieldRow(files.node, h("button", {}, "Compare"));
  return card(
    "Compare with the provider's report",
    form(() => compare(asked), { class: "stack" }, controls, options),
    result,
  );
}

/** @param {string} measure @param {string} amount */
function figure(measure, amount) {
  return measure === "cost" ? exact(amount) : number(Number(amount));
}

/** @param {Api["Reconciliation"]} found @param {() => unknown} done */
function described({ summaries, data, unknown_legs, notes }, done) {
  const verdicts = summaries.map((it) => {
    /** @param {string} amount */
    const total = (amount) => (it.measure === "cost" ? cents(amount) : figure(it.measure, amount));
    const worth = it.gaps_usd ? `, worth ${exact(it.gaps_usd)}` : "";
    const gaps =
      it.gaps === 0
        ? "no gap"
        : `${count(it.gaps, "gap")}${worth}${it.within_tolerance ? ", within the tolerance" : ""}`;
    return h(
      "p",
      {},
      h("strong", { class: it.within_tolerance ? undefined : "bad" }, said(it.name), `: ${gaps}. `),
      `The ledger has ${total(it.in_ledger)}, and the provider ${total(it.at_provider)}`,
      it.measure === "cost" ? "." : " tokens.",
    );
  });
  const [gaps, matches] = [
    data.filter((line) => line.status !== "match"),
    data.filter((line) => line.status === "match"),
  ];
  const legs = unknown_legs
    .slice(0, MAX_ROWS)
    .map(({ dedupe_key: key, started_at, model, provider_request_id }) => [
      said(model),
      started_at,
      said(provider_request_id ?? "none"),
      button("Correct", () => recount(key, done), { "aria-label": `Correct leg ${short(key)}` }),
    ]);
  return [
    ...verdicts,
    ...notes.map((note) => muted(said(note))),
    gaps.length > 0 && lines("Gaps", gaps),
    legs.length > 0 && h("h3", {}, "Legs of unknown cost that could explain a gap"),
    legs.length > 0 && table(["Model", "Started", "Provider's request", "Action"], legs),
    matches.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, `Lines that match: ${number(matches.length)}`),
        lines("Matches", matches),
      ),
  ];
}

/** @param {string} title @param {Api["ComparedLine"][]} all */
function lines(title, all) {
  const rows = all
    .slice(0, MAX_ROWS)
    .map(({ day, model, token_type, measure, explanation, status, ...line }) => [
      h("a", { href: address("legs", { from: day, to: day }) }, h("time", {}, day)),
      said(model ?? "every model"),
      words(token_type),
      ...[line.in_ledger, line.at_provider, line.difference].map((amount) => figure(measure, amount)),
      said(explanation ?? words(status)),
    ]);
  const titles = ["Day", "Model", "Tokens", "#In the ledger", "#At the provider", "#Difference", "Remark"];
  const rest =
    all.length > MAX_ROWS && muted(`These are the first ${MAX_ROWS} of ${count(all.length, "line")}.`);
  return h("section", { "aria-label": title }, table(titles, rows), rest);
}
