// Starts the real binary, a scripted provider and Chromium, all on loopback.

import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const BINARY = process.env.CARRYOVER ?? join(import.meta.dirname, "../../../target/debug/carryover");

export function browser() {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-quic"] });
}

/**
 * Runs the binary until it has printed where its console is.
 * @param {string[]} command
 * @param {string} toml
 */
async function start(command, toml) {
  const folder = mkdtempSync(join(tmpdir(), "console-"));
  writeFileSync(join(folder, "config.toml"), toml);
  const child = spawn(BINARY, [...command, "--config", "config.toml"], {
    cwd: folder,
    env: { HOME: folder },
    stdio: ["ignore", "pipe", "ignore"],
  });
  const ended = once(child, "exit");
  const stop = async () => {
    child.kill();
    await ended;
    rmSync(folder, { recursive: true, force: true });
  };
  let gateway = "";
  for await (const line of createInterface(child.stdout)) {
    gateway ||= line.match(/up at (http:[^,]+)/)?.[1] ?? "";
    const admin = line.match(/(http:\S+)\/console\//)?.[1];
    if (admin) return { admin, gateway, stop };
  }
  throw new Error(`carryover ${command.join(" ")} ended before it served the console`);
}

export function demo() {
  return start(["demo", "--serve"], "");
}

/**
 * `carryover up`, with each role's name as a key of that role.
 * @param {string[]} roles
 * @param {string} toml In which `{provider}` is the provider's URL.
 * @param {(path: string) => object | Promise<object>} answer
 */
export async function up(
  roles,
  toml = "",
  answer = () => ({ content: [{ type: "text", text: "<summary>Work is under way.</summary>" }] }),
) {
  const provider = createServer(async (request, reply) => {
    reply.setHeader("content-type", "application/json");
    reply.end(JSON.stringify(await answer(request.url)));
  }).listen(0, "127.0.0.1");
  await once(provider, "listening");
  const url = `http://127.0.0.1:${provider.address().port}`;
  const keys = roles.map(
    (role) =>
      `[[admin.keys]]\nrole = "${role}"\n${role === "tenant" ? 'tenant = "acme"' : ""}\nkey_sha256 = "${createHash("sha256").update(role).digest("hex")}"`,
  );
  const upstreams = ["anthropic", "openai", "gemini", "chatgpt"].map(
    (name) => `upstreams.${name} = "${url}"`,
  );
  const listeners = ['data_dir = "data"', 'gateway.listen = "127.0.0.1:0"', 'admin.listen = "127.0.0.1:0"'];
  const running = await start(
    ["up"],
    [...listeners, ...upstreams, toml.replace("{provider}", url), ...keys].join("\n"),
  );
  return { ...running, stop: () => running.stop().finally(() => provider.close()) };
}

/** @param {string} url @param {Record<string, string>} headers @param {unknown} body */
export function post(url, headers, body) {
  return fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });
}

/** Compacts as Claude Code does. @param {string} gateway @param {string} session @param {string} typed */
export async function compact(gateway, session, typed) {
  const prompt = "CRITICAL: Respond with TEXT ONLY. Now create a detailed summary of the conversation.";
  const messages = [typed, prompt].map((content) => ({ role: "user", content }));
  await (
    await post(
      `${gateway}/v1/messages`,
      { "x-claude-code-session-id": session },
      { model: session, messages },
    )
  ).text();
}
