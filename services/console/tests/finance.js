// A month's close, by an analyst who has the console and a finance key.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, describe, test } from "node:test";
import { go, open, press, sees } from "./pages.js";
import { demo, post, up } from "./stage.js";

/** @import { Locator, Page } from "playwright-core" */

/** Each tenant's input and output tokens in November 2025. */
const MONTH = {
  acme: [40_000_000, 30_000_000],
  beta: [30_000_000, 25_000_000],
  gamma: [15_154_444, 16_693_111],
};
const LEGS_OF_EACH = 300;

/** The legs, and the provider's report of what they cost at 1 USD in and 5 out. */
function november() {
  const legs = Object.entries(MONTH).flatMap(([tenant, tokens], index) =>
    Array.from({ length: LEGS_OF_EACH }, (_, at) => {
      const [input_tokens, output_tokens] = tokens.map(
        (all) => Math.floor(all / LEGS_OF_EACH) + Number(at < all % LEGS_OF_EACH),
      );
      const id = String(index * LEGS_OF_EACH + at).padStart(32, "0");
      return {
        ...{
          call_id: id,
          b_leg_id: id,
          attempt_seq: 1,
          outcome: "winner",
          usage: { input_tokens, output_tokens },
        },
        ...{ source: "provider_reported", authority: "authoritative", role: "compaction_summarizer" },
        ...{ tenant, principal: "ana", route: "main", model: "small", provider_account: "account" },
        started_at: new Date(Date.UTC(2025, 10, (at % 30) + 1, 12)).toISOString(),
      };
    }),
  );
  const rows = legs.map(({ started_at, usage }) => {
    const start = `${started_at.slice(0, 10)},small`;
    return `${start},input,${usage.input_tokens}E-6\n${start},output,${5 * usage.output_tokens}E-6\n`;
  });
  return { legs, bill: `usage_date_utc,model,token_type,cost_usd\n${rows.join("")}` };
}

/** @param {Page | Locator} within @param {Record<string, string>} values By their labels. */
async function fill(within, values) {
  for (const [label, value] of Object.entries(values))
    await within.getByLabel(label, { exact: true }).fill(value);
}

/** Signs the correction in the open dialog, once it has shown `effect`. @param {Page} page @param {string | RegExp} effect */
async function sign(page, effect) {
  const dialog = page.getByRole("dialog");
  await dialog.getByText(effect).first().waitFor();
  await fill(dialog, { Reason: "Checked with the provider", "Your name": "Ana" });
  await press(dialog, "Make the correction");
  await dialog.waitFor({ state: "detached" });
}

/** @param {Page} page @param {string} name @param {string} month */
async function goToMonth(page, name, month) {
  await go(page, name);
  await page.getByRole("heading", { name, level: 1 }).waitFor();
  await fill(page, { Month: month });
  await press(page, "Show");
}

/** Its name and its text. @param {Page} page @param {string} button */
async function download(page, button) {
  const [file] = await Promise.all([page.waitForEvent("download"), press(page, button)]);
  return { name: file.suggestedFilename(), text: readFileSync(await file.path(), "utf8") };
}

/** @param {Page} page @param {string} label @param {string} value */
function tileShows(page, label, value) {
  const tile = page.locator("main .tile", { has: page.locator("dt").getByText(label, { exact: true }) });
  return tile.locator("strong").getByText(value, { exact: true }).waitFor();
}

describe("with a price typed as 10 for 1", () => {
  /** @type {Awaited<ReturnType<typeof up>>} */
  let served;
  before(async () => (served = await up(["finance", "worker"])));
  after(() => served.stop());

  test("it is found, put right and closed at the true total, in the console alone", async (context) => {
    const [page, { legs, bill }] = [await open(context, served.admin, { key: "finance" }), november()];
    const dialog = page.getByRole("dialog");
    await go(page, "Prices");
    await press(page, "Set a price");
    await fill(dialog, { Model: "small", From: "2025-11-01", Input: "10", Output: "$5" });
    await press(dialog, "Save");
    await press(dialog, "Close");
    assert.equal(
      (await post(`${served.admin}/v1/legs`, { authorization: "Bearer worker" }, legs)).status,
      200,
    );

    await goToMonth(page, "Month end", "2025-11");
    await tileShows(page, "The statements total", "$1,210.01");
    // As a spreadsheet saves "Unicode text".
    const buffer = Buffer.from(`\ufeff${bill.replaceAll(",", "\t")}`, "utf16le");
    await page
      .getByLabel("The provider's usage")
      .setInputFiles({ name: "bill.txt", mimeType: "text/plain", buffer });
    await sees(page, "30 gaps, worth $766.389996");
    assert.equal(await page.getByRole("region", { name: "Gaps" }).locator("tbody tr").count(), 30);
    assert.equal(await page.getByRole("region", { name: "Matches" }).isVisible(), false);

    await go(page, "Prices");
    await press(page, "Change version 1 of small");
    await fill(dialog, { Input: "1" });
    await press(dialog, "Save");
    await sees(page, "has 900 legs in 2025-11 with another price");
    await press(dialog, "Reprice small");
    await sign(page, "-$766.389996");

    await goToMonth(page, "Month end", "2025-11");
    await sees(page, "no gap");
    await press(page, "Verify");
    await sees(page, "The books balance");
    await press(page, "Close 2025-11");
    await press(dialog, "Close for good");
    await sees(page, /2025-11 was closed by Ana \(key [0-9a-f]{8}\)/);
    await go(page, "Its statements are final.");
    await tileShows(page, "Total", "$443.62");
    const statements = await download(page, "Download all as CSV");
    assert.equal(statements.name, "statements-2025-11.csv");
    assert.deepEqual(statements.text.match(/(?<=,total,+)[\d.]+/g), ["190.00", "155.00", "98.62"]);
    assert.match((await download(page, "Text of gamma")).text, /\(final\)[^]*Total +98\.62 USD/);
  });

  test("a figure leads to its legs, and what is corrected later lands in the open month", async (context) => {
    const page = await open(context, served.admin, { key: "finance" });
    const dialog = page.getByRole("dialog");
    await fill(page, { From: "2025-11-03", To: "2025-11-04" });
    await press(page, "Show");
    await tileShows(page, "Legs", "60");
    assert.equal((await download(page, "FOCUS")).text.split("\r\n").length, 2 + 60 * 3 * 2);
    assert.match((await download(page, "Report")).text, /^day,tenant,principal,model,legs,/);
    assert.equal((await download(page, "Journal")).text.split("\r\n").length, 2 + 60 * 3);
    const day = page.getByRole("region", { name: "By day" }).getByRole("row", { name: "2025-11-04" });
    assert.deepEqual(await day.getByRole("link").allTextContents(), ["30", "$14.79", "$14.79"]);
    await day.getByRole("link").last().click();
    await tileShows(page, "Legs", "30");
    await page.getByRole("link", { name: "beta" }).first().click();
    await tileShows(page, "Charged", "$5.16667");
    assert.equal(await page.locator("tbody tr").count(), 10, "a repriced leg is listed once");

    await press(page, "Move");
    await fill(dialog, { "To tenant": "acme" });
    await press(dialog, "Show the effect");
    await dialog.getByText("It changes 10 legs").waitFor();
    await fill(dialog, { "To tenant": "gamma" });
    assert.equal(await dialog.getByText("It changes").count(), 0, "an effect goes with what it was for");
    await press(dialog, "Show the effect");
    await sign(page, "2025-11 is closed and stays as it is");
    await goToMonth(page, "Statements", "2025-12");
    await press(page, "Credit or debit gamma");
    await fill(dialog, { USD: "5.17" });
    await press(dialog, "Show the effect");
    await sign(page, "Credit gamma 5.17 USD for 2025-12");
    await sees(page, "-$5.17: Checked with the provider");
    assert.deepEqual(await page.locator("tbody td:nth-child(4)").allTextContents(), ["-$5.17", "$0.00"]);

    await press(page, "Credit or debit gamma");
    await dialog.getByLabel("Kind").selectOption("debit");
    await fill(dialog, { USD: "2" });
    await press(dialog, "Show the effect");
    await sign(page, "Debit gamma 2.00 USD for 2025-12");
    await tileShows(page, "Total", "-$3.17");
  });

  test("a bill with other columns is refused without a map, and compared by one", async (context) => {
    const page = await open(context, served.admin, { key: "finance" });
    /** @param {string} label @param {string} name @param {string} text */
    const choose = (label, name, text) =>
      page.getByLabel(label).setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
    const bill = november().bill.replace(/.*/, "When,Deployment,Side,Spend").replaceAll("small", "prod");
    const map = '[columns]\nday = "When"\nmodel = "Deployment"\ncost = "Spend"\n[models]\nprod = "small"\n';
    await goToMonth(page, "Month end", "2025-11");
    await tileShows(page, "The statements total", "$443.62");
    await choose("The provider's usage", "bill.csv", bill);
    await page.getByRole("alert").getByText("map").waitFor();
    await page.getByText("Options", { exact: true }).click();
    await choose("A map of another CSV's columns", "map.toml", map);
    await press(page, "Compare");
    await sees(page, "Compared: bill.csv, map.toml");
    await sees(page, "no gap");
  });

  test("all the reviews that wait are dismissed at once", async (context) => {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const conflicts = november()
      .legs.slice(0, 3)
      .map((leg) => ({ ...leg, usage }));
    const sent = await post(`${served.admin}/v1/legs`, { authorization: "Bearer worker" }, conflicts);
    assert.equal(sent.status, 409);
    const page = await open(context, served.admin, { key: "finance" });
    await go(page, "Reviews");
    await press(page, "Dismiss all that wait");
    await sign(page, "It changes 3 reviews");
    await sees(page, "Nothing to review");
  });

  test("a price sheet is imported, and a workbook is told how to save it", async (context) => {
    const page = await open(context, served.admin, { key: "finance" });
    const dialog = page.getByRole("dialog");
    /** @param {string} name @param {string} text */
    const save = async (name, text) => {
      await dialog
        .getByLabel("File", { exact: true })
        .setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
      await press(dialog, "Save");
    };
    await go(page, "Prices");
    await press(page, "Import a file");
    await save("prices.xlsx", "PK\x03\x04\0");
    await sees(page, "save it as CSV");
    await save("prices.csv", "Model;Input;Output\nlarge;2,50;10\n");
    await press(dialog, "Close");
    await page.getByRole("row", { name: /large.*in effect.*\$2\.50.*\$10\.00/ }).waitFor();
    assert.match((await download(page, "Download")).text, /\r\nlarge,/);
  });
});

describe("on the demo's books", () => {
  /** @type {Awaited<ReturnType<typeof demo>>} */
  let served;
  before(async () => (served = await demo()));
  after(() => served.stop());

  test("a budget that is nearly spent is in view", async (context) => {
    const page = await open(context, served.admin);
    await go(page, "Spend");
    await sees(page, "1 budget is at least 80% used");
    await go(page, "See the budgets");
    await page.getByRole("row", { name: /example-c.*80% used.*\$0\.0085.*\$0\.010/ }).waitFor();
  });

  test("each review is ended, and the close asks while any waits", async (context) => {
    const page = await open(context, served.admin);
    const dialog = page.getByRole("dialog");
    await go(page, "Month end");
    await sees(page, "3 reviews could still change this month");
    await page.getByLabel("The provider's usage").setInputFiles(served.report);
    await sees(page, "2 gaps");
    await page.getByRole("button", { name: /^Correct leg/ }).click();
    await fill(dialog, { "Input, not cached": "5200", Output: "310" });
    await press(dialog, "Show the effect");
    await sign(page, "$0.00675");
    await sees(page, "no gap");

    await go(page, "Go to the reviews");
    await page.getByRole("button", { name: /^Accept: Conflict/ }).click();
    await sign(page, "It changes 1 leg and 1 review");
    await go(page, "Month end");
    await page.getByRole("button", { name: /^Close 20/ }).click();
    await press(dialog, "Close for good");
    assert.deepEqual((await (await fetch(`${served.admin}/v1/closes`)).json()).data, []);
    await dialog.getByLabel("Close it with 1 review still waiting").check();
    await press(dialog, "Close for good");
    await sees(page, "was closed by Ana at");

    await go(page, "Reviews");
    await page.getByLabel(/^Tick review/).check();
    await press(page, "Dismiss the 1 ticked");
    await sign(page, "It changes 1 review");
    await sees(page, "Nothing to review");
    await page.getByLabel("Show resolved ones too").check();
    await sees(page, "By Ana: Checked with the provider");
    assert.match(served.run("/", ["ledger", "verify"]).toString(), /The books balance/);
  });
});
