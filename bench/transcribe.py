"""Checks the Whisper sample's transcript against ONNX Runtime's, and times both on one thread.

usage: transcribe.py PROGRAM FOLDER FILE.wav

The recording has 16-bit samples at 16 kHz. The program's time is that of its whole process. ONNX
Runtime's leaves out its start.
"""

import subprocess
import sys
import time
import wave
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import transformers

NAME, SAMPLES, MOST_TOKENS = "openai/whisper-tiny", 480000, 224


def greedy(encoder: Any, decoder: Any, settings: Any, samples: Any) -> list[int]:
    memory = encoder.run(None, {"source": samples[None]})[0]
    names = [x.name for x in decoder.get_inputs() if x.name.startswith("past")]
    past = [memory[0, :, :, :0]] * len(names)

    def feed(*tokens: int) -> Any:
        feeds = {"tokens": np.array([tokens]), "memory": memory}
        logits, *past[:] = decoder.run(None, feeds | dict(zip(names, past, strict=True)))
        return logits[0, -1]

    language = max(settings.lang_to_id.values(), key=feed(settings.decoder_start_token_id).item)
    logits = feed(language, settings.task_to_id["transcribe"], settings.no_timestamps_token_id)
    logits[settings.begin_suppress_tokens] = -np.inf
    tokens: list[int] = []
    while len(tokens) < MOST_TOKENS:
        logits[settings.suppress_tokens] = -np.inf
        if (token := int(logits.argmax())) == settings.eos_token_id:
            break
        tokens.append(token)
        logits = feed(token)
    return tokens


def main(program: str, folder: str, recording: str) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    encoder, decoder = (
        onnxruntime.InferenceSession(Path(folder, f"{part}.onnx"), options)
        for part in ("encoder", "decoder")
    )
    settings = transformers.GenerationConfig.from_pretrained(NAME)
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    with wave.open(recording) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)
    parts = np.pad(samples, (0, -len(samples) % SAMPLES)).reshape(-1, SAMPLES)
    for _ in range(3):
        start = time.perf_counter()
        ours = subprocess.run([program, recording], capture_output=True, text=True, check=True)
        middle = time.perf_counter()
        lines = [greedy(encoder, decoder, settings, part) for part in parts]
        own, other = middle - start, time.perf_counter() - middle
        theirs = [tokenizer.decode(line).strip() for line in lines]
        if ours.stdout.splitlines() != theirs:
            sys.exit(f"graphcc: {ours.stdout}ONNX Runtime: {theirs}")
        print(f"{sum(map(len, lines))} tokens: {own:.2f} s against {other:.2f}, {other / own:.2f}x")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
