// What differs between two revisions: in a list, before a restore, and for any two that the user picks.

/** @import { Api } from "./types" */
/** @import { Editor } from "./edit.js" */
import { get } from "./api.js";
import { confirmed, inform } from "./dialog.js";
import { h, messageOf, muted } from "./dom.js";
import { causeText, explainButton, lineText } from "./evidence.js";
import { count, words } from "./format.js";
import { redraw } from "./redraw.js";

const SIGNS = { added: "+", removed: "−", changed: "~" };

/** @param {string} branch @param {Api["Change"][]} changes @param {string} [label] */
export function changeList(branch, changes, label) {
  return h("ul", { class: "lines diff", "aria-label": label }, ...changes.map((one) => change(branch, one)));
}

/** @param {string} branch @param {Api["Change"]} one */
function change(branch, one) {
  const sign = h("span", { class: "sign", role: "img", "aria-label": one.change }, SIGNS[one.change]);
  const was = one.change === "changed" ? one.was.status : null;
  const text = lineText(one.line, was);
  if (one.change === "changed" && one.was.section !== one.line.section)
    text.append(h("small", {}, `Was under ${words(one.was.section)}`));
  return h("li", { class: one.change }, sign, text, explainButton(branch, one.line));
}

/** @param {string} branch @param {Api["Change"][]} changes @param {Record<Api["Change"]["change"], string>} verbs */
function grouped(branch, changes, verbs) {
  return Object.entries(verbs).flatMap(([kind, verb]) => {
    const some = changes.filter((one) => one.change === kind);
    const title = h("h3", {}, `${verb} ${count(some.length, "line")}`);
    return some.length > 0 ? [h("div", {}, title, changeList(branch, some, verb))] : [];
  });
}

/** Shows what a restore would do, and makes it if the user agrees. @param {string} branch @param {number} revision @param {Editor} edit */
export async function restore(branch, revision, edit) {
  /** @type {Api["RestorePreview"]} */
  const { changes, kept_out: keptOut } = await get(`branches/${branch}/restore`, { revision });
  const isAgreed = await confirmed(
    `Restore revision ${revision}?`,
    "Restore",
    changes.every((one) => one.change !== "removed") &&
      h("p", {}, changes.length > 0 ? "It removes nothing." : "It would change nothing."),
    ...grouped(branch, changes, { removed: "Removes", added: "Brings back", changed: "Changes" }),
    keptOut > 0 && h("p", {}, `Stays out, as forgotten: ${count(keptOut, "line")}.`),
    muted(
      "What was typed since the last compaction still applies. The present revision stays in the timeline.",
    ),
  );
  if (isAgreed) await edit.restore(revision);
}

/** @param {string} branch @param {Api["Revision"][]} revisions @param {number} first @param {number} second */
export function compare(branch, revisions, first, second) {
  const result = h("div", { class: "stack", "aria-live": "polite" }, muted("Loading…"));
  /** @param {Api["Diff"]} diff */
  const found = ({ changes }) =>
    changes.length > 0
      ? grouped(branch, changes, { removed: "Removed", added: "Added", changed: "Changed" })
      : [muted("They carry the same lines.")];
  /** @param {unknown} error */
  const failed = (error) => [h("p", { class: "bad", role: "alert" }, messageOf(error))];
  const load = async () => {
    const asked = { from: from.value, to: to.value };
    const nodes = await get(`branches/${branch}/diff`, asked).then(found, failed);
    if (asked.from === from.value && asked.to === to.value) redraw(result, nodes);
  };
  /** @param {string} id @param {number} chosen */
  const picker = (id, chosen) => {
    const options = revisions.map(({ revision, cause, compaction, is_current }) =>
      h(
        "option",
        { value: revision, selected: revision === chosen },
        `${revision}: ${causeText(cause, compaction)}${is_current ? " (current)" : ""}`,
      ),
    );
    return h("select", { id, change: () => void load() }, ...options);
  };
  const [from, to] = [picker("from", first), picker("to", second)];
  const labels = [h("label", { for: "from" }, "From"), from, h("label", { for: "to" }, "To"), to];
  inform("Compare revisions", h("div", { class: "pairs pickers" }, ...labels), result);
  from.focus();
  void load();
}
