// A branch's revisions, each with what it changed.

/** @import { Api } from "./types" */
/** @import { Edit } from "./branch.js" */
import { button, card, confirmed, h } from "./dom.js";
import { causeText, lineText, whyButton } from "./evidence.js";
import { ago, short, words } from "./format.js";

const SIGNS = { added: "+", removed: "−", changed: "~" };

/** @param {string} branch @param {Api["Revision"][]} revisions The newest first. @param {Edit | null} edit */
export function timeline(branch, revisions, edit) {
  const isCut = (revisions.at(-1)?.revision ?? 0) > 1;
  return card(
    "Timeline",
    h("ol", { class: "timeline" }, ...revisions.map((revision) => entry(branch, revision, edit))),
    isCut &&
      h(
        "p",
        { class: "muted" },
        "Older revisions have left the log, so the oldest here shows all that it held.",
      ),
  );
}

/** @param {string} branch @param {Api["Revision"]} revision @param {Edit | null} edit */
function entry(branch, { revision, is_current, at, cause, compaction, edges, changes, compared_with }, edit) {
  const restore = async () => {
    const effect = h("p", {}, "Its facts and plan become a new revision. What is forgotten stays out.");
    if (await confirmed(`Restore revision ${revision}?`, "Restore", effect))
      await edit?.("restore", { revision });
  };
  const fork = edges.flatMap((edge) => (edge.type === "reuses" ? [edge.capsule.branch_binding] : []))[0];
  const isAside = compared_with !== null && compared_with !== revision - 1;
  return h(
    "li",
    { class: cause.type },
    h(
      "header",
      {},
      h("h3", {}, causeText(cause, compaction)),
      is_current && h("span", { class: "badge" }, "current"),
      h("small", {}, `revision ${revision}${isAside ? `, made from ${compared_with}` : ""} · `, ago(at)),
      edit &&
        !is_current &&
        button("Restore", restore, { class: "quiet", "aria-label": `Restore revision ${revision}` }),
    ),
    fork && h("p", { class: "muted" }, "Forked from ", h("a", { href: `#/branches/${fork}` }, short(fork))),
    changes.length === 0 && h("p", { class: "muted" }, "No change to the block."),
    h("ul", { class: "lines diff" }, ...changes.map((one) => change(branch, one))),
  );
}

/** @param {string} branch @param {Api["Change"]} one */
function change(branch, one) {
  const sign = h("span", { class: "sign", role: "img", "aria-label": one.change }, SIGNS[one.change]);
  const was = one.change === "changed" ? one.was.status : null;
  const text = lineText(one.line, was);
  if (one.change === "changed" && one.was.section !== one.line.section)
    text.append(h("small", {}, `Was under ${words(one.was.section)}`));
  return h("li", { class: one.change }, sign, text, whyButton(branch, one.line));
}
