"""Writes layers.json, of seeded integer layers side by side, and layers_main.c, which runs it.

Between them the layers reach each inner loop of runtime/micro, with every kind of remainder.
"""

import json
import math
import random
import sys
from pathlib import Path
from typing import Any

chance = random.Random(0)
graph: dict[str, Any] = {"graphcc": 1, "inputs": [], "constants": [], "nodes": [], "outputs": []}
types: dict[str, str] = {}
zeros: dict[str, int] = {}
SCALE = 0.05


def declare(dtype: str, name: str) -> str:
    types[name] = dtype
    zeros[name] = {"int8": chance.randint(-128, 50), "uint8": chance.randint(1, 255)}.get(dtype, 0)
    return name


def levels(dtype: str, *shape: int) -> str:
    name = f"x{len(graph['inputs'])}"
    graph["inputs"].append({"name": name, "dtype": dtype, "shape": shape})
    return declare(dtype, name)


def constant(dtype: str, limit: int, *shape: int) -> str:
    name = f"k{len(graph['constants'])}"
    data = [chance.randrange(-limit, limit) for _ in range(math.prod(shape))]
    graph["constants"].append({"name": name, "dtype": dtype, "shape": shape, "data": data})
    return name


def node(op: str, inputs: list[str], scale: float = SCALE, kept: bool = True, **attrs: Any) -> str:
    """Pools and softmax have the zero points that TFLite requires."""
    name = declare(types[inputs[0]], f"y{len(graph['nodes'])}")
    zeros[name] = zeros[inputs[0]] if "POOL" in op else -128 if op == "SOFTMAX" else zeros[name]
    attrs["scales"] = [SCALE * (1 + k / 3) for k in range(len(inputs))] + [scale]
    attrs["zero_points"] = [zeros.get(tensor, 0) for tensor in [*inputs, name]]
    graph["nodes"].append(
        {"op": f"tflite.{op}", "inputs": inputs, "outputs": [name], "attrs": attrs}
    )
    graph["outputs"] += [name] * kept
    return name


def weighted(op: str, x: str, shape: list[int], columns: int, **attrs: Any) -> str:
    spread = 150 * math.sqrt(math.prod(shape) / columns)
    scales = [chance.uniform(0.5, 2) / spread for _ in range(columns)]
    attrs["channel_scales"] = {"dtype": "float32", "shape": [columns], "data": scales}
    attrs["fused_activation_function"] = chance.choice(["NONE", "NONE", "RELU"])
    bias = constant("int64" if types[x] == "int16" else "int32", 3000, columns)
    return node(op, [x, constant("int8", 128, *shape), bias], **attrs)


def window(stride: int, dilation: int = 1) -> dict[str, int]:
    steps = {"stride_h": stride, "stride_w": stride}
    return steps | {"dilation_h_factor": dilation, "dilation_w_factor": dilation}


def conv(x: str, channels: int, side: int, filters: int, **attrs: Any) -> str:
    return weighted("CONV_2D", x, [filters, side, side, channels], filters, **attrs)


def depthwise(x: str, side: int, filters: int, **attrs: Any) -> None:
    weighted("DEPTHWISE_CONV_2D", x, [1, side, side, filters], filters, **attrs)


def dense(dtype: str, rows: int, depth: int, columns: int) -> None:
    weighted("FULLY_CONNECTED", levels(dtype, rows, depth), [columns, depth], columns)


def add_layers() -> None:
    conv(levels("int8", 1, 7, 9, 3), 3, 3, 10, **window(2))
    conv(levels("uint8", 1, 5, 4, 5), 5, 2, 35, **window(1, 2))
    x = levels("int8", 1, 3, 5, 8)
    node("ADD", [conv(x, 8, 1, 8, kept=False, **window(1)), x], 0.11)
    conv(levels("int16", 1, 3, 3, 7), 7, 3, 6, **window(1))
    conv(levels("int16", 1, 3, 3, 60), 60, 3, 5, **window(1))
    depthwise(levels("int8", 1, 5, 4, 43), 3, 43, **window(1))
    depthwise(levels("int8", 1, 3, 3, 12), 3, 12, **window(1))
    depthwise(levels("uint8", 1, 5, 6, 21), 2, 21, **window(2))
    depthwise(levels("int16", 1, 4, 4, 26), 3, 26, **window(1, 2))
    dense("int8", 1, 4, 33)
    dense("int8", 1, 75, 7)
    dense("int16", 1, 40, 6)
    dense("int16", 1, 1030, 3)
    x = levels("int8", 1, 4, 5, 7)
    node("MUL", [x, levels("int8", 7)], 0.3)
    node("LOGISTIC", [x], 1 / 256)
    node("LEAKY_RELU", [x], 0.04, alpha=0.1)
    node("SOFTMAX", [x], 1 / 256, beta=1.0)
    for op in ["MAX_POOL_2D", "AVERAGE_POOL_2D"]:
        node(op, [x], stride_h=2, stride_w=2, filter_height=3, filter_width=3)
    node("ADD", [levels("int16", 3, 7), levels("int16", 3, 7)], 0.09)


def main_program() -> str:
    inputs, outputs = [tensor["name"] for tensor in graph["inputs"]], graph["outputs"]
    lines = ['#include "core.h"', '#include "model.h"']
    lines += [f"static {types[t]}_t {t}[MODEL_{t.upper()}_COUNT];" for t in inputs + outputs]
    lines.append("static _Alignas(MODEL_WORKSPACE_ALIGN) char workspace[MODEL_WORKSPACE_BYTES];")
    lines += ["int main(void) {", "model_context context;"]
    lines += [f"fill({name}, sizeof {name});" for name in [*inputs, "workspace"]]
    arguments = ", ".join(inputs + outputs)
    lines.append(f"if (model_init(&context, workspace) || model_run(&context, {arguments}))")
    lines.append("    return 1;")
    lines += [f'show("{name}", {name}, sizeof {name});' for name in outputs]
    return "\n".join([*lines, "return 0;", "}\n"])


if __name__ == "__main__":
    add_layers()
    Path(sys.argv[1], "layers.json").write_text(json.dumps(graph))
    Path(sys.argv[1], "layers_main.c").write_text(main_program())
