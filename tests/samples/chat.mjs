// Serves the chat page, and talks to it in Chromium.
//
//     node tests/samples/chat.mjs FOLDER      also leaves a screenshot in that folder
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { setTimeout as pause } from "node:timers/promises";

import { withPage } from "./browser.mjs";

const folder = process.argv[2];
const types = { "index.html": "text/html", "worker.js": "text/javascript", "chat.wasm": "application/wasm" };
const server = createServer((request, response) => {
  const name = request.url.slice(1).split("?")[0];
  response.writeHead(types[name] ? 200 : 404, { "Content-Type": types[name] ?? "text/plain" });
  response.end(types[name] && readFileSync(`${folder}/${name}`));
}).listen(0, "127.0.0.1");
await once(server, "listening");

await withPage(async (send) => {
  const evaluate = async (expression) =>
    (await send("Runtime.evaluate", { expression, returnByValue: true })).result.value;
  const textOf = (selector) => evaluate(`document.querySelector("${selector}")?.textContent ?? ""`);

  async function expectStatus(pattern) {
    for (let tries = 0; tries < 2400 && !pattern.test(await textOf("#progress")); tries++) await pause(50);
    assert.match(await textOf("#progress"), pattern);
  }

  async function say(text) {
    await send("Input.insertText", { text });
    await evaluate(`document.querySelector("button").click()`);
    await expectStatus(/tokens at [0-9.]+ a second/);
    assert.equal(await textOf(".user:nth-last-child(2)"), text);
    return textOf(".model:last-child");
  }

  await send("Page.navigate", { url: `http://127.0.0.1:${server.address().port}/index.html?temperature=0` });
  await expectStatus(/Ready/);
  assert.match(await say("What is the capital of France?"), /Paris/);
  assert.match(await say("And of <b>Italy</b>?"), /Rome/);
  console.log(await textOf("#progress"));
  writeFileSync(`${folder}/chat.png`, (await send("Page.captureScreenshot")).data, "base64");
  await evaluate(`document.querySelector("form").reset()`);
  await expectStatus(/Ready/);
  assert.equal(await textOf("#turns"), "");
}).finally(() => server.close());
