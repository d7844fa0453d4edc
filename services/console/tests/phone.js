// Every page and dialog on a narrow screen.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { carried, fits, go, open, openSession, press, rememberElsewhere, sees } from "./pages.js";
import { demo, session, up } from "./stage.js";

/** @import { Locator } from "playwright-core" */

const LONG = "Unbroken".repeat(12);

/** @param {Locator} one @param {Locator} other */
async function isAbove(one, other) {
  return (await one.boundingBox()).y < (await other.boundingBox()).y;
}

describe("on a narrow screen", () => {
  /** @type {Awaited<ReturnType<typeof demo>>} */
  let served;
  before(async () => (served = await demo()));
  after(() => served.stop());

  test("the facts come before the tiles, which lead only on a wide screen", async (context) => {
    const page = await open(context, served.admin, { width: 375 });
    const tiles = page.locator(".tiles");
    assert.equal(await isAbove(page.getByRole("table"), tiles), true);
    await openSession(page, "orders-service");
    assert.equal(await isAbove(carried(page), tiles), true);
    await page.setViewportSize({ width: 1280, height: 720 });
    assert.equal(await isAbove(tiles, carried(page)), true);
  });

  for (const width of [375, 800]) {
    test(`no page or dialog scrolls sideways at ${width} px`, async (context) => {
      const page = await open(context, served.admin, { width });
      /** @param {string} button @param {string} text */
      const dialogFits = async (button, text) => {
        await page.getByRole("button", { name: button }).first().click();
        await page.getByRole("dialog").getByText(text).first().waitFor();
        await fits(page, button);
        await page.keyboard.press("Escape");
      };
      await sees(page, "over the lifetime");
      await fits(page, "Sessions");
      await openSession(page, "orders-service");
      await rememberElsewhere(page, `Never edit ${LONG}.`);
      await press(page, "Refresh");
      await sees(page, LONG);
      await fits(page, "a session");
      await dialogFits("Explain: the last invoice", "Paid by");
      await dialogFits(`Keep: Never edit ${LONG}`, "Nothing has been written");
      await dialogFits("Restore revision 1", "Removes");
      await dialogFits("Compare revision 1", "Added");
      await dialogFits("Hand off", "The full path");
      await go(page, "Sessions");
      await page.getByLabel("Search sessions and facts").fill("never");
      await page.keyboard.press("Enter");
      await page.locator(".found").getByText(LONG).waitFor();
      await fits(page, "a search");
      await openSession(page, "billing-migration");
      await dialogFits("Keep: ", "into your repository");
      await dialogFits("Hand off", "goes to the next session");
      for (const [name, text] of [
        ["Spend", "By model"],
        ["Budgets", "80% used"],
        ["Prices", "A route or a leg"],
        ["Statements", "provisional"],
        ["Month end", "could still change"],
        ["Queues", "Leg records"],
        ["Reviews", "A different record"],
      ]) {
        await go(page, name);
        await sees(page, text);
        await fits(page, name);
      }
      await page.locator("summary").first().click();
      await fits(page, "an unfolded review");
      await dialogFits("Accept: Conflict", "Charged after");
      await dialogFits("Correct: Unknown cost", "Cache reads");
      await go(page, "Month end");
      await page.getByLabel("The provider's usage").setInputFiles(served.report);
      await sees(page, "could explain it");
      await fits(page, "a comparison");
      await dialogFits("Close 20", "frozen for good");
      await page.locator(".tile strong a").first().click();
      await sees(page, "Back to Spend");
      await dialogFits("Leg ", "Booked in");
      await fits(page, "Legs");
    });
  }

  test("long names and owners fit too", async (context) => {
    const own = await up([]);
    context.after(() => own.stop());
    await session(own.gateway, "a-long-name-".repeat(8), { project: own.project(LONG) }).say(
      `Never edit ${LONG}.`,
    );
    const page = await open(context, own.admin, { width: 375 });
    await page.goto(`${own.admin}/console/#/branches?tenant=local`);
    await sees(page, "Whose");
    await fits(page, "Sessions");
    await go(page, LONG);
    await sees(page, "All projects");
    await fits(page, "a project");
    await openSession(page, "a-long-name-".repeat(8));
    await fits(page, "a session");
  });
});
