// Opens and works the console's pages, for every test.

import assert from "node:assert/strict";
import { after, before } from "node:test";
import { browser, post } from "./stage.js";

/** @import { Browser, Page } from "playwright-core" */

export const MARKUP = "<img src=x onerror=alert(1)><b id=planted>bold";

/** @type {Browser} */
let chromium;
before(async () => (chromium = await browser()));
after(() => chromium.close());

/**
 * A page that fails its test if it throws, breaks its policy, opens an alert or asks another origin.
 * @param {import("node:test").TestContext} context
 * @param {string} admin
 * @param {{ key?: string, colorScheme?: "light" | "dark", width?: number }} options
 */
export async function open(context, admin, { key, colorScheme, width = 1280 } = {}) {
  const page = await chromium.newPage({ colorScheme, viewport: { width, height: 720 } });
  page.setDefaultTimeout(15_000);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on(
    "console",
    (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on(
    "request",
    (request) =>
      request
        .url()
        .replace(/^blob:/, "")
        .startsWith(admin) || faults.push(request.url()),
  );
  context.after(() => page.close().then(() => assert.deepEqual(faults, [])));
  await page.goto(admin);
  if (key) await signIn(page, key);
  return page;
}

/** @param {Page} page @param {string} key */
export async function signIn(page, key) {
  await page.getByLabel("A key of").fill(key);
  await page.keyboard.press("Enter");
}

/** @param {Page} page @param {string | RegExp} text */
export function sees(page, text) {
  return page.getByText(text).first().waitFor();
}

/** @param {Page} page @param {string} name */
export function go(page, name) {
  return page.getByRole("link", { name, exact: true }).click();
}

/** Presses Tab until the focus is on `name`, and then Enter. @param {Page} page @param {string} name */
export async function tabTo(page, name, key = "Enter") {
  for (let presses = 0; presses < 150; presses++) {
    await page.keyboard.press("Tab");
    const focused = await page.evaluate(
      () => document.activeElement.ariaLabel ?? document.activeElement.textContent,
    );
    if (focused === name) return page.keyboard.press(key);
  }
  assert.fail(`the keyboard does not reach ${name}`);
}

/** From the list. @param {Page} page @param {string} name The agent's id for it. */
export async function openSession(page, name) {
  await page
    .locator(".name", { has: page.locator("small").getByText(name, { exact: true }) })
    .getByRole("link")
    .click();
  await carried(page).waitFor();
}

/** @param {Page} page */
export function carried(page) {
  return page.getByRole("region", { name: "Carried if it compacted now" });
}

/** @param {Page | import("playwright-core").Locator} within @param {string} name */
export function press(within, name) {
  return within.getByRole("button", { name, exact: true }).click();
}

/** @param {Page | import("playwright-core").Locator} within @param {string} name Of a list. */
export function linesOf(within, name) {
  return within.getByRole("list", { name, exact: true }).locator(".text > bdi").allTextContents();
}

/** @param {Page} page */
export function focused(page) {
  return page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
}

/** Adds a fact to the page's session, as someone else would. @param {Page} page @param {string} text */
export async function rememberElsewhere(page, text) {
  const { origin, hash } = new URL(page.url());
  const reply = await post(`${origin}/v1/${hash.slice(2).split("?")[0]}/remember`, {}, { text });
  assert.equal(reply.status, 200);
}

/** Nothing sticks out of the screen, and nothing scrolls sideways within it. @param {Page} page @param {string} name */
export async function fits(page, name) {
  const wide = await page.evaluate(() =>
    [...document.querySelectorAll("html, body *:not(thead, thead *, input, option, svg *)")]
      .filter((it) => {
        const scrolls = it.matches("html") || /auto|scroll/.test(getComputedStyle(it).overflowX);
        return it.getBoundingClientRect().right > innerWidth || (scrolls && it.scrollWidth > it.clientWidth);
      })
      .map((it) => `${it.tagName} ${it.textContent.slice(0, 30)}`),
  );
  assert.deepEqual(wide, [], name);
}
