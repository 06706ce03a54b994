// Collects pen strokes, turns them into the 8x8 image that the network takes, and shows its answer.
"use strict";

const SIDE = 8;
// The training images are 32x32 bitmaps of a thick pen, with the ink counted in blocks of 4x4.
const BLOCK = 4, BITMAP = SIDE * BLOCK, PEN = 5.5, WIDEST = 15;

const element = (id) => document.getElementById(id);
const pad = element("pad");
const strokes = []; // the points of each
const pointers = new Map(); // the points of the stroke that each pointer is drawing
let model = null;

function trace(pen, lines, width) {
  pen.clearRect(0, 0, pen.canvas.width, pen.canvas.height);
  Object.assign(pen, { lineWidth: width, lineCap: "round", lineJoin: "round" });
  pen.strokeStyle = getComputedStyle(pad).color;
  for (const points of lines) {
    pen.beginPath();
    pen.moveTo(points[0].x - 0.01, points[0].y); // so that a tap leaves a dot
    for (const { x, y } of points) pen.lineTo(x, y);
    pen.stroke();
  }
}

function extent(values) {
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  return { middle: (low + high) / 2, size: Math.max(high - low, 1) };
}

// Centres the drawing and makes it as tall as the bitmap, wherever and however large it was drawn.
function normalized(lines) {
  const across = extent(lines.flat().map((p) => p.x));
  const down = extent(lines.flat().map((p) => p.y));
  const scaleY = (BITMAP - PEN) / Math.max(down.size, across.size / 2);
  const scaleX = Math.min(scaleY, WIDEST / across.size);
  return lines.map((points) => points.map(({ x, y }) => ({
    x: BITMAP / 2 + (x - across.middle) * scaleX,
    y: BITMAP / 2 + (y - down.middle) * scaleY,
  })));
}

function toImage(lines) {
  const image = new Float32Array(SIDE * SIDE);
  if (!lines.length) return image;
  const pen = new OffscreenCanvas(BITMAP, BITMAP).getContext("2d", { willReadFrequently: true });
  trace(pen, normalized(lines), PEN);
  const { data } = pen.getImageData(0, 0, BITMAP, BITMAP);
  for (let y = 0; y < BITMAP; y++)
    for (let x = 0; x < BITMAP; x++)
      image[Math.floor(y / BLOCK) * SIDE + Math.floor(x / BLOCK)] +=
        data[4 * (y * BITMAP + x) + 3] / 255;
  return image;
}

function classify(image) {
  new Float32Array(model.memory.buffer, model.image(), image.length).set(image);
  const address = model.classify();
  if (!address) throw new Error("the model failed");
  return Array.from(new Float32Array(model.memory.buffer, address, 10));
}

function showImage(image) {
  const pen = element("seen").getContext("2d");
  pen.clearRect(0, 0, SIDE, SIDE);
  pen.fillStyle = getComputedStyle(pad).color;
  image.forEach((ink, k) => {
    pen.globalAlpha = Math.min(ink / BLOCK ** 2, 1);
    pen.fillRect(k % SIDE, Math.floor(k / SIDE), 1, 1);
  });
}

function showAnswer(probabilities) {
  const most = Math.max(...probabilities);
  const best = most > 0 ? probabilities.indexOf(most) : -1;
  const percent = (share) => `${Math.round(100 * share)}%`;
  element("answer").textContent = best < 0 ? "?" : best;
  element("remark").textContent = best < 0 ? "Draw one digit, 0 to 9." : `${percent(most)} sure`;
  element("bars").innerHTML = probabilities.map((share, digit) =>
    `<li class="${digit === best ? "best" : ""}">${digit}` +
    `<i style="--share: ${percent(share)}"></i><span>${percent(share)}</span></li>`).join("");
}

function update() {
  const image = toImage(strokes);
  trace(pad.getContext("2d"), strokes, pad.width / 20);
  showImage(image);
  showAnswer(strokes.length ? classify(image) : Array(10).fill(0));
}

function extend(event) {
  if (!pointers.has(event.pointerId)) return;
  const scale = pad.width / pad.clientWidth;
  pointers.get(event.pointerId).push({ x: event.offsetX * scale, y: event.offsetY * scale });
  update();
}

function begin(event) {
  if (event.button !== 0) return;
  strokes.push([]);
  pointers.set(event.pointerId, strokes.at(-1));
  pad.setPointerCapture(event.pointerId);
  extend(event);
}

function clear() {
  strokes.length = 0;
  pointers.clear();
  update();
}

async function start() {
  const bytes = Uint8Array.from(atob(MODULE), (character) => character.charCodeAt(0));
  model = (await WebAssembly.instantiate(bytes)).instance.exports;
  pad.addEventListener("pointerdown", begin);
  pad.addEventListener("pointermove", extend);
  pad.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));
  element("clear").addEventListener("click", clear);
  document.addEventListener("keydown", (event) => event.key === "Escape" && clear());
  element("facts").textContent =
    `The network and its weights take ${Math.round(bytes.length / 1000)} kB. Esc also clears.`;
  update();
}

start().catch((error) => {
  element("remark").textContent = `The model could not start: ${error.message}`;
});
