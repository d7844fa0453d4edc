// One branch: its figures, what it carries now, and the edits.

/** @import { Api } from "./types" */
/** @import { View } from "./main.js" */
import { Refusal, call, get } from "./api.js";
import { compactionCard } from "./chat.js";
import { button, card, confirmed, form, h, heading, messageOf, notify, said, tile, tiles } from "./dom.js";
import { lineText, whyButton } from "./evidence.js";
import { ago, count, extractionTiles, nameOf, number, short, words } from "./format.js";
import { timeline } from "./timeline.js";

/** @typedef {(path: string, body: object) => Promise<boolean>} Edit */

const KINDS = ["constraint", "decision", "rejected_alternative", "open_question"];

/** @param {View} view */
export async function branchPage(view) {
  const { me, id, reload } = view;
  if (!/^[0-9a-f]+$/i.test(id)) throw new Refusal(404, "there is no such branch");
  /** @type {[Api["BranchFacts"], Api["RevisionInFull"], Api["PageOfRevision"], Api["ChatFacts"]]} */
  const [branch, current, revisions, chat] = await Promise.all([
    get(`branches/${id}`),
    get(`branches/${id}/capsule`),
    get(`branches/${id}/revisions`),
    get(`branches/${id}/compaction`),
  ]);
  const mayEdit = me.roles.some((role) => role === "admin" || role === "editor");
  const edit = mayEdit ? editor(current, reload) : null;
  const owner = branch.tenant === "local" ? [] : [said(branch.principal), " of ", said(branch.tenant), " · "];
  const details = h(
    "span",
    {},
    ...owner,
    `${branch.agent ?? "unknown agent"} · `,
    h("code", {}, short(branch.id)),
    branch.session && branch.session !== nameOf(branch) && h("span", {}, " · session ", said(branch.session)),
    branch.last_used_at && " · ",
    branch.last_used_at && ago(branch.last_used_at),
  );
  return [
    heading(
      said(nameOf(branch)),
      details,
      button("Refresh", () => reload("refresh"), { id: "refresh" }),
    ),
    figures(branch),
    ...(chat.is_chat ? [compactionCard(chat, mayEdit, view)] : []),
    h("div", { class: "columns" }, carried(current, edit), timeline(branch.id, revisions.data, edit)),
  ];
}

/**
 * Each edit is made on the revision that the page shows, so none lands on what the user has not seen.
 * @param {Api["RevisionInFull"]} current @param {View["reload"]} reload @returns {Edit}
 */
function editor({ branch, revision }, reload) {
  let isBusy = false;
  return async (path, body) => {
    if (isBusy) return false;
    isBusy = true;
    try {
      /** @type {Api["Edited"]} */
      const edited = await call("POST", `branches/${branch}/${path}`, { if_revision: revision }, body);
      await reload(path === "remember" ? "fact" : "carried");
      const done = edited.is_new
        ? `Saved as revision ${edited.revision}. The agent's block follows at its next compaction.`
        : "Nothing changed.";
      notify(
        edited.kept_out > 0 ? `${done} Left out, as forgotten: ${count(edited.kept_out, "line")}.` : done,
      );
      return true;
    } catch (error) {
      const isStale = error instanceof Refusal && error.status === 409;
      if (isStale) await reload(path === "remember" ? "fact" : "carried");
      notify(
        isStale
          ? "The branch changed meanwhile, so nothing was saved. This is how it stands now."
          : messageOf(error),
        true,
      );
      return false;
    } finally {
      isBusy = false;
    }
  };
}

/** @param {Api["BranchFacts"]} branch */
function figures({ window, extraction, compactions, revision, facts, unavailable: why }) {
  const { tokens, share, context_tokens: context, block_tokens: block } = window;
  const meter =
    share !== null &&
    context !== null &&
    h(
      "span",
      {},
      h("progress", { role: "meter", value: share, "aria-label": "Share of the context" }),
      `of ${number(context)} tokens`,
    );
  return tiles(
    tile("Tokens used", tokens === null ? null : number(tokens), {
      note: window.model && said(window.model),
      why: why.tokens,
    }),
    tile("Context", share === null ? null : `${Math.round(share * 100)}%`, { note: meter, why: why.share }),
    tile("Block", block === null ? null : block === 0 ? "none" : `≈ ${number(block)}`, {
      note: block ? "tokens in this window" : "in this window",
      why: why.block_tokens,
    }),
    tile("Compactions", number(compactions), { note: `at revision ${revision}` }),
    tile("Facts", facts === null ? null : number(facts), { note: "with the plan's steps", why: why.facts }),
    ...extractionTiles(extraction, why),
  );
}

/** @param {Api["RevisionInFull"]} current @param {Edit | null} edit */
function carried({ branch, lines, capsule, compaction }, edit) {
  const sections = [...new Set(lines.map((line) => line.section))].flatMap((section) => [
    h(
      "h3",
      {},
      words(section),
      section === "plan" && capsule.plan?.state === "proposed" && ", awaiting approval",
    ),
    h(
      "ul",
      { class: "lines" },
      ...lines.filter((line) => line.section === section).map((line) => item(branch, line, edit)),
    ),
  ]);
  const nothing =
    compaction === 0 ? "Nothing yet. Facts are picked up at the first compaction." : "Nothing is carried.";
  const box = card(
    "Carried now",
    edit && remember(edit),
    ...sections,
    lines.length === 0 && h("p", { class: "muted" }, nothing),
    capsule.left_out > 0 &&
      h("p", { class: "muted" }, `Older facts left out to fit: ${number(capsule.left_out)}`),
  );
  return Object.assign(box, { id: "carried", tabIndex: -1 });
}

/** @param {string} branch @param {Api["Line"]} line @param {Edit | null} edit */
function item(branch, line, edit) {
  const forget = async () => {
    const warning = h(
      "p",
      { class: "muted" },
      "It stays out of this branch, even if it is said again, until you remember it.",
    );
    if (await confirmed("Forget this?", "Forget", h("blockquote", {}, lineText(line)), warning))
      await edit?.("forget", { fact: line.id });
  };
  return h(
    "li",
    {},
    lineText(line),
    whyButton(branch, line),
    edit && button("Forget", forget, { class: "quiet danger", "aria-label": `Forget: ${line.text}` }),
  );
}

/** @param {Edit} edit */
function remember(edit) {
  const text = h("input", {
    id: "fact",
    required: true,
    autocomplete: "off",
    "aria-label": "A fact to remember",
    placeholder: "Add a rule or a decision",
  });
  const kind = h(
    "select",
    { "aria-label": "Its kind" },
    h("option", { value: "" }, "Any kind"),
    ...KINDS.map((name) => h("option", { value: name }, words(name))),
  );
  const submit = async () => {
    const isSaved = await edit("remember", { text: text.value, kind: kind.value || null });
    // The page may have been drawn again.
    if (!isSaved)
      /** @type {HTMLInputElement} */ (document.getElementById("fact") ?? text).value = text.value;
  };
  return form(
    submit,
    { class: "controls remember" },
    text,
    kind,
    h("button", { class: "primary" }, "Remember"),
  );
}
