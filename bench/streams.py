"""Times the standard amplifier in short and long blocks: under --stream, and rewritten by hand."""

import argparse
import os
import subprocess
from pathlib import Path

import figures
import numpy as np
from harness import GRAPHCC, ROOT, WORK, relative_error

MODELS = ROOT / "build" / "streams"
BLOCKS = [16, 64, 256]
RUNS, TOLERANCE = 3, 1e-5
SETTLED = 4096  # the model by hand starts from zeros, and not from what silence leaves
STREAM, STATE = ["--stream", "time"], ["--state", "past.*=next.*"]
FORMS = [
    ("`--stream`, one file for 1 to 256", "amplifier", STREAM, "1..256"),
    ("`--stream`, a file for each size", "amplifier", STREAM, None),
    ("By hand with 20 states, a file for each size", "amplifier_by_hand", STATE, None),
]


def program(model: str, size: str) -> Path:
    return WORK / "streams" / f"{model}_{size}" / "program"


def build() -> None:
    for _, model, options, sizes in FORMS:
        for size in [sizes] if sizes else map(str, BLOCKS):
            folder = program(model, size).parent
            folder.mkdir(parents=True, exist_ok=True)
            source, flags = MODELS / model / "traced.onnx", [*options, "--dim", f"time={size}"]
            subprocess.run([GRAPHCC, source, *flags, "-o", folder / "model.c"], check=True)
            cc = [os.environ.get("CC", "cc"), "-O2", "-march=native", "-I.", "model.c"]
            driver = ROOT / "bench" / "streams.c.in"
            subprocess.run([*cc, "-xc", driver, "-lm", "-o", "program"], cwd=folder, check=True)


def nanoseconds(path: Path, block: int) -> float:
    x, expected = (np.load(MODELS / "amplifier" / f"{name}.npy").ravel() for name in "xy")
    done = subprocess.run([path, str(block)], input=x.tobytes(), capture_output=True, check=True)
    y = np.frombuffer(done.stdout, np.float32)
    assert relative_error([y[SETTLED:]], [expected[SETTLED:]]) <= TOLERANCE, path
    return float(done.stderr)


def measure() -> None:
    times: dict[tuple[str, int], list[float]] = {}
    for title, model, _, sizes in FORMS * RUNS:
        for block in BLOCKS:
            path = program(model, sizes or str(block))
            times.setdefault((title, block), []).append(nanoseconds(path, block))
    rows = []
    for title, *_ in FORMS:
        best = [min(times[title, block]) for block in BLOCKS]
        rows.append([title, *(f"{x:.0f}" for x in best), f"{best[0] / best[-1]:.2f}×"])
    heads = ["Nanoseconds a sample, in blocks of", *map(str, BLOCKS), "16 against 256"]
    print(text := figures.table(heads, rows))
    figures.publish("bench/streams.py", text, ["cc"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", action="store_true", help="time what a run without it built")
    if parser.parse_args().time:
        measure()
    else:
        build()
