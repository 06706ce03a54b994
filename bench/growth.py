"""Checks that the time and memory of compiling grow in step with the number of nodes.

Times are processor time, and the best of a few runs.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import figures

SMALL, LARGE = 4_500, 45_000
MOST_GROWTH, MOST_SECONDS = 12, 10
HEAVY = ["softmax", "branches"]  # the kinds whose nodes each become several nests
TIME = "/usr/bin/time"


class Draft:
    """A JSON graph that grows from the input x."""

    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []
        self.constants: list[dict[str, Any]] = []
        self.outputs: list[str] = []

    def add(self, op: str, *inputs: object, **attributes: object) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append({"op": op, "inputs": inputs, "attrs": attributes, "outputs": [name]})
        return name

    def weights(self, *shape: int) -> str:
        number, count = len(self.constants), 1
        for size in shape:
            count *= size
        data = [number, *(k % 7 - 3 for k in range(1, count))]
        self.constants.append(
            {"name": f"w{number}", "dtype": "float32", "shape": shape, "data": data}
        )
        return f"w{number}"

    def expose(self, name: str) -> str:
        self.outputs.append(name)
        return name


def transformer(d: Draft, x: str) -> str:
    y = d.add("layer_norm", x, d.weights(4), d.weights(4))
    q, k, v = (d.add("matmul", y, d.weights(4, 4)) for _ in range(3))
    scores = d.add("softmax", d.add("matmul", q, k, transpose_b=True))
    x = d.add("add", x, d.add("matmul", scores, v))
    return d.add("add", x, d.add("gelu", d.add("matmul", x, d.weights(4, 4))))


def branch(d: Draft, x: str) -> str:
    name = f"inner{len(d.nodes)}"
    then = {"outputs": [name], "nodes": [{"op": "tanh", "inputs": [x], "outputs": [name]}]}
    condition = d.add("less", d.add("sum", x), 0)
    return d.add("onnx.If", condition, then_branch=then, else_branch={"outputs": [x]})


def fan(d: Draft, x: str) -> str:
    """Every product is live until the sums at the end."""
    products = [d.add("matmul", "x", d.weights(4, 4)) for _ in range(1500)]
    for product in products:
        x = d.add("softmax", d.add("add", x, product))
    return x


LAYERS: dict[str, Callable[[Draft, str], str]] = {
    "elementwise": lambda d, x: d.add("tanh", d.add("add", x, d.weights(4))),
    "views": lambda d, x: d.add(
        "reshape", d.add("transpose", x, axes=[0, 2, 1, 3]), shape=[0, 4, 6, 4]
    ),
    "softmax": lambda d, x: d.add("softmax", x),
    "matmul": lambda d, x: d.add("matmul", x, d.weights(4, 4)),
    "convolution": lambda d, x: d.add(
        "relu", d.add("conv", x, d.weights(4, 4, 1, 3), pads=[0, 1] * 2)
    ),
    "residual": lambda d, x: d.add("add", "x", d.add("multiply", x, d.add("sigmoid", x))),
    "transformer": transformer,
    "outputs": lambda d, x: d.expose(d.add("tanh", x)),
    "branches": branch,
    "fan": fan,
}


def write_graph(path: Path, layer: Callable[[Draft, str], str], count: int) -> None:
    draft, last = Draft(), "x"
    while len(draft.nodes) < count:
        last = layer(draft, last)
    graph = {
        "graphcc": 1,
        "inputs": [{"name": "x", "dtype": "float32", "shape": ["batch", 4, 6, 4]}],
        "constants": draft.constants,
        "nodes": draft.nodes,
        "outputs": draft.outputs or [last],
    }
    path.write_text(json.dumps(graph))


def measure(command: list[str]) -> tuple[float, float]:
    """The seconds and the peak megabytes of one run."""
    report = Path(command[-1]).with_suffix(".time")
    if os.spawnv(os.P_WAIT, TIME, [TIME, "-f", "%U %S %M", "-o", str(report), *command]):
        sys.exit(f"{' '.join(command)} failed")
    user, system, kilobytes = map(float, report.read_text().split())
    return max(user + system, 0.01), kilobytes / 1024


def publish(costs: dict[str, tuple[float, float]]) -> None:
    """Each cost is the seconds and the megabytes of a kind's large graph."""
    times, peaks = zip(*(costs[kind] for kind in costs if kind not in HEAVY), strict=True)
    heavy_times, heavy_peaks = zip(*(costs[kind] for kind in HEAVY), strict=True)
    text = (
        f"{LARGE:,} nodes compile in {min(times):.0f} to {max(times):.0f} s and "
        f"{min(peaks) / 1024:.2g} to {max(peaks) / 1024:.2g} GB.\n"
        f"As many softmaxes or branches take about {statistics.mean(heavy_times):.0f} s "
        f"and up to {max(heavy_peaks) / 1024:.2g} GB."
    )
    figures.publish("bench/growth.py", text, [])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(LAYERS))
    parser.add_argument("--graphcc", default="build/graphcc")
    parser.add_argument("--batch", default="1", help="a size, or a range such as 1..8")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    print(f"| Graph | {SMALL:,} nodes | {LARGE:,} nodes | Growth of time | Growth of memory |")
    print("|---|--:|--:|--:|--:|")
    missed, costs = [], {}
    for kind in options.kinds:
        results = []
        for count in SMALL, LARGE:
            with tempfile.TemporaryDirectory() as folder:
                model = Path(folder) / "model.json"
                write_graph(model, LAYERS[kind], count)
                command = [options.graphcc, str(model), f"--dim=batch={options.batch}"]
                command += ["-o", f"{folder}/model.c"]
                results.append(min(measure(command) for _ in range(options.rounds)))
        (seconds, peak), (long, large_peak) = results
        costs[kind] = long, large_peak
        cells = [f"{time:.2f} s, {memory:.0f} MB" for time, memory in results]
        cells += [f"{long / seconds:.1f}", f"{large_peak / peak:.1f}"]
        print(f"| {kind} | {' | '.join(cells)} |", flush=True)
        if long > MOST_SECONDS or max(long / seconds, large_peak / peak) > MOST_GROWTH:
            missed.append(kind)
    if len(sys.argv) == 1:
        publish(costs)
    if missed:
        print(f"Over {MOST_SECONDS} s, or over {MOST_GROWTH} times: {', '.join(missed)}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
