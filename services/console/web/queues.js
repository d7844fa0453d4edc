// The health of the queues, read again every few seconds.

/** @import { Api } from "./types" */
/** @import { View } from "./main.js" */
import { get } from "./api.js";
import { card, h, heading, messageOf, table } from "./dom.js";
import { count, number } from "./format.js";

const EVERY_MS = 5000;
/** The share of its capacity from which a queue is said to be filling up. */
const FILLING = 0.01;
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
/** @type {["publications" | "barriers", string, string][]} */
const COUNTS = [
  ["publications", "stored", "Jobs that the queue took"],
  ["publications", "full", "Jobs that a full queue refused"],
  ["publications", "failed", "Jobs that did not reach the queue"],
  ["barriers", "in_time", "Summaries whose work ended in time"],
  ["barriers", "expired", "Summaries that went on at the barrier"],
];

/** @param {View} view */
export async function queuesPage({ left }) {
  const live = h("div", {}, ...health(await get("queues")));
  /** @param {unknown} error */
  const failed = (error) => [h("p", { class: "card bad", role: "alert" }, messageOf(error))];
  const again = async () => {
    if (left.aborted) return;
    live.replaceChildren(...(await get("queues").then(health, failed)));
    setTimeout(again, EVERY_MS);
  };
  setTimeout(again, EVERY_MS);
  return [heading("Queues", "The model tier's work in hand, read every five seconds."), live];
}

/** @param {Api["Queues"]} queues */
function health(queues) {
  const off =
    !queues.model_tier && h("p", { class: "card" }, "The model tier is off, so this process queues no job.");
  const rows = COUNTS.flatMap(([group, name, label]) => {
    const counted = queues[group][name];
    return counted === undefined ? [] : [[label, number(counted)]];
  });
  const own = rows.length > 0 && card("This gateway, since it started", table(["What", "#Count"], rows));
  const cards = queues.data.map((one) => queue(one, queues.unavailable[one.topic]));
  return [h("div", { class: "stack" }, off, h("div", { class: "columns" }, ...cards), own)];
}

/** @param {Api["QueueFacts"]} facts @param {string | undefined} why */
function queue({ topic, messages, capacity }, why) {
  const [title, meaning, fix] = TOPICS[topic] ?? [topic, "", ""];
  if (messages === null)
    return card(
      title,
      h("p", { class: "figure unavailable" }, "unavailable"),
      h("p", { class: "muted" }, messageOf(why)),
    );
  const isFilling = messages >= capacity * FILLING;
  const state = isFilling ? "filling up" : messages > 0 ? "has work" : "drained";
  return card(
    title,
    h(
      "p",
      { class: "figure" },
      count(messages, "message"),
      h(
        "span",
        { class: `badge ${isFilling ? "waiting" : messages > 0 ? "in_progress" : "completed"}` },
        state,
      ),
    ),
    h("meter", { value: messages, max: capacity, "aria-label": "Share of its capacity" }),
    h("p", { class: "muted" }, `${meaning} There is room for ${number(capacity)}. `, isFilling && fix),
  );
}
