"""Times a 4-bit language model beside ONNX Runtime and llama.cpp, or gives its perplexity.

FOLDER has the model.onnx of ONNX Runtime's model builder, or the decoder.onnx of graphcc-export,
which then gets --weight-type int4. llama.cpp must be a native build; it gets a Q4_0 file.
"""

import argparse
import ctypes
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness
import numpy as np
import onnxruntime
import transformers

CAPACITY, PROMPT, DECODED, WINDOW = 1024, 64, 24, 512
DEPTHS = {"decode": 16, "late": 900, "prompt": 0}  # the tokens before each test
# Takes the number of tokens to keep, and the new ones. Gives logits.
Step = Callable[[int, Any], Any]

DRIVER = """
#include "model.c"
static _Alignas(64) unsigned char workspace[MODEL_WORKSPACE_BYTES];
static _Alignas(64) model_context c;
int vocabulary = MODEL_LOGITS_DIM2;
long weight_bytes = MODEL_WEIGHTS_BYTES;
int step(size_t past, size_t count, const int64_t *tokens, const int64_t *mask, float *logits) {
    if (!c.workspace)
        model_init(&c, workspace);
#ifdef MODEL_DIM_PAST_MAX
    c.dim_past = past, c.dim_length = count;
    return model_run(&c, tokens, logits);
#else
    c.dim_past_sequence_length = past, c.dim_sequence_length = count;
    c.dim_total_sequence_length = past + count;
#ifdef MODEL_DIM_PAST_SLIDING_LENGTH_MAX
    c.dim_past_sliding_length = past;
#endif
    return model_run(&c, tokens, mask, logits);
#endif
}
long stream(const long *words, long count) {
    long sums[8] = {0};
    for (long k = 0; k + 8 <= count; k += 8) {
        __builtin_prefetch(words + k + 512, 0, 2);
        for (int lane = 0; lane < 8; lane++)
            sums[lane] += words[k + lane];
    }
    return sums[0] ^ sums[1] ^ sums[2] ^ sums[3] ^ sums[4] ^ sums[5] ^ sums[6] ^ sums[7];
}
"""


def cache_shape(folder: Path) -> tuple[int, int]:
    decoder = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
    return decoder["num_key_value_heads"], decoder["head_size"]


def sliding_rows(folder: Path) -> dict[int, int]:
    """The length of each layer's cache in ONNX Runtime, if that slides."""
    decoder = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
    window = decoder.get("sliding_window", {"layers": []})
    return {layer: window["window_size"] + PROMPT for layer in window["layers"]}


def build(folder: Path, threads: int, is_last: bool) -> ctypes.CDLL:
    if (folder / "decoder.onnx").exists():
        length, sizes = "length", [f"past=0..{CAPACITY - PROMPT}"]
        options = [str(folder / "decoder.onnx"), "--state=past.*=present.*", "--weight-type=int4"]
    else:
        length, sizes = "sequence_length", [f"past_sequence_length=0..{CAPACITY - 1}"]
        sizes += [f"total_sequence_length=1..{CAPACITY}", "batch_size=1"]
        sizes += [f"kv_cache_dim={cache_shape(folder)[1]}"]
        sizes += [f"past_sliding_length=0..{CAPACITY - 1}"] * bool(sliding_rows(folder))
        options = [str(folder / "model.onnx"), "--state=past_key_values.*=present.*"]
    options += [f"--dim={size}" for size in [f"{length}=1..{PROMPT}", *sizes]]
    options += [f"--threads={threads}", "--weights=include", *[f"--last={length}"] * is_last]
    work = harness.WORK / f"language_{folder.name}_{threads}"
    work.mkdir(parents=True, exist_ok=True)
    subprocess.run([harness.GRAPHCC, *options, "-o", work / "model.c"], check=True)
    (work / "driver.c").write_text(DRIVER)
    command = ["cc", "-O2", "-march=native", "-fopenmp", "-shared", "-fPIC", "-mcmodel=medium"]
    subprocess.run([*command, work / "driver.c", "-lm", "-o", work / "model.so"], check=True)
    return ctypes.CDLL(str(work / "model.so"))


def graphcc_step(code: ctypes.CDLL, is_last: bool) -> Step:
    logits = np.empty((PROMPT, ctypes.c_int.in_dll(code, "vocabulary").value), np.float32)
    mask = np.ones(CAPACITY, np.int64)

    def step(past: int, tokens: Any) -> Any:
        sizes = map(ctypes.c_size_t, (past, len(tokens)))
        if status := code.step(*sizes, tokens.ctypes, mask.ctypes, logits.ctypes):
            raise RuntimeError(f"status {status}")
        return logits[: 1 if is_last else len(tokens)]

    return step


def runtime_step(folder: Path, threads: int) -> Step:
    """Each cache is one buffer for both the past and the present."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    binding, (heads, width) = session.io_binding(), cache_shape(folder)
    binding.bind_output("logits")
    for name in (x.name for x in session.get_inputs() if x.name.startswith("past")):
        rows = sliding_rows(folder).get(int(name.split(".")[1]), CAPACITY)
        zeros = np.zeros((1, heads, rows, width), np.float32)
        cache = onnxruntime.OrtValue.ortvalue_from_numpy(zeros)
        binding.bind_ortvalue_input(name, cache)
        binding.bind_ortvalue_output(name.replace("past_key_values", "present"), cache)

    def step(past: int, tokens: Any) -> Any:
        binding.bind_cpu_input("input_ids", tokens[None])
        binding.bind_cpu_input("attention_mask", np.ones((1, past + len(tokens)), np.int64))
        binding.bind_output("logits")
        session.run_with_iobinding(binding)
        return binding.get_outputs()[0].numpy()[0]

    return step


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def rates(step: Step, tokens: Any, tests: list[str]) -> list[float]:
    """Tokens a second. The cache is already filled as far as the tests go."""
    found = []
    for test in tests:
        if test == "prompt":
            times = [seconds(step, 0, tokens[:PROMPT]) / PROMPT for _ in range(3)]
        else:
            first = DEPTHS[test]
            times = [seconds(step, k, tokens[k : k + 1]) for k in range(first, first + DECODED)]
        found.append(1 / statistics.median(times))
    time.sleep(0.2)  # for its threads to stop spinning
    return found


def llama_rate(options: argparse.Namespace, threads: int, test: str) -> float:
    sizes = f"-p {PROMPT} -n 0" if test == "prompt" else f"-p 0 -n {DECODED} -d {DEPTHS[test]}"
    command = [
        options.llama_bench,
        "-m",
        options.gguf,
        *f"-t {threads} -r 3 -o json {sizes}".split(),
    ]
    done = subprocess.run(command, capture_output=True, check=True)
    return float(statistics.median(json.loads(done.stdout)[0]["samples_ts"]))


def compare(options: argparse.Namespace, threads: int) -> None:
    code = build(options.folder, threads, True)
    steps = {"graphcc": graphcc_step(code, True)}
    if (options.folder / "model.onnx").exists():
        steps["ONNX Runtime"] = runtime_step(options.folder, threads)
    tokens = np.random.default_rng(0).integers(0, 1000, CAPACITY)
    for step in steps.values():
        for first in range(0, max(DEPTHS[test] for test in options.tests) + DECODED, PROMPT):
            step(first, tokens[first : first + PROMPT])
    weight_bytes = ctypes.c_long.in_dll(code, "weight_bytes").value
    words = np.ones(weight_bytes // 8, np.int64)
    for _ in range(options.rounds):
        found = {name: rates(step, tokens, options.tests) for name, step in steps.items()}
        if options.gguf:
            found["llama.cpp"] = [llama_rate(options, threads, test) for test in options.tests]
        read = min(seconds(code.stream, words.ctypes, len(words)) for _ in range(5))
        ours, *peers = found.values()
        found["ratio"] = list(np.divide(ours, np.max(peers or [ours], axis=0)))
        print(f"{threads} thread(s):".ljust(16) + "".join(f"{test:>9}" for test in options.tests))
        for name, figures in found.items():
            print(f"  {name:<14}" + "".join(f"{figure:9.2f}" for figure in figures))
        print(f"  {weight_bytes / 1e6:.0f} MB at {weight_bytes * ours[0] / 1e9:.1f} GB/s;", end=" ")
        print(f"one thread streams {weight_bytes / read / 1e9:.1f}", flush=True)


def perplexity(step: Step, tokens: Any) -> float:
    """As llama-perplexity has it: over the second half of each window."""
    losses = []
    for window in tokens[: len(tokens) // WINDOW * WINDOW].reshape(-1, WINDOW):
        parts = [step(k, window[k : k + PROMPT]).copy() for k in range(0, WINDOW, PROMPT)]
        logits = np.concatenate(parts)[WINDOW // 2 : -1].astype(np.float64)
        wanted = np.take_along_axis(logits, window[WINDOW // 2 + 1 :, None], 1)
        losses.append(np.log(np.exp(logits - wanted).sum(axis=1)))
    return float(np.exp(np.mean(losses)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--tests", nargs="+", choices=DEPTHS, default=list(DEPTHS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--gguf", type=Path)
    parser.add_argument("--llama-bench", type=Path, default="llama-bench")
    parser.add_argument("--perplexity", type=Path, metavar="TEXT")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    options = parser.parse_args()
    if not options.perplexity:
        for threads in options.threads:
            compare(options, threads)
        return
    text = options.perplexity.read_text(encoding="utf-8")
    tokens = np.array(transformers.AutoTokenizer.from_pretrained(options.tokenizer).encode(text))
    threads = max(options.threads)
    steps = {"graphcc": graphcc_step(build(options.folder, threads, False), False)}
    if (options.folder / "model.onnx").exists():
        steps["ONNX Runtime"] = runtime_step(options.folder, threads)
    for name, step in steps.items():
        print(f"{name}: perplexity {perplexity(step, tokens):.3f} on {len(tokens)} tokens")


if __name__ == "__main__":
    main()
