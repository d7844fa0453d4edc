// The health of the queues, read again every few seconds.

/** @import { Api } from "./types" */
/** @import { View } from "./main.js" */
import { get } from "./api.js";
import { card, h, heading, messageOf, tile, tiles } from "./dom.js";
import { count, number } from "./format.js";
import { redraw } from "./redraw.js";

const EVERY_MS = 5000;
/** A queue that has not shrunk in this many readings is said not to drain. */
const STUCK_AFTER = 18;
/** @type {Record<string, [string, string, string] | undefined>} */
const TOPICS = {
  jobs: [
    "Jobs",
    "Compactions that a worker has yet to finish.",
    "Add workers, or check that they reach the store and the ledger.",
  ],
  legs: [
    "Leg records",
    "Model calls that the ledger has yet to settle.",
    "Check that the ledger reaches its database.",
  ],
};
/** @type {["publications" | "barriers", string, string, string][]} */
const COUNTS = [
  ["publications", "stored", "Jobs queued", "for the model tier"],
  ["publications", "full", "Jobs refused", "by a full queue"],
  ["publications", "failed", "Jobs lost", "on the way to the queue"],
  ["barriers", "in_time", "Summaries in time", "with all their work done"],
  ["barriers", "expired", "Summaries at the barrier", "without the model's facts"],
];

/** @param {View} view */
export async function queuesPage({ left }) {
  /** Each queue's readings since it last shrank or was empty. @type {Map<string, number[]>} */
  const readings = new Map();
  const read = async () => health(await get("queues"), readings);
  const live = h("div", {}, await read());
  /** @param {unknown} error */
  const failed = (error) => h("p", { class: "card bad", role: "alert" }, messageOf(error));
  const again = async () => {
    if (left.aborted) return;
    redraw(live, [await read().catch(failed)]);
    setTimeout(again, EVERY_MS);
  };
  setTimeout(again, EVERY_MS);
  return [heading("Queues", "The model tier's work in hand, read every five seconds."), live];
}

/** @param {Api["Queues"]} queues @param {Map<string, number[]>} readings */
function health(queues, readings) {
  const off =
    !queues.model_tier && h("p", { class: "card" }, "The model tier is off, so this process queues no job.");
  const counts = COUNTS.flatMap(([group, name, label, note]) => {
    const counted = queues[group][name];
    return counted === undefined ? [] : [tile(label, number(counted), { note })];
  });
  const cards = queues.data.map((one) => {
    const earlier = readings.get(one.topic) ?? [];
    const since =
      one.messages && one.messages >= (earlier.at(-1) ?? 0)
        ? [...earlier, one.messages].slice(-STUCK_AFTER)
        : [];
    readings.set(one.topic, since);
    return queue(one, since.length === STUCK_AFTER, queues.unavailable[one.topic]);
  });
  const own = counts.length > 0 ? [h("h2", {}, "This gateway, since it started"), tiles(...counts)] : [];
  return h("div", { class: "stack" }, off, h("div", { class: "columns" }, ...cards), ...own);
}

/** @param {Api["QueueFacts"]} facts @param {boolean} isStuck @param {string | undefined} why */
function queue({ topic, messages, capacity }, isStuck, why) {
  const [title, meaning, fix] = TOPICS[topic] ?? [topic, "", ""];
  if (messages === null)
    return card(
      title,
      h("p", { class: "figure unavailable" }, "unavailable"),
      h("p", { class: "muted" }, messageOf(why)),
    );
  const [state, tone] = isStuck
    ? ["not draining", "waiting"]
    : messages > 0
      ? ["has work", "in_progress"]
      : ["drained", "completed"];
  return card(
    title,
    h("p", { class: "figure" }, count(messages, "message"), h("span", { class: `badge ${tone}` }, state)),
    h("p", { class: "muted" }, `${meaning} It holds up to ${number(capacity)}.`),
    isStuck && h("p", { role: "alert" }, fix),
  );
}
