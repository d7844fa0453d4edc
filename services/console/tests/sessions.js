// Finding a session, and what can be done with its facts.

import assert from "node:assert/strict";
import { existsSync, readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { carried, focused, go, linesOf, open, openSession, press, rememberElsewhere, sees } from "./pages.js";
import { compact, session, sha256, up } from "./stage.js";

/** @import { Page } from "playwright-core" */

/** @param {Page} page @param {string} words */
async function search(page, words) {
  await page.getByRole("searchbox").fill(words);
  await page.keyboard.press("Enter");
  await page.locator("main:not([aria-busy])").locator(`#words[value="${words}"]`).waitFor();
}

/** @param {Page} page */
function titles(page) {
  return page.locator(".name > a").allTextContents();
}

/** @param {string} project */
function rulesIn(project) {
  const folder = join(project, ".carryover/rules");
  return readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]);
}

describe("on a laptop", () => {
  /** @type {Awaited<ReturnType<typeof up>>} */
  let served;
  before(async () => (served = await up([])));
  after(() => served.stop());

  /** Starts a session, with a compaction after each window but the last. @param {string} id @param {string | undefined} project @param {string[]} windows */
  const play = async (id, project, ...windows) => {
    const agent = session(served.gateway, id, { project });
    for (const [at, typed] of windows.entries()) {
      await agent.say(typed);
      if (at < windows.length - 1) await agent.compact();
    }
    return agent;
  };

  test("sessions have titles and projects, and a project lists only its own", async (context) => {
    await play("cart", served.project("shop"), "Fix the cart. Never round a price.", "Go on.");
    await play("feed", served.project("blog"), "Add a feed.");
    const page = await open(context, served.admin);
    await sees(page, "Last compaction: kept 1 rule; the summary seems to have lost 1");
    assert.deepEqual(await titles(page), ["Add a feed.", "Fix the cart. Never round a price."]);
    assert.doesNotMatch(await page.locator("body").innerText(), /branch/i);
    await go(page, "shop");
    await page.getByRole("heading", { name: "shop" }).waitFor();
    assert.deepEqual(await titles(page), ["Fix the cart. Never round a price."]);
    await search(page, "feed");
    await sees(page, "No session matches");
    await go(page, "All projects");
    await page.getByRole("heading", { name: "Sessions" }).waitFor();
    assert.deepEqual(await titles(page), ["Add a feed."]);
  });

  test("a summary that has every rule is not said to have lost any", async (context) => {
    const retold = await up([], "", () => ({
      content: [{ type: "text", text: "<summary>Never push.</summary>" }],
    }));
    context.after(() => retold.stop());
    await compact(retold.gateway, "retold", "Never push.");
    const page = await open(context, retold.admin);
    await openSession(page, "retold");
    await sees(page, "At the last compaction, Carryover kept 1 rule.");
  });

  test("a search finds typed sentences with their fate, remembered facts and steps", async (context) => {
    const agent = await play("api", served.project("api"), "Build the service.");
    await agent.say("Keep the API on port 8080.");
    await agent.compact();
    await agent.say("Actually, use port 9090 instead of 8080.");
    await agent.plan(["Benchmark the tokenizer"]);
    const page = await open(context, served.admin);
    await openSession(page, "api");
    await rememberElsewhere(page, "Always use PostgreSQL.");
    await search(page, "8080");
    const typed = page.getByRole("list", { name: "Typed sentences" }).getByRole("listitem");
    assert.match(
      await typed.filter({ hasText: /^Keep the API/ }).innerText(),
      /replaced[^]*before compaction 1/,
    );
    assert.match(await typed.filter({ hasText: /^Actually/ }).innerText(), /carried[^]*the open window/);

    await go(page, "Sessions");
    await page.getByRole("heading", { name: "Sessions" }).waitFor();
    for (const [words, fact] of [
      ["postgres", "Always use PostgreSQL."],
      ["tokenizers", "Benchmark the tokenizer"],
    ]) {
      await search(page, words);
      await sees(page, fact);
      assert.deepEqual(await linesOf(page, "Facts that match"), [fact]);
      assert.deepEqual(await titles(page), ["Build the service."]);
    }
    await search(page, "postgres tokenizer");
    await sees(page, "No session matches");
    await search(page, "?!");
    await sees(page, "Give some letters or digits");

    await search(page, "postgres");
    await openSession(page, "api");
    await press(page, "Forget: Always use PostgreSQL.");
    await sees(page, "Forgotten, as revision");
    await page.goBack();
    await sees(page, "No session matches");
  });

  test("a search goes on past a full page", async (context) => {
    for (let at = 0; at < 23; at++) await play(`walrus-${at}`, undefined, `Feed walrus ${at}.`);
    const page = await open(context, served.admin);
    await search(page, "walrus");
    assert.equal((await titles(page)).length, 20);
    await press(page, "Show more");
    await page.locator(".name > a").nth(22).waitFor();
    assert.equal(new Set(await titles(page)).size, 23);
  });

  test("a search goes on past a page that is empty", async (context) => {
    const busy = await up([]);
    context.after(() => busy.stop());
    await session(busy.gateway, "oldest").say("Feed the narwhal.");
    // A busy gateway passes some turns on unread, so the sessions are counted.
    const kept = async () => (await (await fetch(`${busy.admin}/v1/lifetime`)).json()).branches;
    for (let batch = 0; batch < 100 && (await kept()) <= 1001; batch++) {
      for (let at = 0; at < 50; at++) await session(busy.gateway, `newer-${batch}-${at}`).say("Go on.");
    }
    const first = await (await fetch(`${busy.admin}/v1/branches?words=narwhal`)).json();
    assert.deepEqual([first.data, typeof first.next_cursor], [[], "string"]);
    const page = await open(context, busy.admin);
    await search(page, "narwhal");
    assert.deepEqual(await titles(page), ["Feed the narwhal."]);
  });

  test("the preview has what was just typed, which can be explained, forgotten and brought back", async (context) => {
    await play("fresh", undefined, "Never edit vendor files.", "Always sign commits.");
    const page = await open(context, served.admin);
    await openSession(page, "fresh");
    const both = ["Never edit vendor files.", "Always sign commits."];
    assert.deepEqual(await linesOf(page, "Constraints"), both);
    assert.deepEqual(await carried(page).locator("bdi:has(+ .badge)").allTextContents(), [both[1]]);
    await press(carried(page), "Explain: Always sign commits.");
    assert.match(await page.getByRole("dialog").innerText(), /Message 1 of the open window/);
    await page.keyboard.press("Escape");

    await press(page, "Forget: Always sign commits.");
    await sees(page, "Forgotten. The model is told at its next turn.");
    assert.deepEqual(await linesOf(page, "Constraints"), [both[0]]);
    assert.deepEqual(await linesOf(page, "Forgotten"), [both[1]]);
    assert.equal(await focused(page), "Undo forgetting: Always sign commits.");
    await page.keyboard.press("Enter");
    await sees(page, "Brought back.");

    await press(page, "Forget: Never edit vendor files.");
    await press(page.locator("#notice"), "Undo");
    await sees(page, "Brought back, as revision 3");
    await sees(page, "Forget undone");
    assert.deepEqual(await linesOf(page, "Constraints"), both);
  });

  test("Keep says where it will write, and writes only once that is agreed", async (context) => {
    const project = served.project("kept");
    await (await play("keeper", project, "Never log a token.")).plan(["Rotate the keys"]);
    const page = await open(context, served.admin);
    await openSession(page, "keeper");
    await sees(page, "Rotate the keys");
    assert.equal(await page.getByRole("button", { name: "Keep: Rotate" }).count(), 0);
    await press(page, "Keep: Never log a token.");
    assert.equal(await page.getByRole("dialog").locator("pre").innerText(), `${project}/.carryover/rules/`);
    await press(page, "Cancel");
    await press(page, "Keep: Never log a token.");
    await page.getByRole("dialog").waitFor();
    assert.equal(existsSync(join(project, ".carryover")), false);
    await press(page, "Write the file");
    await sees(page, "Kept in .carryover/rules/never-log-a-token.md");
    assert.deepEqual(rulesIn(project), [["never-log-a-token.md", "Never log a token.\n"]]);
  });

  test("with no project, Keep offers the file and a command that writes the same", async (context) => {
    await play("nowhere", undefined, "Never skip the linter.");
    const page = await open(context, served.admin);
    await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
    await openSession(page, "nowhere");
    await press(page, "Keep: Never skip the linter.");
    await sees(page, "Nothing has been written");
    const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
    await press(page, "Copy the command");
    await sees(page, "Copied.");
    const project = served.project("by-hand");
    served.run(project, (await page.evaluate(() => navigator.clipboard.readText())).split(" ").slice(1));
    assert.deepEqual(rulesIn(project), [
      [download.suggestedFilename(), readFileSync(await download.path(), "utf8")],
    ]);
  });

  test("a handoff waits, can be called off or replaced, and reaches the next session", async (context) => {
    const project = served.project("relay");
    await play("monday", project, "Never drop a table.");
    await play("stray", undefined, "Always use UTC.");
    const page = await open(context, served.admin);
    const banner = page.getByRole("region", { name: "Handoff" });
    const agree = async () => {
      await press(page.getByRole("dialog", { name: "Hand this session off?" }), "Hand off");
      await sees(page, "Handed off to the next session in relay");
    };
    await openSession(page, "monday");
    await press(page, "Hand off");
    await agree();
    await press(banner, "Call it off");
    await sees(page, "The handoff is called off");
    assert.equal(await banner.count(), 0);
    await press(page, "Hand off");
    await agree();
    assert.match(await banner.innerText(), /The next session in relay starts from this session/);

    await go(page, "Sessions");
    await openSession(page, "stray");
    await press(page, "Hand off");
    await page.getByLabel("The full path").fill("relay");
    await page.keyboard.press("Enter");
    await page.getByRole("dialog").locator("input:invalid").waitFor();
    await page.getByLabel("The full path").fill(`${project}/`);
    await page.keyboard.press("Enter");
    await sees(page, "It takes the place of the handoff of “Never drop a table.”");
    await page.locator("#notice").evaluate((notice) => notice.replaceChildren());
    await agree();
    await page.locator("#notice").getByRole("link").click();
    assert.match(await banner.innerText(), /starts from “Always use UTC/);

    await play("tuesday", project, "Carry on.");
    await page.reload();
    await openSession(page, "tuesday");
    assert.equal(await banner.count(), 0);
    assert.deepEqual(await linesOf(page, "Constraints"), ["Always use UTC."]);
    await page.getByRole("heading", { name: "Handed off" }).waitFor();
    await press(carried(page), "Explain: Always use UTC.");
    await sees(page, "It was handed off from an earlier session");
  });

  test("a restore first shows what it removes, and any two revisions can be compared", async (context) => {
    const rules = ["Never force a push.", "Always run the tests.", "Never commit secrets."];
    await play("history", undefined, ...rules, "Go on.");
    const page = await open(context, served.admin);
    const dialog = page.getByRole("dialog");
    await openSession(page, "history");
    await press(page, "Compare revision 1");
    await sees(page, "Added 2 lines");
    assert.deepEqual(await linesOf(dialog, "Added"), rules.slice(1));
    await dialog.getByLabel("To", { exact: true }).selectOption("1");
    await sees(page, "They carry the same lines");
    await dialog.getByLabel("From", { exact: true }).selectOption("2");
    await sees(page, "Removed 1 line");
    assert.deepEqual(await linesOf(dialog, "Removed"), [rules[1]]);
    await page.keyboard.press("Escape");

    await press(page, "Restore revision 1");
    await sees(page, "Removes 2 lines");
    assert.deepEqual(await linesOf(dialog, "Removes"), rules.slice(1));
    await press(dialog, "Cancel");
    await press(page, "Restore revision 1");
    await press(dialog, "Restore");
    await sees(page, "Restored, as revision 4");
    assert.deepEqual(await linesOf(page, "Constraints"), [rules[0]]);
  });
});

describe("with tenants", () => {
  const toml = `[[tenants]]
    id = "acme"
    keys = [{ principal = "ann", key_sha256 = "${sha256("ann")}" }, { principal = "bob", key_sha256 = "${sha256("bob")}" }]`;
  /** @type {Awaited<ReturnType<typeof up>>} */
  let served;
  before(async () => (served = await up(["editor"], toml)));
  after(() => served.stop());

  test("a project and its handoff are one principal's, and Keep writes nothing", async (context) => {
    const project = served.project("shared");
    await session(served.gateway, "of-ann", { project, key: "ann" }).say("Never deploy on Friday.");
    await session(served.gateway, "of-bob", { project, key: "bob" }).say("Never deploy by hand.");
    const page = await open(context, served.admin, { key: "editor" });
    await search(page, "deploy");
    assert.equal((await linesOf(page, "Typed sentences")).length, 2);
    await openSession(page, "of-ann");
    await press(page, "Keep: Never deploy on Friday.");
    await sees(page, "This Carryover cannot write to the project");
    assert.equal(existsSync(join(project, ".carryover")), false);
    await press(page, "Close");
    await press(page, "Hand off");
    await press(page.getByRole("dialog"), "Hand off");
    await page.getByRole("region", { name: "Handoff" }).getByRole("link", { name: "shared" }).click();
    await page.getByRole("heading", { name: "shared" }).waitFor();
    assert.deepEqual(await titles(page), ["Never deploy on Friday."]);
    await press(page, "Call it off");
    await sees(page, "The handoff is called off");
  });
});
