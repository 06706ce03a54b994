"""Times the tcc engine: its latency, and how long it takes from a file to the first result."""

import argparse
import multiprocessing
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import figures
import harness
from harness import GRAPHCC, ZOO, model_and_inputs

MODELS = harness.SMALL + harness.LARGE + harness.FAMILIES
LATENCY_LIMIT = 1.25  # times the cc engine's, for the large models
FIRST_RESULT_ALLOWANCE = 0.010  # seconds more than ONNX Runtime


def graphcc(engine: str, *arguments: str | Path) -> str:
    """Runs the tool. For tcc its PATH is empty, so that no compiler can help it."""
    command: list[str | Path] = [GRAPHCC, *arguments, f"--engine={engine}"]
    environment = {"PATH": ""} if engine == "tcc" else None
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def latency(engine: str, name: str, seconds_per_run: float) -> float:
    """By the tool's own clock, since a call from Python takes as long as a small model."""
    runs = max(5, int(0.1 / seconds_per_run))
    report = graphcc(engine, "bench", *model_and_inputs(ZOO / name), f"--repeat={runs}")
    found = re.search(r"median (\S+) ms", report)
    assert found, report
    return float(found[1]) / 1e3


def jit_first_result(name: str) -> float:
    """The whole process, which also starts up, reads its inputs and exits."""
    start = time.perf_counter()
    graphcc("tcc", "run", *model_and_inputs(ZOO / name), "-o", os.devnull)
    return time.perf_counter() - start


def onnxruntime_first_result(name: str) -> float:
    """Creating a session and running it once, with the library loaded and the inputs in memory."""
    inputs = harness.load_tensors(ZOO / name, "input")
    start = time.perf_counter()
    run = harness.onnxruntime_runner(ZOO / name / "model.onnx", inputs, 1)
    run()
    return time.perf_counter() - start


def measure(name: str, rounds: int) -> dict[str, float]:
    folder = ZOO / name
    peer = harness.onnxruntime_runner(
        folder / "model.onnx", harness.load_tensors(folder, "input"), 1
    )
    samples = []
    for _ in range(rounds):
        times = harness.time_interleaved({"onnxruntime": peer}, 1)
        for engine in ["cc", "tcc"]:
            times[engine] = latency(engine, name, times["onnxruntime"])
        times["tcc first"] = jit_first_result(name)
        with multiprocessing.get_context("spawn").Pool(1) as fresh:  # with no memory to reuse
            times["onnxruntime first"] = fresh.apply(onnxruntime_first_result, [name])
        samples.append(times)
    return {key: min(times[key] for times in samples) for key in samples[0]}


def print_row(name: str, times: dict[str, float]) -> None:
    limit = times["onnxruntime"] if name in harness.SMALL else LATENCY_LIMIT * times["cc"]
    misses = ["latency"] if times["tcc"] > limit else []
    if times["tcc first"] > times["onnxruntime first"] + FIRST_RESULT_ALLOWANCE:
        misses.append("first result")
    cells = [f"{times[key] * 1e3:12.4g}" for key in ["tcc", "cc", "onnxruntime"]]
    cells += [f"{times['tcc'] / times['cc']:11.2f}x"]
    cells += [f"{times[key] * 1e3:12.1f}" for key in ["tcc first", "onnxruntime first"]]
    print(f"{name:18}{''.join(cells)}  {', '.join(misses) or '-'}", flush=True)


def publish(results: dict[str, dict[str, float]]) -> None:
    titles = ["Model", "Latency over compiled C's", "First result, ms", "ONNX Runtime's, ms"]
    rows = [
        [name, f"{times['tcc'] / times['cc']:.2f}×"]
        + [figures.milliseconds(times[key]) for key in ["tcc first", "onnxruntime first"]]
        for name, times in results.items()
    ]
    figures.publish("bench/jit.py", figures.table(titles, rows), [figures.CC, "ONNX Runtime"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with ThreadPoolExecutor(2) as pool:  # this also leaves the cc engine's builds in its cache
        for engine in ["tcc", "cc"]:
            list(pool.map(partial(graphcc, engine, "verify"), (ZOO / x for x in arguments.models)))
    print("\nThe tcc engine, in milliseconds on one thread.")
    titles = ["tcc", "cc", "ORT, Python", "tcc/cc", "tcc first", "ORT first"]
    print(f"{'model':18}" + "".join(f"{title:>12}" for title in titles) + "  misses")
    results = {}
    for name in arguments.models:
        results[name] = measure(name, arguments.rounds)
        print_row(name, results[name])
    if arguments.models == MODELS:
        publish(results)


if __name__ == "__main__":
    main()
