// What a search finds besides sessions: the lines that they carry, and the sentences that were typed.

/** @import { Api } from "./types" */
/** @import { Query } from "./api.js" */
/** @import { View } from "./main.js" */
import { get } from "./api.js";
import { h, messageOf, muted, said } from "./dom.js";
import { lineText } from "./evidence.js";
import { ago, count } from "./format.js";
import { mention, projectLink } from "./names.js";

const MAX_QUERY_CHARS = 600;
const MAX_QUOTATIONS = 20;
const MIN_STEM_CHARS = 4;
const KEY_CHARS = 6;
/** @type {Record<Api["Fate"], [string, string]>} */
const FATES = {
  carried: ["carried", "completed"],
  replaced: ["replaced", "waiting"],
  left_out: ["left out", "pending"],
};

/** @param {string} label @param {string} words */
export function searchField(label, words) {
  const attributes = { id: "words", type: "search", maxlength: MAX_QUERY_CHARS, autocomplete: "off" };
  return h("input", { ...attributes, "aria-label": label, placeholder: label, value: words });
}

/**
 * Shows the page at `hash`, afresh if it is there already.
 * @param {string} hash @param {HTMLInputElement[]} fields What it was made from. @param {View["reload"]} reload
 */
export function search(hash, fields, reload) {
  // A field that differs from the address would count as a draft, and outlive the Back button.
  for (const field of fields) if (field.value !== field.value.trim()) field.value = field.value.trim();
  if (hash === location.hash) void reload("words");
  else location.hash = hash;
}

/** The API refuses any other search. @param {string} words */
export function isSearchable(words) {
  return /[\p{L}\p{N}]/u.test(words);
}

/**
 * The lines with the most of the words. The API says which sessions match and not by which line, so this
 * follows its rules loosely: a long word matches its other forms, and a short one counts only among its like.
 * @param {Api["Line"][]} lines @param {string} words
 */
export function bestLines(lines, words) {
  const all = words.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const patterns = all.map((word) => ({
    pattern: patternOf(word),
    weight: word.length < MIN_STEM_CHARS ? 0.1 : 1,
  }));
  const least = Math.max(...patterns.map(({ weight }) => weight));
  const scores = lines.map(({ text, rationale }) =>
    patterns.reduce(
      (sum, { pattern, weight }) => sum + (pattern.test(`${text} ${rationale ?? ""}`) ? weight : 0),
      0,
    ),
  );
  const best = Math.max(least, ...scores);
  return patterns.length > 0 ? lines.filter((_, at) => scores[at] === best) : [];
}

/** @param {string} word Of letters and digits alone. */
function patternOf(word) {
  const isUnspaced = /[\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]/.test(word);
  if (isUnspaced) return new RegExp(word, "iu");
  const stem = word.replace(/(?<=^.{4,})(ies|ing|es|ed|s|e|y)$|(?<=^.{3})s$/u, "");
  const isWhole = stem.length < MIN_STEM_CHARS || /\d$/.test(stem);
  const start = isWhole ? `${stem}s?(?![a-z0-9])` : [...stem].slice(0, KEY_CHARS).join("");
  return new RegExp(`(?<![a-z0-9])${start}`, "iu");
}

/** @param {Api["Line"][]} lines @param {number} most */
export function foundLines(lines, most = Infinity) {
  return h(
    "ul",
    { class: "found", "aria-label": "Facts that match" },
    ...lines.slice(0, most).map((line) => h("li", {}, lineText(line))),
    lines.length > most && h("li", { class: "muted" }, `and ${count(lines.length - most, "other")}`),
  );
}

/** The typed sentences that match. A failure is said in their place. @param {Query} query Of `/v1/recall`. */
export async function quotations(query) {
  try {
    /** @type {Api["Recalled"]} */
    const { data, has_every_word, has_more } = await get("recall", { ...query, limit: MAX_QUOTATIONS });
    if (data.length === 0) return [muted("Nothing that was typed has those words.")];
    const items = data.map((one) => quotation(one, one.branch.id !== query.branch));
    return [
      !has_every_word && muted("No sentence has every word. These have some."),
      h("ul", { class: "lines", "aria-label": "Typed sentences" }, ...items),
      has_more && muted(`These are the best ${MAX_QUOTATIONS}. Add a word to narrow the search.`),
    ];
  } catch (error) {
    return [h("p", { class: "bad", role: "alert" }, messageOf(error))];
  }
}

/** @param {Api["Quotation"]} one @param {boolean} isElsewhere */
function quotation(
  { text, fate, replaced_by: by, branch, compaction, compacted_at: at, message },
  isElsewhere,
) {
  const [label, tone] = FATES[fate];
  const project = projectLink(branch);
  const session = isElsewhere ? [mention(branch), " · ", project, project && " · "] : [];
  const when = compaction === null ? "of the open window" : `before compaction ${compaction}`;
  return h(
    "li",
    {},
    h(
      "span",
      { class: "text" },
      said(text),
      h("span", { class: `badge ${tone}` }, label),
      by && h("small", {}, "Replaced by: ", said(by)),
      h("small", {}, ...session, `message ${message} ${when}`, at && " · ", at && ago(at)),
    ),
  );
}
