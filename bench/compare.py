"""Times ahead-of-time builds beside ONNX Runtime and OpenVINO, after checking every output."""

import argparse
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import harness
from harness import WORK, ZOO

PEERS = ["onnxruntime", "openvino"]
Times = dict[str, float]


def build_variants(name: str, threads: int, variants: list[str]) -> dict[str, Path]:
    """Variants are other ways to build the same model, timed to show what each costs."""
    recipes = {
        "graphcc": ("model.onnx", ""),
        "raw": ("raw.onnx", ""),
        "clang": ("model.onnx", "clang -O2 -march=native"),
        "plain": ("model.onnx", "cc -O2"),
    }
    options = ["--threads", str(threads)] if threads > 1 else []
    libraries = {}
    for variant in ["graphcc", *variants]:
        file, cc = recipes[variant]
        folder = WORK / f"{name}-{variant}-{threads}"
        library = folder / "model.so"
        newest = max(harness.GRAPHCC.stat().st_mtime, (ZOO / name / file).stat().st_mtime)
        if not library.exists() or library.stat().st_mtime < newest:
            harness.build_library(ZOO / name / file, folder, options, cc)
        libraries[variant] = library
    return libraries


def measure(name: str, libraries: dict[str, Path], threads: int, rounds: int) -> Times:
    folder = ZOO / name
    inputs, expected = harness.load_tensors(folder, "input"), harness.load_tensors(folder, "output")
    model = folder / "model.onnx"
    starts: dict[str, Callable[[], harness.Runner]] = {
        variant: partial(harness.graphcc_runner, path, inputs, expected)
        for variant, path in libraries.items()
    }
    starts["onnxruntime"] = partial(harness.onnxruntime_runner, model, inputs, threads)
    runners = {
        runner: harness.with_pinned_workers(start) if threads > 1 else start()
        for runner, start in starts.items()
    }
    runners["openvino"] = harness.openvino_runner(model, inputs, threads)
    errors = {runner: harness.relative_error(run(), expected) for runner, run in runners.items()}
    for runner, error in errors.items():
        if error > (harness.TOLERANCE if runner in PEERS else harness.ZOO_TOLERANCE):
            sys.exit(f"{name}: {runner} is off by {error:.2g} of the largest output")
    with harness.on_first_cpu() if threads > 1 else nullcontext():
        history = harness.time_rounds(runners, rounds, rest=0.1 if threads > 1 else 0)
    # Other tenants of a shared machine only ever add time, so the best round is the steadiest.
    best = {runner: min(times) for runner, times in history.items()}
    typical = speedup({runner: statistics.median(times) for runner, times in history.items()})
    return {**best, "error": errors["graphcc"], "by median": typical, "rounds": rounds}


def speedup(times: Times) -> float:
    return min(times[peer] for peer in PEERS) / times["graphcc"]


def print_row(name: str, times: Times, variants: list[str]) -> None:
    cells = [f"{times[runner] * 1e3:12.4g}" for runner in ["graphcc", *PEERS]]
    cells += [f"{speedup(times):11.2f}x", f"{times['by median']:11.2f}x", f"{times['error']:12.1e}"]
    cells += [f"{times[variant] / times['graphcc']:11.2f}x" for variant in variants]
    print(f"{name:18}" + "".join(cells), flush=True)


def print_summary(results: dict[str, Times]) -> None:
    for title, names in harness.SETS.items():
        ratios = {name: speedup(results[name]) for name in names if name in results}
        if ratios:
            worst = min(ratios, key=lambda name: ratios[name])
            mean = statistics.geometric_mean(ratios.values())
            typical = statistics.geometric_mean(results[name]["by median"] for name in ratios)
            print(f"{title}: geometric mean {mean:.2f}x ({typical:.2f}x by median),", end=" ")
            print(f"worst {ratios[worst]:.2f}x ({worst})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=harness.ALL)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--variants", nargs="*", choices=["raw", "clang", "plain"], default=[])
    parser.add_argument("--build-only", action="store_true")
    arguments = parser.parse_args()
    models, threads, variants = arguments.models, arguments.threads, arguments.variants

    with ThreadPoolExecutor(2) as pool:
        built = list(pool.map(lambda name: build_variants(name, threads, variants), models))
    if arguments.build_only:
        return
    print(f"\nMilliseconds on {threads} thread(s). Variants are times relative to graphcc's.")
    titles = ["graphcc", *PEERS, "speed-up", "by median", "error", *variants]
    print(f"{'model':18}" + "".join(f"{title:>12}" for title in titles))
    results = {}
    for name, libraries in zip(models, built, strict=True):
        results[name] = measure(name, libraries, threads, arguments.rounds)
        print_row(name, results[name], variants)
    print_summary(results)
    harness.save_results(f"latency-{threads}", results)


if __name__ == "__main__":
    main()
