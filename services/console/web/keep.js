// Keep, which makes a fact a rule of the session's project.

/** @import { Api } from "./types" */
import { call, get } from "./api.js";
import { complain, confirmed, inform, notify } from "./dialog.js";
import { button, h, muted, said } from "./dom.js";
import { lineText } from "./evidence.js";
import { short } from "./format.js";
import { isLocal } from "./names.js";

const FOLDER = ".carryover/rules/";

/** @param {Api["Me"]} me @param {string} branch @param {Api["Line"]} line */
export function keepButton(me, branch, line) {
  const attributes = { class: "quiet", "aria-label": `Keep: ${line.text}` };
  return button("Keep", () => keep(me, branch, line).catch(complain), attributes);
}

/** @param {Api["Me"]} me @param {string} id @param {Api["Line"]} line */
async function keep(me, id, line) {
  // The session may have moved to another project since the page was drawn.
  /** @type {Api["BranchFacts"]} */
  const branch = await get(`branches/${id}`);
  const project = me.has_projects && isLocal(branch) ? branch.project : null;
  if (project && !(await isAgreed(project, line))) return;
  /** @type {Api["Kept"]} */
  const kept = await call("POST", `branches/${id}/keep`, {}, { fact: line.id });
  if (kept.is_written) notify("Kept in ", said(kept.file), ". Commit that file to share the rule.");
  else offer(kept, branch, line);
}

/** @param {string} project @param {Api["Line"]} line */
function isAgreed(project, line) {
  return confirmed(
    "Keep this as a rule of the project?",
    "Write the file",
    h("blockquote", {}, lineText(line)),
    h("p", {}, "This writes a Markdown file, named after the rule, into your repository at:"),
    h("pre", {}, `${project.replace(/\/$/, "")}/${FOLDER}`),
    muted("The rule then opens every session in that project, in any agent. Delete the file to end it."),
  );
}

/** @param {Api["Kept"]} kept @param {Api["BranchSummary"]} branch @param {Api["Line"]} line */
function offer({ file, text }, branch, line) {
  const why = branch.project
    ? "This Carryover cannot write to the project."
    : "The agent has not said which project this session is in.";
  const download = () => {
    const href = URL.createObjectURL(new Blob([text], { type: "text/markdown" }));
    h("a", { href, download: file.split("/").at(-1) }).click();
    URL.revokeObjectURL(href);
  };
  inform(
    "Save this rule in your project",
    h("p", {}, `${why} Nothing has been written.`),
    copyable("Save a file with this name, from the project's root", "the name", file),
    copyable("With this text", "the text", text, button("Download", download, { class: "quiet" })),
    copyable(
      "Or run this in the project",
      "the command",
      `carryover keep --session ${short(branch.id)} ${line.id}`,
    ),
  );
}

/** @param {string} label @param {string} what @param {string} text @param {HTMLElement[]} buttons */
function copyable(label, what, text, ...buttons) {
  const shown = h("pre", {}, text);
  const status = h("small", { role: "status" });
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      status.textContent = "Copied.";
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      getSelection()?.selectAllChildren(shown);
      status.textContent = "Selected; copy it with the keyboard.";
    }
  };
  const copier = button("Copy", copy, { class: "quiet", "aria-label": `Copy ${what}` });
  return h(
    "div",
    {},
    h("div", { class: "controls spread" }, h("p", {}, label), ...buttons, copier),
    shown,
    status,
  );
}
