// Drives headless Chromium over a pipe, with the DevTools protocol.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

// Calls `use` with a function that sends a command to a blank page and resolves to its result.
export async function withPage(use) {
  const profile = mkdtempSync(join(tmpdir(), "graphcc-browser-"));
  const flags = [
    "--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-dev-shm-usage",
    "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    `--user-data-dir=${profile}`,
    ...(process.getuid() === 0 ? ["--no-sandbox"] : []), // Chromium has no sandbox for root
  ];
  const browser = spawn("chromium", flags, { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
  const closed = once(browser, "close");
  const waiting = [];
  let unread = "";
  browser.stdio[4].setEncoding("utf8").on("data", (text) => {
    const messages = (unread + text).split("\0");
    unread = messages.pop();
    for (const message of messages.map((json) => JSON.parse(json))) waiting[message.id]?.(message);
  });
  const send = (method, params, sessionId) => new Promise((resolve, reject) => {
    const id = waiting.push(({ result, error }) =>
      error ? reject(new Error(`${method}: ${error.message}`)) : resolve(result)) - 1;
    closed.then(() => reject(new Error(`Chromium ended during ${method}`)), reject);
    browser.stdio[3].write(`${JSON.stringify({ id, method, params, sessionId })}\0`);
  });

  try {
    const { targetId } = await send("Target.createTarget", { url: "about:blank" });
    const { sessionId } = await send("Target.attachToTarget", { targetId, flatten: true });
    await use((method, params = {}) => send(method, params, sessionId));
  } finally {
    browser.kill();
    await closed;
    rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
  }
}
