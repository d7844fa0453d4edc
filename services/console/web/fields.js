// The fields of forms, and the files that go in and out of the console.

/** @import { Query } from "./api.js" */
/** @import { Attributes, Child } from "./dom.js" */
import { getFile } from "./api.js";
import { complain } from "./dialog.js";
import { button, h } from "./dom.js";

/** @typedef {{ name: string, text: string }} Upload */

const ACTOR = "carryover-actor";
const MAX_FILES_MIB = 8;
/** Long enough for the browser to have begun saving. */
const KEEP_FILE_MS = 60_000;

/** @param {string} label @param {Attributes} attributes */
export function field(label, attributes = {}) {
  const input = h("input", { autocomplete: "off", ...attributes });
  return labelled(label, input);
}

/** @param {string} label @param {Record<string, string>} options Their titles, by their values. */
export function choice(label, options) {
  const all = Object.entries(options).map(([value, title]) => h("option", { value }, title));
  return labelled(label, h("select", {}, ...all));
}

/** @template {HTMLInputElement | HTMLSelectElement} E @param {string} label @param {E} input */
function labelled(label, input) {
  const node = h("label", { class: input.type === "checkbox" ? "controls" : "field" }, h("span", {}, label));
  if (input.type === "checkbox") node.prepend(input);
  else node.append(input);
  /** `undefined` if it is empty, so that a request leaves it out. */
  const value = () => input.value.trim() || undefined;
  return { node, input, value };
}

/** @param {string} label @param {Attributes} attributes */
export function amountField(label, attributes = {}) {
  const title = "USD with a point for decimals and no other mark, as 1250.50";
  const made = field(label, {
    inputmode: "decimal",
    pattern: "\\s*\\$?(\\d+\\.?\\d*|\\.\\d+)\\s*",
    title,
    ...attributes,
  });
  return { ...made, value: () => made.value()?.replace("$", "") };
}

/** @param {Child[]} nodes */
export function fieldRow(...nodes) {
  return h("div", { class: "fields" }, ...nodes);
}

/** Whoever uses this tab gives their name once. */
export function actorField() {
  const made = field("Your name", {
    required: true,
    maxlength: 200,
    pattern: ".*\\S.*",
    value: sessionStorage.getItem(ACTOR) ?? "",
  });
  made.input.addEventListener("change", () => sessionStorage.setItem(ACTOR, made.input.value));
  return made;
}

export function forgetActor() {
  sessionStorage.removeItem(ACTOR);
}

/** The choices that a file from a spreadsheet may leave open. @param {{ date_order?: string, decimal_mark?: string }} chosen */
export function localeFields(chosen = {}) {
  const order = choice("Dates", { "": "As the file shows", dmy: "Day first", mdy: "Month first" });
  const mark = choice("Decimal mark", { "": "As the file shows", point: "Point", comma: "Comma" });
  [order.input.value, mark.input.value] = [chosen.date_order ?? "", chosen.decimal_mark ?? ""];
  return {
    nodes: [order.node, mark.node],
    value: () => ({ date_order: order.value(), decimal_mark: mark.value() }),
  };
}

/** @param {HTMLInputElement} input @returns {Promise<Upload[]>} */
export async function uploads(input) {
  const files = [...(input.files ?? [])];
  if (files.reduce((all, file) => all + file.size, 0) > MAX_FILES_MIB << 20)
    throw new Error(`these files hold more than ${MAX_FILES_MIB} MiB; take fewer days at a time`);
  /** Unlike `text()`, this follows a byte order mark. @param {File} file @returns {Promise<Upload>} */
  const read = (file) =>
    new Promise((resolve, reject) => {
      const reader = new FileReader();
      reader.onload = () => resolve({ name: file.name, text: /** @type {string} */ (reader.result) });
      reader.onerror = () => reject(new Error(`${file.name} cannot be read; choose it again`));
      reader.readAsText(file);
    });
  return Promise.all(files.map(read));
}

/**
 * A link could not send the key, so the file is fetched and then saved.
 * @param {string} label
 * @param {string} path
 * @param {Query} query
 * @param {string} name
 * @param {Attributes} attributes
 */
export function downloadButton(label, path, query, name, attributes = {}) {
  const save = async () => {
    if (made.ariaBusy) return;
    made.ariaBusy = "true";
    try {
      const href = URL.createObjectURL(await getFile(path, query));
      h("a", { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), KEEP_FILE_MS);
    } catch (error) {
      complain(error);
    }
    made.ariaBusy = null;
  };
  const made = button(label, save, attributes);
  return made;
}
