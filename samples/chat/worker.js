// Runs the model off the page's thread, and sends the reply as it comes.
const MOST_MESSAGE_BYTES = 8192, CHAT_FULL = -1; // as in chat.h
const loading = WebAssembly.instantiateStreaming(fetch("chat.wasm"));
loading.catch((error) => postMessage({ status: `The model did not load: ${error.message}` }));

function reply(chat, message) {
  const bytes = new TextEncoder().encode(`${message}\0`), decoder = new TextDecoder();
  if (bytes.length > MOST_MESSAGE_BYTES + 1) return "That message is too long.";
  new Uint8Array(chat.memory.buffer).set(bytes, chat.chat_message());
  let length = chat.chat_say(), count = 0;
  const start = performance.now();
  for (; length >= 0 && (length = chat.chat_next()) >= 0; count++) {
    const piece = new Uint8Array(chat.memory.buffer, chat.chat_text(), length);
    postMessage({ text: decoder.decode(piece, { stream: true }) });
  }
  if (length === CHAT_FULL) return "The conversation has no room for more. Start a new one.";
  return `${count} tokens at ${((1000 * count) / (performance.now() - start)).toFixed(1)} a second.`;
}

onmessage = async ({ data }) => {
  const chat = (await loading).instance.exports;
  if (data.message === undefined) chat.chat_begin(data.temperature, Date.now());
  const status = data.message === undefined ? "Ready." : reply(chat, data.message);
  postMessage({ status, isReady: true });
};
