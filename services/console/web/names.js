// What the console calls a session and its project. The API's word for a session is "branch".

/** @import { Api } from "./types" */
/** @import { Query } from "./api.js" */
import { h, said } from "./dom.js";
import { count, number, short } from "./format.js";

const MAX_MENTION_CHARS = 40;

/** The agent's id for it, where a person may have chosen that. @param {Api["BranchSummary"]} branch */
export function chosenName({ session }) {
  return session && !/[0-9a-f]{8}|\w{24}/i.test(session.replace(/~\w+$/, "")) ? session : null;
}

/** @param {Api["BranchSummary"]} branch */
export function titleOf(branch) {
  return branch.title ?? chosenName(branch) ?? `Session ${short(branch.id)}`;
}

/** @param {Api["BranchSummary"]} branch */
export function sessionLink(branch) {
  return h("a", { href: `#/branches/${branch.id}` }, said(titleOf(branch)));
}

/** A link that is short enough to stand in a sentence. @param {Api["BranchSummary"]} branch */
export function mention(branch) {
  const letters = [...titleOf(branch)];
  const start =
    letters.slice(0, MAX_MENTION_CHARS).join("") + (letters.length > MAX_MENTION_CHARS ? "…" : "");
  return h("a", { href: `#/branches/${branch.id}`, title: titleOf(branch) }, "“", said(start), "”");
}

/** @param {Api["BranchSummary"]} branch */
export function agentOf({ agent, is_subagent }) {
  return `${agent ?? "unknown agent"}${is_subagent ? " subagent" : ""}`;
}

/** It belongs to whoever runs Carryover, and not to a tenant's user. @param {Api["BranchSummary"]} branch */
export function isLocal({ tenant, principal }) {
  return tenant === "local" && principal === "local";
}

/** A project is always one principal's. @param {Api["BranchSummary"]} branch */
export function ownerOf(branch) {
  return isLocal(branch) ? {} : { tenant: branch.tenant, principal: branch.principal };
}

/** @param {string} project Its path. */
export function projectName(project) {
  return project.split(/[/\\]/).findLast(Boolean) ?? project;
}

/** @param {string} path After `#/`. @param {Query} query What is null or empty is left out. */
export function address(path, query) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `#/${path}?${new URLSearchParams(given)}` : `#/${path}`;
}

/** To the list of the project's sessions. @param {Api["BranchSummary"]} branch */
export function projectLink(branch, project = branch.project) {
  const href = address("branches", { project, ...ownerOf(branch) });
  return project && h("a", { href, title: project }, said(projectName(project)));
}

/** `lost` is an estimate that gives the summary every doubt, so 0 would claim too much. @param {Api["Tally"]} tally */
export function tallyText({ kept, lost }) {
  if (kept === 0) return "found no rules to keep";
  return `kept ${count(kept, "rule")}${lost ? `; the summary seems to have lost ${number(lost)}` : ""}`;
}
