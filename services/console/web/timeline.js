// A session's revisions, each with what it changed.

/** @import { Api } from "./types" */
/** @import { Editor } from "./edit.js" */
import { changeList, compare, restore } from "./changes.js";
import { complain } from "./dialog.js";
import { button, card, h, muted } from "./dom.js";
import { causeText } from "./evidence.js";
import { ago, short } from "./format.js";

/** @param {string} branch @param {Api["Revision"][]} revisions The newest first. @param {Editor | null} edit */
export function timeline(branch, revisions, edit) {
  const isCut = (revisions.at(-1)?.revision ?? 0) > 1;
  const current = revisions.find((one) => one.is_current)?.revision ?? 0;
  /** An earlier revision is first compared with the current one, and that with its parent. @param {Api["Revision"]} one */
  const buttons = ({ revision, is_current, compared_with }) => [
    revisions.length > 1 &&
      button(
        "Compare",
        () => compare(branch, revisions, is_current ? (compared_with ?? revision) : revision, current),
        { class: "quiet", "aria-label": `Compare revision ${revision}` },
      ),
    edit &&
      !is_current &&
      button("Restore", () => restore(branch, revision, edit).catch(complain), {
        class: "quiet",
        "aria-label": `Restore revision ${revision}`,
      }),
  ];
  const entries = revisions.map((one) =>
    entry(branch, one, h("span", { class: "buttons" }, ...buttons(one))),
  );
  return card(
    "Timeline",
    h("ol", { class: "timeline" }, ...entries),
    isCut && muted("Older revisions have left the log, so the oldest here shows all that it held."),
  );
}

/** @param {string} branch @param {Api["Revision"]} revision @param {HTMLElement} buttons */
function entry(
  branch,
  { revision, is_current, at, cause, compaction, edges, changes, compared_with },
  buttons,
) {
  const source = edges.flatMap((edge) => (edge.type === "reuses" ? [edge.capsule.branch_binding] : []))[0];
  const isAside = compared_with !== null && compared_with !== revision - 1;
  return h(
    "li",
    { id: `revision-${revision}`, class: cause.type },
    h(
      "header",
      {},
      h("h3", {}, causeText(cause, compaction)),
      is_current && h("span", { class: "badge" }, "current"),
      h("small", {}, `revision ${revision}${isAside ? `, made from ${compared_with}` : ""} · `, ago(at)),
      buttons,
    ),
    source &&
      muted(
        cause.type === "handed_off" ? "From session " : "Forked from session ",
        h("a", { href: `#/branches/${source}` }, short(source)),
      ),
    changes.length === 0 && muted("No line changed."),
    changeList(branch, changes),
  );
}
