// A month's end, in its order: what waits, the provider's report, the check of the books, and the close.
// Totals are to the cent, as on the statements.

/** @import { Api } from "./types" */
/** @import { View } from "./main.js" */
import { call, get } from "./api.js";
import { actions, complain, dialog, notify } from "./dialog.js";
import { button, card, form, h, heading, messageOf, muted, said, tile, tiles } from "./dom.js";
import { actorField, field } from "./fields.js";
import { cents, count, exact, number } from "./format.js";
import { address, monthIn, monthPicker } from "./period.js";
import { offersToReprice } from "./prices.js";
import { reconcileCard } from "./reconcile.js";

/** @param {View} view */
export async function closePage({ query, reload }) {
  const [month, done] = [monthIn(query), () => reload("")];
  /** @type {Api["Closing"]} */
  const closing = await get(`closes/${month}`);
  const state = closing.close ? "is closed" : "is open";
  return [
    heading("Month end", `${month} ${state}.`, monthPicker("close", month)),
    figures(closing),
    ...(closing.close ? [] : [waiting(closing, done)]),
    await reconcileCard(month, done),
    verifyCard(),
    closeCard(closing, done),
  ];
}

/** @param {Api["Closing"]} closing */
function figures({ month, legs, cost, statements_total, unknown_legs, unknown_reserved }) {
  return tiles(
    tile("Legs", number(legs), { href: address("legs", { month }) }),
    tile("Cost at the provider", cents(cost), { href: address("spend", { month }) }),
    tile("The statements total", cents(statements_total), { href: address("statements", { month }) }),
    tile("Legs of unknown cost", number(unknown_legs), {
      note: unknown_legs > 0 && `at most ${exact(unknown_reserved)}, and not charged`,
      href: address("legs", { month, only: "unknown" }),
    }),
  );
}

/** Empty if nothing does. @param {Api["WaitingAtClose"]} waiting */
function whatWaits({ reviews, open_legs, outdated_legs = 0 }) {
  return [
    reviews > 0 && count(reviews, "review"),
    open_legs > 0 && count(open_legs, "open leg"),
    outdated_legs > 0 && `${count(outdated_legs, "leg")} to reprice`,
  ]
    .filter(Boolean)
    .join(" and ");
}

/** @param {Api["Closing"]} closing @param {() => unknown} done */
function waiting({ waiting, outdated }, done) {
  const what = whatWaits(waiting);
  const link = waiting.reviews > 0 && h("a", { href: "#/reviews" }, "Go to the reviews");
  return card(
    "What waits",
    what ? h("p", {}, `${what} could still change this month. `, link) : muted("Nothing."),
    ...offersToReprice(outdated, done),
  );
}

function verifyCard() {
  const result = h("div", { role: "status" });
  const verify = async () => {
    if (start.ariaBusy) return;
    start.ariaBusy = "true";
    result.replaceChildren(muted("Reading every leg and entry…"));
    try {
      /** @type {Api["Verification"]} */
      const { legs, fault_count, faults } = await get("verification");
      const list = faults.map((fault) => h("p", { class: "bad" }, said(fault)));
      const verdict =
        fault_count === 0
          ? `The books balance, and every total follows from their ${count(legs, "leg")}.`
          : `The books have ${count(fault_count, "fault")}.`;
      result.replaceChildren(h("p", {}, verdict), ...list);
    } catch (error) {
      result.replaceChildren(h("p", { class: "bad" }, messageOf(error)));
    }
    start.ariaBusy = null;
  };
  const start = button("Verify", verify);
  const what = muted("This prices every leg again from its record, and compares that with the journal.");
  return card("Check the books", h("div", { class: "controls spread" }, what, start), result);
}

/** @param {Api["Closing"]} closing @param {() => unknown} done */
function closeCard({ month, close, obstacle }, done) {
  if (close) {
    const at = `${close.closed_at.slice(0, 16).replace("T", " ")} UTC`;
    const link = h("a", { href: address("statements", { month }) }, "Its statements are final.");
    return card("Close", h("p", {}, `${month} was closed by `, said(close.closed_by), ` at ${at}. `, link));
  }
  if (obstacle) return card("Close", muted(`It cannot be closed yet: ${obstacle.replace(/^month: /, "")}.`));
  const what = muted(
    "A closed month cannot be reopened. What is corrected later is booked in the open month.",
  );
  const start = button(`Close ${month}`, () => confirm(month, done), { class: "primary" });
  return card("Close", h("div", { class: "controls spread" }, what, start));
}

/** It asks the ledger again, so that what is agreed to is what stands now. @param {string} month @param {() => unknown} done */
async function confirm(month, done) {
  /** @type {Api["Closing"] | undefined} */
  const closing = await get(`closes/${month}`).catch(complain);
  if (!closing) return;
  const [what, actor] = [whatWaits(closing.waiting), actorField()];
  const consent = what && field(`Close it with ${what} still waiting`, { type: "checkbox", required: true });
  const submit = async () => {
    const accept_waiting = Object.values(closing.waiting).reduce((all, some) => all + some);
    try {
      await call("POST", `closes/${month}`, { accept_waiting, as_of: closing.as_of, actor: actor.value() });
      box.close();
      notify(`${month} is closed.`);
    } catch (error) {
      box.close();
      complain(error);
    }
    done();
  };
  const buttons = actions(
    button("Cancel", () => box.close(), { autofocus: true }),
    h("button", { class: "primary" }, "Close for good"),
  );
  const fields = form(submit, { class: "stack" }, consent && consent.node, actor.node, buttons);
  const box = dialog(
    `Close ${month}?`,
    muted("These figures are frozen for good."),
    figures(closing),
    fields,
  );
}
