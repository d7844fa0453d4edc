// Sends an edit of a session, draws the page again, and says what came of it.

/** @import { Api } from "./types" */
/** @import { View } from "./main.js" */
import { Refusal, call } from "./api.js";
import { complain, notify } from "./dialog.js";
import { button } from "./dom.js";
import { count } from "./format.js";

/** @typedef {ReturnType<typeof editor>} Editor */

/** The sessions with an edit under way. An edit outlasts the drawing that began it. @type {Set<string>} */
const saving = new Set();

/**
 * An edit is made on the revision that the page shows, so none lands on what the user has not seen.
 * @param {Api["Preview"]} preview @param {View["reload"]} reload
 */
export function editor({ branch, revision }, reload) {
  /**
   * @param {string} path
   * @param {object} body
   * @param {{ focus?: string, on?: number | null }} options `focus` is for when the pressed button goes.
   * @returns {Promise<Api["Edited"] | null>} Null if nothing was saved.
   */
  const send = async (path, body, { focus = "carried", on = revision } = {}) => {
    if (saving.has(branch)) {
      complain("The last edit is still being saved, so this one was not sent");
      return null;
    }
    saving.add(branch);
    notify("Saving…");
    try {
      /** @type {Api["Edited"]} */
      const edited = await call("POST", `branches/${branch}/${path}`, { if_revision: on }, body);
      await reload(focus);
      return edited;
    } catch (error) {
      const isStale = error instanceof Refusal && error.status === 409;
      if (isStale) await reload("carried");
      complain(
        isStale ? "The session changed meanwhile, so nothing was saved. This is how it stands now" : error,
      );
      return null;
    } finally {
      saving.delete(branch);
    }
  };

  /** @param {string} fact */
  const unforget = async (fact) => {
    // The notice offers it from a drawing that the forget itself has put out of date.
    const edited = await send("unforget", { fact }, { focus: `forget-${fact}`, on: null });
    if (edited) notify(outcome(edited, "Brought back"));
  };
  return {
    unforget,
    /** @param {string} text @param {string | null} kind @returns {Promise<boolean>} Whether it was saved. */
    async remember(text, kind) {
      const edited = await send("remember", { text, kind });
      if (edited) notify(outcome(edited, "Remembered"));
      return edited !== null;
    },
    /** @param {string} fact */
    async forget(fact) {
      const edited = await send("forget", { fact }, { focus: `unforget-${fact}` });
      if (edited)
        notify(
          outcome(edited, "Forgotten"),
          button("Undo", () => unforget(fact)),
        );
    },
    /** @param {number} earlier */
    async restore(earlier) {
      const edited = await send("restore", { revision: earlier });
      if (edited) notify(outcome(edited, "Restored"));
    },
  };
}

/** What was typed since the last compaction can change with no new revision. @param {Api["Edited"]} edited @param {string} done */
function outcome({ is_new, revision, changes, kept_out }, done) {
  const saved = is_new ? `${done}, as revision ${revision}.` : `${done}.`;
  const told = changes.length > 0 ? " The model is told at its next turn." : "";
  const left = kept_out > 0 ? ` Left out, as forgotten: ${count(kept_out, "line")}.` : "";
  return `${is_new || changes.length > 0 ? saved + told : "What is carried has not changed."}${left}`;
}
