// The dialog in which every correction is made: its effect is shown first, and it is signed with a
// reason and a name.

/** @import { Api } from "./types" */
/** @import { Child } from "./dom.js" */
import { call } from "./api.js";
import { actions, dialog, inform, notify } from "./dialog.js";
import { button, form, h, messageOf, muted, said } from "./dom.js";
import { actorField, field, fieldRow } from "./fields.js";
import { count, exact } from "./format.js";
import { table } from "./table.js";

/**
 * @param {string} title
 * @param {object} how
 * @param {Child[]} [how.fields]
 * @param {boolean} [how.isComplete] The fields are filled in already, so the effect is shown at once.
 * @param {(shown?: Api["Effect"]) => object} how.change What the fields ask for, once `shown` was agreed to.
 * @param {() => unknown} how.done
 */
export function correct(title, { fields = [], isComplete, change, done }) {
  const details = h("fieldset", { class: "stack" }, ...fields);
  const [reason, actor] = [
    field("Reason", { required: true, maxlength: 1000, pattern: ".*\\S.*" }),
    actorField(),
  ];
  const result = h("div", { class: "stack", role: "status" });
  const go = h("button", { class: "primary" });
  /** The effect on the screen, while it is that of the fields as they stand. @type {Api["Effect"] | undefined} */
  let shown;
  let asked = 0;
  /** @param {Child[]} nodes @param {Api["Effect"]} [effect] */
  const show = (nodes, effect) => {
    asked++;
    shown = effect?.state === "preview" ? effect : undefined;
    result.replaceChildren(...nodes.flatMap((node) => node || []));
    go.textContent = shown ? "Make the correction" : "Show the effect";
    go.disabled = false;
    // A preview needs neither.
    reason.input.required = actor.input.required = Boolean(shown);
  };
  const submit = async () => {
    if (go.disabled) return;
    const [agreed, preview, turn] = [shown, !shown, ++asked];
    go.disabled = true;
    details.disabled = !preview;
    try {
      const body = { change: change(shown), reason: reason.value(), actor: actor.value(), preview };
      /** @type {Api["Effect"]} */
      const effect = await call("POST", "corrections", {}, body);
      if (effect.state === "made") {
        box.close();
        const isAsShown = JSON.stringify({ ...agreed, state: effect.state }) === JSON.stringify(effect);
        if (isAsShown) notify("Done: ", said(effect.summary), ".");
        else inform("It is made, but the books had changed meanwhile", ...described(effect));
        done();
      } else if (turn === asked) {
        show(described(effect), effect);
        if (shown) reason.input.focus({ preventScroll: true });
        result.scrollIntoView({ block: "nearest" });
      }
    } catch (error) {
      if (turn === asked) show([h("p", { class: "bad", role: "alert" }, messageOf(error))]);
    }
    details.disabled = false;
  };
  details.addEventListener("input", () => show([]));
  details.hidden = fields.length === 0;
  const buttons = actions(
    button("Cancel", () => box.close()),
    go,
  );
  const all = form(submit, { class: "stack" }, details, result, fieldRow(reason.node, actor.node), buttons);
  const box = dialog(title, all);
  box.classList.add("roomy");
  show([]);
  if (details.hidden || isComplete) void submit();
}

/** @param {Api["Effect"]} effect */
function described({ summary, state, legs, reviews, data, total, notes }) {
  const counts = [legs > 0 && count(legs, "leg"), reviews > 0 && count(reviews, "review")].filter(Boolean);
  /** A credit or a debit has no leg, and so no before and after. @template T @param {T[]} three */
  const shown = (three) => three.slice(legs > 0 ? 0 : 2);
  /** @param {Api["EffectFigures"]} figures */
  const amounts = (figures) =>
    shown([figures.charged_before, figures.charged_after, figures.change]).map(exact);
  const rows = data.map((line) => [said(line.tenant), line.booked_in, ...amounts(line)]);
  if (rows.length > 1) rows.push([h("strong", {}, "Total"), "", ...amounts(total)]);
  return [
    h(
      "p",
      {},
      h("strong", {}, said(summary), "."),
      counts.length > 0 && ` It changes ${counts.join(" and ")}.`,
    ),
    state === "unchanged" && h("p", {}, "There is nothing to change."),
    ...notes.map((note) => muted(said(note))),
    rows.length > 0 &&
      table(["Tenant", "Booked in", ...shown(["#Charged before", "#Charged after", "#Change"])], rows),
    total.cost_before !== total.cost_after &&
      muted(
        `Their known cost at the provider goes from ${exact(total.cost_before)} to ${exact(total.cost_after)}.`,
      ),
  ];
}
