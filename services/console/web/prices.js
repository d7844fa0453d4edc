// The versions of each model's price, and the ways to add one.

/** @import { Api } from "./types" */
/** @import { Child } from "./dom.js" */
/** @import { View } from "./main.js" */
import { call, get } from "./api.js";
import { reprice } from "./corrections.js";
import { actions, dialog } from "./dialog.js";
import { button, empty, form, h, heading, messageOf, muted, said } from "./dom.js";
import { amountField, downloadButton, field, fieldRow, localeFields, uploads } from "./fields.js";
import { count, exact } from "./format.js";
import { address, dayOf, nameOf } from "./period.js";
import { table } from "./table.js";

const MAX_ROWS = 100;
const SOURCES = { own: "A route or a leg", set: "Set by hand", litellm: "LiteLLM", openrouter: "OpenRouter" };
const RATES = /** @type {const} */ ([
  ["input", "Input"],
  ["output", "Output"],
  ["cache_read", "Cache read"],
  ["cache_write", "Cache write"],
  ["cache_write_1h", "Cache write, 1 hour"],
]);

/** @param {View} view */
export async function pricesPage({ query, reload }) {
  const [wanted, done] = [query.get("model") ?? "", () => reload("")];
  /** @type {[Api["PageOfPriceVersion"], Api["PageOfPriceVersion"]]} */
  const [{ data }, today] = await Promise.all([get("prices"), get("prices", { in_effect: true })]);
  const inEffect = new Set(today.data.map((it) => it.version));
  const top = heading(
    "Prices",
    "USD per million tokens, the newest version first. A new price changes no leg until you reprice it.",
    h(
      "div",
      { class: "controls" },
      button("Set a price", () => setPrice(undefined, done), { class: "primary" }),
      button("Import a file", () => importFile(done)),
      downloadButton("Download", "prices", { format: "csv" }, "prices.csv"),
    ),
  );
  if (data.length === 0) return [top, empty("No price yet", "Set one, or import a file of them.")];
  const model = field("Find a model", { type: "search", value: wanted });
  const find = () => (location.hash = address("prices", { model: model.value() }));
  const found = data.filter((it) => it.model.toLowerCase().includes(wanted.toLowerCase()));
  found.sort((one, other) => other.version - one.version);
  const rows = found.slice(0, MAX_ROWS).map((it) => [
    h(
      "span",
      {},
      said(it.model),
      h(
        "small",
        {},
        `version ${it.version}`,
        it.price.tiers && `, with ${count(it.price.tiers.length, "tier")}`,
      ),
    ),
    h(
      "span",
      {},
      h("time", {}, it.effective_from),
      " ",
      inEffect.has(it.version) && h("span", { class: "badge completed" }, "in effect"),
    ),
    SOURCES[it.source],
    ...RATES.slice(0, 4).map(([name]) => exact(it.price[name] ?? it.price.input)),
    button("Change", () => setPrice(it, done), {
      "aria-label": `Change version ${it.version} of ${it.model}`,
    }),
  ]);
  const titles = ["Model", "From", "Source", ...RATES.slice(0, 4).map(([, title]) => `#${title}`), "Action"];
  return [
    top,
    form(find, { class: "fields" }, model.node, h("button", {}, "Find")),
    h("div", { class: "card flush" }, table(titles, rows)),
    muted(
      `${count(found.length, "version")}${found.length > MAX_ROWS ? `, of which these are the newest ${MAX_ROWS}` : ""}.`,
    ),
  ];
}

/** A sentence for each model whose legs have another price than the list's, with the way to change that.
 * @param {Api["Outdated"][]} outdated @param {() => unknown} done @param {() => unknown} [leave] */
export function offersToReprice(outdated, done, leave) {
  return outdated.map((legs) =>
    h(
      "p",
      { class: "banner warn controls" },
      h(
        "span",
        {},
        said(legs.model),
        ` has ${count(legs.legs, "leg")} in ${nameOf(legs)} with another price than the list's${legs.own_prices ? ", which a route or a sender gave" : ""}.`,
      ),
      button("Reprice", () => [leave?.(), reprice(legs, done)], { "aria-label": `Reprice ${legs.model}` }),
    ),
  );
}

/**
 * Asks, adds to the price list, and says what that did.
 * @param {string} title
 * @param {Child[]} fields
 * @param {() => Promise<Api["PricesAdded"]>} add
 * @param {() => unknown} done
 */
function addPrices(title, fields, add, done) {
  const [fault, go] = [h("p", { class: "bad", role: "alert" }), h("button", { class: "primary" }, "Save")];
  const submit = async () => {
    go.disabled = true;
    try {
      const { notes, outdated } = await add();
      const close = button("Close", () => box.close());
      all.replaceWith(
        ...notes.map((note) => h("p", {}, said(note))),
        ...offersToReprice(outdated, done, () => box.close()),
        actions(close),
      );
      box.querySelector("button")?.focus();
      done();
    } catch (error) {
      [fault.textContent, go.disabled] = [messageOf(error), false];
    }
  };
  const all = form(
    submit,
    { class: "stack" },
    ...fields,
    fault,
    actions(
      button("Cancel", () => box.close()),
      go,
    ),
  );
  const box = dialog(title, all);
}

/** @param {Api["PriceVersion"] | undefined} old @param {() => unknown} done */
function setPrice(old, done) {
  const model = field("Model", { required: true, value: old?.model });
  const from = field("From", { type: "date", required: true, value: old?.effective_from ?? dayOf() });
  const rates = RATES.map(([name, label], at) => ({
    name,
    ...amountField(label, { required: at < 2, value: old?.price[name] ?? undefined }),
  }));
  const tiers = old?.price.tiers;
  const price = () => ({ ...Object.fromEntries(rates.map(({ name, value }) => [name, value()])), tiers });
  const fields = [
    fieldRow(model.node, from.node),
    muted(
      "In USD per million tokens. A cache's price that you leave empty is that of input.",
      tiers && " Its tiers for long prompts stay as they are.",
    ),
    fieldRow(...rates.map(({ node }) => node)),
  ];
  const add = () => call("POST", "prices", {}, { model: model.value(), from: from.value(), price: price() });
  addPrices("Set a price", fields, add, done);
}

/** @param {() => unknown} done */
function importFile(done) {
  const [file, locale] = [field("File", { type: "file", required: true }), localeFields()];
  const from = field("From, unless the file says", { type: "date", required: true, value: dayOf() });
  const fields = [
    muted(
      "LiteLLM's price file, OpenRouter's list of models, or a sheet in CSV with the columns model, input and output.",
    ),
    file.node,
    fieldRow(from.node, ...locale.nodes),
  ];
  const add = async () =>
    call(
      "POST",
      "prices/import",
      {},
      { file: (await uploads(file.input))[0], from: from.value(), ...locale.value() },
    );
  addPrices("Import prices", fields, add, done);
}
