// Starts the real binary, a scripted provider and Chromium, all on loopback.

import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const SUMMARY_PROMPT = "CRITICAL: Respond with TEXT ONLY. Now create a detailed summary of the conversation.";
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
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "console-")));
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
  /** Makes a repository, and returns its path. @param {string} name */
  const project = (name) => {
    mkdirSync(join(folder, name, ".git"), { recursive: true });
    return join(folder, name);
  };
  let [gateway, admin] = ["", ""];
  for await (const line of createInterface(child.stdout)) {
    gateway ||= line.match(/up at (http:[^,]+)/)?.[1] ?? "";
    admin ||= line.match(/(http:\S+)\/console\//)?.[1] ?? "";
    // The demo goes on to name the provider's report that it has made up.
    const report = line.match(/report: +(\S+)/)?.[1];
    if (admin && (report || command[0] !== "demo")) {
      /** Runs another command against it. @param {string} cwd @param {string[]} words */
      const run = (cwd, words) =>
        execFileSync(BINARY, [...words, "--config", join(folder, "config.toml")], {
          cwd,
          env: { HOME: folder, CARRYOVER_ADMIN__URL: admin },
        });
      return { admin, gateway, report, project, run, stop };
    }
  }
  throw new Error(`carryover ${command.join(" ")} ended before it served the console`);
}

/** @param {string} key */
export function sha256(key) {
  return createHash("sha256").update(key).digest("hex");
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
      `[[admin.keys]]\nrole = "${role}"\n${role === "tenant" ? 'tenant = "acme"' : ""}\nkey_sha256 = "${sha256(role)}"`,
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
  const messages = [typed, SUMMARY_PROMPT].map((content) => ({ role: "user", content }));
  await (
    await post(
      `${gateway}/v1/messages`,
      { "x-claude-code-session-id": session },
      { model: session, messages },
    )
  ).text();
}

/**
 * A scripted session in the shape of Claude Code's.
 * @param {string} gateway
 * @param {string} id
 * @param {{ project?: string, key?: string }} options
 */
export function session(gateway, id, { project, key } = {}) {
  const headers = { "x-claude-code-session-id": id, ...(key && { "x-carryover-key": key }) };
  const system = project && ` - Primary working directory: ${project}`;
  /** @type {object[]} */
  let messages = [];
  /** @param {unknown} content */
  const send = async (content) => {
    messages.push({ role: "user", content });
    const reply = await post(`${gateway}/v1/messages`, headers, { model: "m", system, messages });
    const answer = await reply.json();
    messages.push({ role: "assistant", content: answer.content });
    return answer.content.map((part) => part.text).join("");
  };
  return {
    say: send,
    /** @param {string[]} steps */
    plan(steps) {
      const todos = steps.map((content) => ({ content, status: "pending" }));
      messages.at(-1).content = [{ type: "tool_use", id: "plan", name: "TodoWrite", input: { todos } }];
      return send([{ type: "tool_result", tool_use_id: "plan", content: "Saved." }]);
    },
    async compact() {
      const summary = (await send(SUMMARY_PROMPT)).replace(/<\/?summary>/g, "");
      messages = [];
      await send(
        `This session is being continued from a previous conversation that ran out of context.\n${summary}`,
      );
    },
  };
}
