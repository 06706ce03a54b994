"""Times contractions written in Tile beside the same work done by the built-in operators."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import figures
import numpy as np
from harness import (
    ROOT,
    TOLERANCE,
    Runner,
    aligned_empty,
    build_library,
    graphcc_runner,
    relative_error,
    time_interleaved,
)

FOLDER = ROOT / "build" / "bench" / "tile"
ROUNDS = 15


class Case(NamedTuple):
    name: str
    shapes: tuple[list[int], list[int], list[int]]  # of x, w and y
    builtin: dict[str, Any]
    tile: str


CASES = [
    Case(
        "matmul",
        ([512, 512], [512, 512], [512, 512]),
        {"op": "matmul"},
        "function (X[M, K], W[K, N]) -> (Y) { Y[m, n : M, N] = +(X[m, k] * W[k, n]); }",
    ),
    Case(
        "conv_nchw",
        ([1, 64, 56, 56], [64, 64, 3, 3], [1, 64, 56, 56]),
        {"op": "conv", "attrs": {"pads": [1, 1, 1, 1]}},
        """function (X[N, C, H, V], W[M, C, R, S]) -> (Y) {
            Y[n, m, y, x : N, M, H, V] = +(X[n, c, y + r - 1, x + s - 1] * W[m, c, r, s]);
        }""",
    ),
    Case(
        "conv_nhwc",
        ([1, 56, 56, 64], [3, 3, 64, 64], [1, 56, 56, 64]),
        {"op": "conv", "attrs": {"pads": [1, 1, 1, 1], "order": "NHWC", "weight_order": "HWCN"}},
        """function (X[N, H, V, C], W[R, S, C, M]) -> (Y) {
            Y[n, y, x, m : N, H, V, M] = +(X[n, y + r - 1, x + s - 1, c] * W[r, s, c, m]);
        }""",
    ),
]


def make_runner(folder: Path, node: dict[str, Any], arrays: list[Any], constant: bool) -> Runner:
    x, w, y = arrays
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "w.npy", w)
    inputs = {"x": x} if constant else {"x": x, "w": w}
    graph = {
        "graphcc": 1,
        "inputs": [{"name": k, "dtype": "float32", "shape": v.shape} for k, v in inputs.items()],
        "constants": [{"name": "w", "file": "w.npy"}] if constant else [],
        "nodes": [{**node, "inputs": ["x", "w"], "outputs": ["y"]}],
        "outputs": ["y"],
    }
    (folder / "graph.json").write_text(json.dumps(graph))
    return graphcc_runner(build_library(folder / "graph.json", folder), list(inputs.values()), [y])


def compare(case: Case, constant: bool) -> figures.Row:
    random = np.random.default_rng(0)
    arrays = [aligned_empty(shape, np.float32) for shape in case.shapes]
    for array in arrays:
        array[...] = random.standard_normal(array.shape)
    weights = "constant" if constant else "input"
    nodes = {"builtin": case.builtin, "tile": {"op": "function", "attrs": {"tile": case.tile}}}
    runners = {
        form: make_runner(FOLDER / f"{case.name}_{weights}_{form}", node, arrays, constant)
        for form, node in nodes.items()
    }
    error = relative_error(runners["tile"](), list(runners["builtin"]()))
    if error > TOLERANCE:
        raise SystemExit(f"{case.name}: Tile differs from the built-in operator by {error:.1e}")
    seconds = time_interleaved(runners, ROUNDS)
    builtin, tile = 1e3 * seconds["builtin"], 1e3 * seconds["tile"]
    return [case.name, weights, f"{builtin:.2f}", f"{tile:.2f}", f"{tile / builtin:.2f}"]


def main() -> None:
    rows = [compare(case, constant) for case in CASES for constant in (True, False)]
    text = figures.table(["Case", "Weights", "Built-in, ms", "Tile, ms", "Ratio"], rows, 2)
    print(text)
    figures.publish("bench/tile.py", text, [figures.CC])


if __name__ == "__main__":
    main()
