"""Writes a guitar amplifier model with the standard architecture of the Neural Amp Modeler: two
stacks of ten dilated layers, of 16 and 8 channels. It knows nothing of blocks. Its weights are
seeded noise, so it distorts like no real amplifier.

usage: make_amplifier.py MODEL.json
"""

import json
import random
import sys
from pathlib import Path
from typing import Any

DRAW = random.Random(0)
constants: list[dict[str, Any]] = []
nodes: list[dict[str, Any]] = []


def weights(shape: list[int], count: int, deviation: float) -> str:
    data = [round(DRAW.gauss(0, deviation), 5) for _ in range(count)]
    name = f"w{len(constants)}"
    constants.append({"name": name, "dtype": "float32", "shape": shape, "data": data})
    return name


def node(op: str, *inputs: str, **attributes: Any) -> str:
    name = f"{op}{len(nodes)}"
    nodes.append({"op": op, "inputs": inputs, "outputs": [name], "attrs": attributes})
    return name


def conv(x: str, before: int, after: int, taps: int = 1, dilation: int = 1) -> str:
    kernel = weights([after, before, taps], after * before * taps, 0.6 / (before * taps) ** 0.5)
    pads = [(taps - 1) * dilation, 0]
    return node("conv", x, kernel, weights([after], after, 0.02), pads=pads, dilations=[dilation])


def stack(x: str, head: str, before: int, channels: int, after: int) -> tuple[str, str]:
    x = conv(x, before, channels)
    for layer in range(10):
        mixed = node("add", conv(x, channels, channels, 3, 2**layer), conv("dry", 1, channels))
        activation = node("tanh", mixed)
        head = node("add", head, activation) if head else activation
        x = node("add", x, conv(activation, channels, channels))
    return x, conv(head, channels, after)


def main(path: Path) -> None:
    x, head = stack("dry", "", 1, 16, 8)
    _, head = stack(x, head, 16, 8, 1)
    nodes.append({"op": "multiply", "inputs": [head, 0.2], "outputs": ["wet"]})
    inputs = [{"name": "dry", "dtype": "float32", "shape": [1, 1, "time"]}]
    graph = {"inputs": inputs, "constants": constants, "nodes": nodes, "outputs": ["wet"]}
    path.write_text(json.dumps({"graphcc": 1, **graph}))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
