// Hand off, which gives what a session carries to the next session in a project.

/** @import { Api } from "./types" */
/** @import { Query } from "./api.js" */
/** @import { View } from "./main.js" */
import { call, get } from "./api.js";
import { actions, complain, confirmed, dialog, notify } from "./dialog.js";
import { button, form, h, muted } from "./dom.js";
import { count } from "./format.js";
import { mention, ownerOf, projectLink } from "./names.js";

/** A handoff to any other path would wait for ever. */
const FULL_PATH = String.raw`\s*(/|\\|[A-Za-z]:).*`;

/** @param {Query} where A project, and whose it is. @returns {Promise<Api["WaitingHandoff"]>} */
export function waitingIn(where) {
  return get("handoff", where);
}

/** @param {string} branch @param {View["reload"]} reload */
export function handOffButton(branch, reload) {
  return button("Hand off", () => handOff(branch, reload).catch(complain), { id: "hand-off" });
}

/** @param {string} id @param {View["reload"]} reload */
async function handOff(id, reload) {
  /** @type {[Api["BranchFacts"], Api["Preview"]]} */
  const [branch, { lines }] = await Promise.all([get(`branches/${id}`), get(`branches/${id}/preview`)]);
  if (lines.length === 0) return complain("This session carries nothing, so there is nothing to hand off");
  const project = branch.project ?? (await askForProject(branch));
  if (!project) return;
  const { from } = await waitingIn({ project, ...ownerOf(branch) });
  const isAgreed = await confirmed(
    "Hand this session off?",
    "Hand off",
    h(
      "p",
      {},
      `What it carries, now ${count(lines.length, "line")}, goes to the next session that starts in:`,
    ),
    h("pre", {}, project),
    from && from.id !== id && h("p", {}, "It takes the place of the handoff of ", mention(from), "."),
    muted("That session may be in any agent. Nothing is written to the repository."),
  );
  if (!isAgreed) return;
  notify("Saving…");
  await call("POST", `branches/${id}/handoff`, {}, { project });
  await reload("hand-off");
  notify("Handed off to the next session in ", projectLink(branch, project), ".");
}

/** @param {Api["BranchSummary"]} branch @returns {Promise<string>} Empty if the user gave up. */
async function askForProject(branch) {
  /** @type {Api["PageOfBranchSummary"]} */
  const { data } = await get("branches", ownerOf(branch));
  const known = [...new Set(data.flatMap((one) => one.project ?? []))];
  const path = h("input", {
    id: "project",
    list: "projects",
    required: true,
    pattern: FULL_PATH,
    title: "A path from the root, such as /home/ann/shop",
  });
  const box = dialog(
    "Hand off to which project?",
    form(
      () => box.close(path.value.trim().replace(/(?<=.)\/+$/, "")),
      { class: "stack" },
      muted("The agent has not said which project this session is in."),
      h("label", { for: "project" }, "The full path of the project's root"),
      path,
      h("datalist", { id: "projects" }, ...known.map((value) => h("option", { value }))),
      actions(
        button("Cancel", () => box.close()),
        h("button", { class: "primary" }, "Continue"),
      ),
    ),
  );
  return new Promise((resolve) => box.addEventListener("close", () => resolve(box.returnValue)));
}

/**
 * Says which handoff waits in a project, if any does.
 * @param {Api["WaitingHandoff"] | null} waiting
 * @param {View} view
 * @param {string} [shown] The session whose page this is.
 */
export function handoffBanner(waiting, { mayEdit, reload }, shown) {
  if (!waiting?.from) return [];
  const { from, project } = waiting;
  const cancel = async () => {
    const where = { project, ...ownerOf(from) };
    const isSame = (await waitingIn(where)).from?.id === from.id;
    if (isSame) await call("DELETE", "handoff", where);
    await reload("hand-off");
    if (isSame) notify("The handoff is called off.");
    else complain("That handoff no longer waits, so nothing was changed");
  };
  const source = from.id === shown ? "this session" : mention(from);
  return [
    h(
      "section",
      { class: "banner controls spread", "aria-label": "Handoff" },
      h("p", {}, "The next session in ", projectLink(from, project), " starts from ", source, "."),
      mayEdit && button("Call it off", () => cancel().catch(complain)),
    ),
  ];
}
