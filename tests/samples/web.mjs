// Draws every digit on the web sample, with a mouse and with a finger, and checks what it reads.
//
//     node tests/samples/web.mjs FOLDER      also leaves screenshots in the page's folder
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { pathToFileURL } from "node:url";

import { withPage } from "./browser.mjs";

// Part of an ellipse, between two angles in degrees, clockwise from the right.
const arc = (x, y, width, height, from, to) => Array.from({ length: 9 }, (_, k) => {
  const angle = ((from + ((to - from) * k) / 8) * Math.PI) / 180;
  return [x + width * Math.cos(angle), y + height * Math.sin(angle)];
});

// The strokes of each digit, in a square of side 100.
const DIGITS = [
  [arc(50, 50, 24, 38, -90, 270)],
  [[[52, 12], [49, 88]]],
  [[...arc(49, 31, 21, 19, 190, 390), [27, 87], [76, 87]]],
  [[...arc(47, 30, 21, 18, 210, 450), ...arc(47, 68, 25, 20, -90, 150)]],
  [[[48, 12], [24, 62], [78, 62]], [[63, 34], [58, 90]]],
  [[[73, 13], [33, 13], [31, 47], ...arc(47, 66, 24, 22, -110, 145)]],
  [[[58, 11], [38, 34], ...arc(51, 69, 22, 19, 180, -180)]],
  [[[25, 14], [74, 14], [42, 89]], [[38, 52], [74, 52]]],
  [arc(50, 30, 19, 18, 90, 450), arc(50, 69, 22, 20, -90, 270)],
  [[...arc(49, 31, 21, 19, 0, 360), [69, 66], [58, 86], [34, 88]]],
];

const folder = process.argv[2];

await withPage(async (send) => {
  const evaluate = async (expression) =>
    (await send("Runtime.evaluate", { expression, returnByValue: true })).result.value;
  const answer = () => evaluate(`document.getElementById("answer")?.textContent`);
  const box = (id) => evaluate(`document.getElementById("${id}").getBoundingClientRect().toJSON()`);

  async function expectAnswer(expected) {
    for (let tries = 0; tries < 600 && (await answer()) !== expected; tries++) await pause(25);
    assert.equal(await answer(), expected);
  }

  const mouse = (phase, point) => send("Input.dispatchMouseEvent", {
    type: ["mousePressed", "mouseMoved", "mouseReleased"][phase],
    button: "left", clickCount: 1, ...point,
  });
  const finger = (phase, point) => send("Input.dispatchTouchEvent", {
    type: ["touchStart", "touchMove", "touchEnd"][phase], touchPoints: phase < 2 ? [point] : [],
  });

  async function drag(device, points) {
    await device(0, points[0]);
    for (const point of points.slice(1)) await device(1, point);
    await device(2, points.at(-1));
  }

  // Draws in the top left `share` of the pad.
  async function tryDigits(device, share, screen, screenshot) {
    await send("Emulation.setDeviceMetricsOverride", { deviceScaleFactor: 1, ...screen });
    const pad = await box("pad"), button = await box("clear"), scale = (share * pad.width) / 100;
    for (const [digit, strokes] of DIGITS.entries()) {
      await drag(mouse, [{ x: button.x + 10, y: button.y + 10 }]);
      await expectAnswer("?");
      for (const stroke of strokes)
        await drag(device, stroke.map(([x, y]) => ({ x: pad.x + x * scale, y: pad.y + y * scale })));
      await expectAnswer(String(digit));
    }
    assert.ok(await evaluate(`document.documentElement.scrollWidth <= ${screen.width}`));
    const { data } = await send("Page.captureScreenshot");
    writeFileSync(`${folder}/${screenshot}`, data, "base64");
  }

  await send("Page.navigate", { url: pathToFileURL(`${folder}/index.html`).href });
  await expectAnswer("?");
  await tryDigits(mouse, 1, { width: 900, height: 680, mobile: false }, "desktop.png");
  const features = [{ name: "prefers-color-scheme", value: "dark" }];
  await send("Emulation.setEmulatedMedia", { features });
  await tryDigits(finger, 0.6, { width: 375, height: 900, mobile: true }, "phone.png");
});
console.log("The page read every digit.");
