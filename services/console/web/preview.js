// What a session would carry if it compacted now, with the edits of each line.

/** @import { Api } from "./types" */
/** @import { Editor } from "./edit.js" */
import { button, card, form, h, muted } from "./dom.js";
import { explainButton, lineText } from "./evidence.js";
import { count, words } from "./format.js";
import { keepButton } from "./keep.js";
import { tallyText } from "./names.js";

const KINDS = ["constraint", "decision", "rejected_alternative", "open_question"];

/**
 * @param {Api["Preview"]} preview
 * @param {{ me: Api["Me"], branch: Api["BranchFacts"], isPlanProposed: boolean, edit: Editor | null }} session
 */
export function previewCard(preview, { me, branch, isPlanProposed, edit }) {
  const { lines, changes, forgotten, left_out: leftOut } = preview;
  const changed = new Map(changes.map((one) => [one.line.id, one]));
  /** @param {Api["Line"]} line */
  const item = (line) => {
    const change = changed.get(line.id);
    const text = lineText(line, change?.change === "changed" ? change.was.status : null);
    if (change?.change === "added")
      text.firstChild?.after(h("span", { class: "badge", title: "Since the last compaction" }, "new"));
    const keep = edit && line.section !== "plan" && keepButton(me, branch.id, line);
    return row(text, explainButton(branch.id, line), keep, edit && forgetButton(line, edit));
  };
  const isProposed = isPlanProposed && changes.every((one) => one.line.section !== "plan");
  const sections = [...Map.groupBy(lines, (line) => line.section)].flatMap(([section, some]) =>
    list(
      section === "plan" && isProposed ? "Plan, not yet approved at the last compaction" : words(section),
      some.map(item),
    ),
  );
  const leaving = changes
    .filter((one) => one.change === "removed")
    .map(({ line }) => row(lineText(line), explainButton(branch.id, line)));
  const gone = forgotten.map((line) => row(lineText(line), edit && undoButton(line, edit)));
  const box = card(
    "Carried if it compacted now",
    branch.tally && muted(`At the last compaction, Carryover ${tallyText(branch.tally)}.`),
    !preview.has_open_window &&
      muted("Carryover has not seen what was typed since the last compaction, so this list may lack it."),
    edit && rememberForm(edit),
    ...sections,
    lines.length === 0 && muted("Nothing yet. Rules and decisions appear here once they are typed."),
    leftOut > 0 && muted(`Left out to fit the budget: ${count(leftOut, "older line")}.`),
    ...list("Dropped since the last compaction", leaving, "lines past"),
    ...list("Forgotten", gone, "lines past"),
  );
  return Object.assign(box, { id: "carried", tabIndex: -1 });
}

/** @param {string} title @param {HTMLElement[]} items */
function list(title, items, kind = "lines") {
  return items.length > 0
    ? [h("h3", {}, title), h("ul", { class: kind, "aria-label": title }, ...items)]
    : [];
}

/** @param {HTMLElement} text @param {(HTMLElement | null | false)[]} buttons */
function row(text, ...buttons) {
  return h("li", {}, text, h("span", { class: "buttons" }, ...buttons));
}

/** @param {Api["Line"]} line @param {Editor} edit */
function forgetButton({ id, text }, edit) {
  const attributes = { id: `forget-${id}`, class: "quiet danger", "aria-label": `Forget: ${text}` };
  return button("Forget", () => edit.forget(id), attributes);
}

/** @param {Api["Line"]} line @param {Editor} edit */
function undoButton({ id, text }, edit) {
  const attributes = { id: `unforget-${id}`, class: "quiet", "aria-label": `Undo forgetting: ${text}` };
  return button("Undo", () => edit.unforget(id), attributes);
}

/** @param {Editor} edit */
function rememberForm(edit) {
  const text = h("input", {
    id: "fact",
    required: true,
    autocomplete: "off",
    "aria-label": "A fact to remember",
    placeholder: "Add a rule or a decision",
  });
  const kind = h(
    "select",
    { id: "kind", "aria-label": "Its kind" },
    h("option", { value: "" }, "Any kind"),
    ...KINDS.map((name) => h("option", { value: name }, words(name))),
  );
  const submit = async () => {
    const [sent, page] = [text.value, location.hash.split("?")[0]];
    if (!(await edit.remember(sent, kind.value || null)) || page !== location.hash.split("?")[0]) return;
    // The form has been drawn again, and the user may have gone on to the next fact.
    const field = document.getElementById("fact");
    if (field instanceof HTMLInputElement && field.value === sent) field.form?.reset();
  };
  return form(
    submit,
    { class: "controls remember" },
    text,
    kind,
    h("button", { class: "primary" }, "Remember"),
  );
}
