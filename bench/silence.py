"""Times a recurrent model on noise and on silence, in which its state decays towards subnormals.

The model is a GRU with no biases, so nothing holds its state away from zero. For contrast, the same
model also runs without --state, on a state that is passed in as subnormal numbers.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import figures
import numpy as np
import standalone
from harness import WORK
from standalone import HOST, WASM_SIMD

FEATURES, UNITS = 32, 128
ROUNDS, SECONDS = 5, 0.05
SUBNORMAL = 1e-40
TARGETS = [HOST, WASM_SIMD]
FOLDER = WORK / "silence"
RANDOM = np.random.default_rng(0)
LIKE_STATE = np.zeros((1, UNITS), np.float32)


def noise(*shape: int, scale: float = 1) -> Any:
    return (scale * RANDOM.standard_normal(shape)).astype(np.float32)


def write_model() -> Path:
    FOLDER.mkdir(parents=True, exist_ok=True)
    np.save(FOLDER / "w.npy", noise(3 * UNITS, FEATURES, scale=0.2))
    np.save(FOLDER / "r.npy", noise(3 * UNITS, UNITS, scale=0.05))
    graph = {
        "graphcc": 1,
        "inputs": [
            {"name": "x", "dtype": "float32", "shape": [1, 1, FEATURES]},
            {"name": "h", "dtype": "float32", "shape": [1, UNITS]},
        ],
        "constants": [{"name": name, "file": f"{name}.npy"} for name in "wr"],
        "nodes": [{"op": "gru", "inputs": ["x", "w", "r", "", "", "h"], "outputs": ["y", "next"]}],
        "outputs": ["y", "next"],
    }
    (FOLDER / "gru.json").write_text(json.dumps(graph))
    return FOLDER / "gru.json"


def build() -> None:
    model, x = write_model(), noise(1, 1, FEATURES)
    standalone.compile_model(model, FOLDER / "state", ["--state", "h=next"])
    standalone.compile_model(model, FOLDER / "plain", ["--output", "y"])
    for target in TARGETS:
        standalone.build(target, FOLDER / "state", [x], [LIKE_STATE], "-DSTATE=state_h")
        standalone.build(target, FOLDER / "plain", [x, LIKE_STATE], [LIKE_STATE])


def measure() -> None:
    x, tiny = noise(1, 1, FEATURES), noise(1, UNITS, scale=SUBNORMAL)
    cases = [
        ("Noise", "state", [x]),
        ("Silence", "state", [0 * x]),
        ("Subnormal noise", "state", [SUBNORMAL * x]),
        ("Silence with a subnormal state passed in, without `--state`", "plain", [0 * x, tiny]),
    ]
    rows = {title: [title] for title, _, _ in cases}
    for target in TARGETS:
        times: dict[str, list[float]] = {}
        for title, variant, inputs in cases * ROUNDS:
            _, seconds = standalone.run(target, FOLDER / variant, inputs, [LIKE_STATE], SECONDS)
            times.setdefault(title, []).append(seconds)
        for title, rounds in times.items():
            rows[title].append(f"{1e6 * min(rounds):.2f}")
    text = figures.table(["Input", "Native, µs", "WebAssembly with SIMD, µs"], rows.values())
    print(text)
    figures.publish("bench/silence.py", text, ["cc", "clang", "Node"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", action="store_true", help="time what the last call built")
    if parser.parse_args().time:
        measure()
    else:
        build()


if __name__ == "__main__":
    main()
