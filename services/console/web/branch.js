// One session: what it would carry now, its figures and its history.

/** @import { Api } from "./types" */
/** @import { View } from "./main.js" */
import { Refusal, get } from "./api.js";
import { compactionCard } from "./chat.js";
import { button, card, form, h, heading, said, tile, tiles } from "./dom.js";
import { editor } from "./edit.js";
import { ago, extractionTiles, number, short } from "./format.js";
import { handOffButton, handoffBanner, waitingIn } from "./handoff.js";
import { address, agentOf, isLocal, ownerOf, projectLink, titleOf } from "./names.js";
import { previewCard } from "./preview.js";
import { bestLines, foundLines, isSearchable, quotations, search, searchField } from "./search.js";
import { timeline } from "./timeline.js";

/** @param {View} view */
export async function branchPage(view) {
  const { me, mayEdit, id, reload } = view;
  if (!/^[0-9a-f]+$/i.test(id)) throw new Refusal(404, "there is no such session");
  /** @type {[Api["BranchFacts"], Api["Preview"], Api["RevisionInFull"], Api["PageOfRevision"], Api["ChatFacts"]]} */
  const [branch, preview, current, revisions, chat] = await Promise.all([
    get(`branches/${id}`),
    get(`branches/${id}/preview`),
    get(`branches/${id}/capsule`),
    get(`branches/${id}/revisions`),
    get(`branches/${id}/compaction`),
  ]);
  const [waiting, finder] = await Promise.all([
    branch.project ? waitingIn({ project: branch.project, ...ownerOf(branch) }) : null,
    searchCard(preview, view),
  ]);
  const edit = mayEdit ? editor(preview, reload) : null;
  const isPlanProposed = current.capsule.plan?.state === "proposed";
  const buttons = h(
    "div",
    { class: "controls" },
    mayEdit && handOffButton(branch.id, reload),
    button("Refresh", () => reload("refresh"), { id: "refresh" }),
  );
  return [
    heading(said(titleOf(branch)), details(branch), buttons),
    ...handoffBanner(waiting, view, branch.id),
    ...(chat.is_chat ? [compactionCard(chat, view)] : []),
    h(
      "div",
      { class: "session" },
      previewCard(preview, { me, branch, isPlanProposed, edit }),
      figures(branch),
      h("div", { class: "stack" }, finder, timeline(branch.id, revisions.data, edit)),
    ),
  ];
}

/** @param {Api["BranchSummary"]} branch */
function details(branch) {
  const parts = [
    projectLink(branch),
    !isLocal(branch) && h("span", {}, said(branch.principal), " of ", said(branch.tenant)),
    agentOf(branch),
    h("code", {}, short(branch.id)),
    branch.session && said(branch.session),
    branch.last_used_at && ago(branch.last_used_at),
  ];
  return h("span", {}, ...parts.filter(Boolean).flatMap((part, at) => [at > 0 && " · ", part]));
}

/** @param {Api["Preview"]} preview @param {View} view */
async function searchCard({ branch, lines }, { id, query, reload }) {
  const words = query.get("words") ?? "";
  const field = searchField("Search this session", words);
  const submit = () => search(address(`branches/${id}`, { words: field.value.trim() }), [field], reload);
  const facts = bestLines(lines, words);
  const found = isSearchable(words) && [
    facts.length > 0 && h("h3", {}, "Carried"),
    facts.length > 0 && foundLines(facts),
    h("h3", {}, "Typed"),
    ...(await quotations({ words, branch })),
  ];
  const controls = form(
    submit,
    { class: "controls search", role: "search" },
    field,
    h("button", {}, "Search"),
  );
  return Object.assign(card("Facts and typed sentences", controls, ...(found || [])), { id: "search" });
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
    tile("Compactions", number(compactions), { note: "in this session" }),
    tile("Facts", facts === null ? null : number(facts), { note: `at revision ${revision}`, why: why.facts }),
    ...extractionTiles(extraction, why),
  );
}
