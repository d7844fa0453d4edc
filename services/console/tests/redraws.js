// What the user has typed, chosen, focused or selected outlasts every redraw.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { focused, go, linesOf, open, openSession, press, rememberElsewhere, sees } from "./pages.js";
import { compact, up } from "./stage.js";

/** @import { Page } from "playwright-core" */

/** Holds back the replies to some requests, until the function that it returns is called. @param {Page} page @param {string} glob */
async function hold(page, glob) {
  let release = () => {};
  const released = new Promise((resolve) => (release = resolve));
  await page.route(glob, (route) => released.then(() => route.continue()));
  return release;
}

/** @param {import("playwright-core").Locator} field */
function stateOf(field) {
  return field.evaluate((it) => [
    it.value,
    it.selectionStart,
    it.selectionEnd,
    it === document.activeElement,
  ]);
}

describe("across a redraw", () => {
  /** @type {Awaited<ReturnType<typeof up>>} */
  let served;
  before(async () => (served = await up([])));
  after(() => served.stop());

  /** @param {import("node:test").TestContext} context @param {string} id */
  const begin = async (context, id, on = served) => {
    await compact(on.gateway, id, "Never push.");
    const page = await open(context, on.admin);
    await openSession(page, id);
    return { page, fact: page.getByLabel("A fact to remember"), kind: page.getByLabel("Its kind") };
  };

  test("a rejected alternative that is retried after a conflict is saved as one", async (context) => {
    const { page, fact, kind } = await begin(context, "conflict");
    await fact.fill("Use MongoDB.");
    await kind.selectOption({ label: "Rejected alternative" });
    await rememberElsewhere(page, "Always lint.");
    const [refused] = await Promise.all([page.waitForResponse("**/remember?*"), press(page, "Remember")]);
    assert.equal(refused.status(), 409);
    await sees(page, "nothing was saved");
    await sees(page, "Always lint.");
    assert.equal(await page.getByText("Use MongoDB.").count(), 0);
    assert.equal(await focused(page), "Remember");
    await page.keyboard.press("Enter");
    await sees(page, "Remembered, as revision 3");
    assert.deepEqual(await linesOf(page, "Rejected alternatives"), ["Use MongoDB."]);
    assert.deepEqual([await fact.inputValue(), await kind.inputValue()], ["", ""]);
  });

  test("what is typed while an edit is saved stays, with its selection", async (context) => {
    const { page, fact, kind } = await begin(context, "meanwhile");
    const release = await hold(page, "**/remember?*");
    await fact.fill("Always lint.");
    await page.keyboard.press("Enter");
    await page.getByRole("searchbox").fill("half a wo");
    await kind.selectOption("open_question");
    await fact.fill("Which port?");
    await fact.evaluate((field) => field.setSelectionRange(6, 10));
    release();
    await sees(page, "Remembered, as revision 2");
    assert.deepEqual(await stateOf(fact), ["Which port?", 6, 10, true]);
    assert.equal(await kind.inputValue(), "open_question");
    assert.equal(await page.getByRole("searchbox").inputValue(), "half a wo");
  });

  test("a word that an input method has begun is not cut short", async (context) => {
    const { page, fact } = await begin(context, "composing");
    const release = await hold(page, "**/revisions");
    await rememberElsewhere(page, "Always lint.");
    await press(page, "Refresh");
    await fact.focus();
    const keyboard = await page.context().newCDPSession(page);
    await keyboard.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
    release();
    await page.waitForResponse("**/revisions");
    await page.waitForTimeout(200);
    await keyboard.send("Input.insertText", { text: "日本" });
    await sees(page, "Always lint.");
    assert.deepEqual(await stateOf(fact), ["日本", 2, 2, true]);
  });

  test("a dialog returns the focus to its button, though that was drawn again", async (context) => {
    const { page } = await begin(context, "behind");
    const release = await hold(page, "**/revisions");
    await rememberElsewhere(page, "Always lint.");
    await press(page, "Refresh");
    await press(page.locator("#carried"), "Explain: Never push.");
    await page.getByRole("dialog").waitFor();
    release();
    await sees(page, "Always lint.");
    await page.keyboard.press("Escape");
    await page.locator("dialog").waitFor({ state: "detached" });
    assert.equal(await focused(page), "Explain: Never push.");
  });

  test("a search keeps what is typed while it runs, and Back shows the earlier words", async (context) => {
    const page = await open(context, served.admin);
    const words = page.getByRole("searchbox");
    const release = await hold(page, "**/recall?*");
    await words.fill("never");
    await page.keyboard.press("Enter");
    await page.keyboard.type(" push ");
    release();
    await sees(page, "Typed sentences that match");
    assert.deepEqual(await stateOf(words), ["never push ", 11, 11, true]);
    await page.keyboard.press("Enter");
    await page.locator("#words[value='never push']").waitFor();
    await page.goBack();
    await page.locator("#words[value=never]").waitFor();
    assert.equal(await words.inputValue(), "never");
  });

  test("a poll keeps the selected text", async (context) => {
    const page = await open(context, served.admin);
    await go(page, "Queues");
    const text = await page.getByText("The model tier is off").elementHandle();
    await text.evaluate(({ firstChild }) => getSelection().setBaseAndExtent(firstChild, 4, firstChild, 14));
    await page.waitForFunction((old) => !old.isConnected, text);
    assert.equal(await page.evaluate(() => getSelection().toString()), "model tier");
  });

  test("a draft outlasts an outage, and does not follow to another session", async (context) => {
    const own = await up([]);
    context.after(() => own.stop());
    await compact(own.gateway, "other", "Never pull.");
    const { page, fact } = await begin(context, "outage", own);
    const first = page.url();
    await go(page, "Sessions");
    await openSession(page, "other");
    await fact.fill("For the other one.");
    await page.goto(first);
    await page.getByRole("heading", { name: "Never push." }).waitFor();
    assert.equal(await fact.inputValue(), "");
    await fact.fill("Always lint.");
    await own.stop();
    await press(page, "Refresh");
    await sees(page, "Carryover does not answer");
    assert.equal(await fact.inputValue(), "Always lint.");
  });
});
