"""Times single layers and small blocks, on both engines, beside ONNX Runtime."""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import figures
import harness
import numpy as np
from harness import GRAPHCC, ROOT, model_and_inputs

ENGINES = {"cc": "Compiled C", "tcc": "The tcc engine"}
WORST_SHOWN = 5
# The expected outputs are ONNX Runtime's. These cases differ from it for a known reason.
ALLOWANCES = {
    "block_float16_mlp": 4e-3,  # it skips the rounding to float16 between nodes
    "float16_conv": 4e-3,  # one place in float16, where a sum rounds the other way
    "dft_prime": 0.5,  # it loses the phases of its chirps; numpy agrees with graphcc
    "resize_linear_uint8": 1,  # it truncates where ONNX's reference rounds
}
Times = dict[str, float]


def graphcc(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([GRAPHCC, *arguments], capture_output=True, text=True)


def check(case: Path, engine: str) -> str:
    """Returns what is wrong. This also leaves the cc engine's build in its cache."""
    if case.name not in ALLOWANCES:
        done = graphcc("verify", case, f"--engine={engine}")
        return done.stdout + done.stderr if done.returncode else ""
    with tempfile.NamedTemporaryFile(suffix=".npy") as result:
        done = graphcc("run", *model_and_inputs(case), f"--engine={engine}", "-o", result.name)
        if done.returncode:
            return done.stderr
        error = abs(
            np.load(result.name).astype(float) - harness.load_tensors(case, "output")[0]
        ).max()
    return "" if error <= ALLOWANCES[case.name] else f"{case.name} is off by {error:.2g}\n"


def latency(case: Path, engine: str, estimate: float) -> float:
    repeat = f"--repeat={max(3, int(0.03 / estimate))}"
    done = graphcc("bench", *model_and_inputs(case), f"--engine={engine}", repeat)
    found = re.search(r"median (\S+) ms", done.stdout)
    if not found:
        sys.exit(done.stdout + done.stderr)
    return float(found[1]) / 1e3


def measure(case: Path, rounds: int) -> Times:
    """Each runner's best round."""
    peer = harness.onnxruntime_runner(case / "model.onnx", harness.load_tensors(case, "input"), 1)
    best: Times = {}
    for _ in range(rounds):
        times = harness.time_interleaved({"peer": peer}, 1)
        times |= {
            engine: latency(case, engine, best.get(engine, times["peer"])) for engine in ENGINES
        }
        best = {runner: min(time, best.get(runner, time)) for runner, time in times.items()}
    return best


def summarize(results: dict[str, Times]) -> str:
    rows = []
    for engine, title in ENGINES.items():
        ratios = {name: times["peer"] / times[engine] for name, times in results.items()}
        worst = sorted(ratios, key=lambda name: ratios[name])[:WORST_SHOWN]
        rows.append(
            [
                title,
                ", ".join(f"{name} {ratios[name]:.2f}×" for name in worst),
                f"{statistics.geometric_mean(ratios.values()):.2f}×",
                f"{sum(ratio < 0.9 for ratio in ratios.values())} of {len(ratios)}",
            ]
        )
    return figures.table(["Engine", "The slowest", "Geometric mean", "Below 0.9×"], rows, labels=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="such as 'conv*'; the default is every case")
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "layers")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--publish", action="store_true", help="write the summary into the manual")
    arguments = parser.parse_args()
    found = {path for each in arguments.patterns or ["*"] for path in arguments.folder.glob(each)}
    cases = sorted(path for path in found if path.is_dir())
    with ThreadPoolExecutor(2) as pool:
        faults = "".join(pool.map(check, cases * len(ENGINES), sorted([*ENGINES] * len(cases))))
    print(f"{'case':28}{'ORT, ms':>10}{'cc, ms':>10}{'cc':>8}{'tcc':>8}")
    results = {}
    for case in cases:
        times = results[case.name] = measure(case, arguments.rounds)
        cells = [f"{times[runner] * 1e3:10.3g}" for runner in ["peer", "cc"]]
        cells += [f"{times['peer'] / times[engine]:7.2f}x" for engine in ENGINES]
        print(f"{case.name:28}{''.join(cells)}", flush=True)
    print(summarize(results))
    if faults:
        sys.exit(faults)
    if arguments.publish:
        figures.publish("bench/layers.py", summarize(results), [figures.CC, "ONNX Runtime"])


if __name__ == "__main__":
    main()
