import { ask } from "./ask.js";

/**
 * The parts of Pi's extension API that are used here.
 * @typedef {{ type: string, customType?: string, data?: string, summary?: string }} Entry
 * @typedef {{ role: string, summary?: string, content?: { type: string, text?: string }[] }} Message
 * @typedef {{ getSessionId(): string, getBranch(): Entry[] }} Sessions
 * @typedef {{ cwd: string, model?: { id: string }, sessionManager: Sessions }} Context
 * @typedef {{
 *   session_start: object,
 *   input: { text: string, source: string },
 *   tool_result: { toolName: string, input: unknown },
 *   turn_end: { message: Message, entries: object[] },
 *   session_compact: { compactionEntry: Entry },
 *   context: { messages: Message[] },
 * }} Events
 * @typedef {{
 *   on<Name extends keyof Events>(name: Name, handle: (event: Events[Name], context: Context) => unknown): void,
 *   appendEntry(type: string, data: string): void,
 * }} Pi
 */

const BLOCK = "carryover-block";

/** @param {Context} context */
const about = ({ cwd, model, sessionManager }) => ({
  cwd,
  model: model?.id,
  session_id: sessionManager.getSessionId(),
});

/**
 * The block that was kept after the last compaction or, with none, that compaction.
 * @param {Context} context
 */
const opening = ({ sessionManager }) =>
  sessionManager.getBranch().findLast((entry) => entry.type === "compaction" || entry.customType === BLOCK);

/** @param {Pi} pi */
export default function (pi) {
  /** @type {object[]} */
  const calls = [];

  pi.on("session_start", async (_, context) => {
    const entry = opening(context);
    await ask("SessionStart", { ...about(context), compact_summary: entry?.data ?? entry?.summary });
  });

  pi.on("input", async ({ text, source }, context) => {
    if (source !== "extension") await ask("UserPromptSubmit", { ...about(context), prompt: text });
  });

  pi.on("tool_result", ({ toolName, input }) => void calls.push({ tool_name: toolName, tool_input: input }));

  pi.on("turn_end", async ({ message, entries }, context) => {
    const reply = message.content?.map((part) => part.text ?? "").join("\n");
    const content = await (calls.length > 0
      ? ask("PostToolBatch", { ...about(context), tool_calls: calls.splice(0) })
      : ask("Stop", { ...about(context), last_assistant_message: reply }));
    const entry = { type: "custom_message", customType: "carryover", content, display: false };
    return content ? { entries: [...entries, entry] } : undefined;
  });

  pi.on("session_compact", async ({ compactionEntry }, context) => {
    const block = await ask("PostCompact", { ...about(context), compact_summary: compactionEntry.summary });
    if (block) pi.appendEntry(BLOCK, block);
  });

  // The summary has been saved by then, so the block joins it in each request.
  pi.on("context", ({ messages }, context) => {
    const block = opening(context)?.data;
    /** @param {Message} message */
    const withBlock = (message) =>
      message.role === "compactionSummary"
        ? { ...message, summary: `${message.summary}\n\n${block}` }
        : message;
    return block ? { messages: messages.map(withBlock) } : undefined;
  });
}
