"""Checks a model that amplifies rounding piece by piece, between the tensors in its file `cuts`.

graphcc runs the whole model. The reference for each piece is ONNX Runtime with no optimization, on
graphcc's own inputs to that piece, so that no difference carries over to the next.
"""

import argparse
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import Any

import harness
import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

LEVEL = 2 / 255  # one step of a quantized state, which lies between -1 and 1
# Where these operators have their weights and those weights' zero points.
WEIGHTS: dict[str, tuple[int, ...]] = {"DynamicQuantizeLSTM": (1, 2, 9, 11)}
WEIGHTS |= dict.fromkeys(["QLinearConv", "QLinearMatMul", "QGemm"], (3, 5))
WEIGHTS |= dict.fromkeys(["MatMulInteger", "ConvInteger", "DynamicQuantizeMatMul"], (1, 3))
WEIGHTS |= {"MatMulIntegerToFloat": (1, 5), "QAttention": (1, 7)}


def make_weights_unsigned(graph: onnx.GraphProto) -> None:
    """On AVX2, ONNX Runtime's products of uint8 and int8 saturate. Those of two uint8 do not."""
    names = {node.input[k] for node in graph.node for k in WEIGHTS.get(node.op_type, ())}
    for constant in graph.initializer:
        if constant.name in names and constant.data_type == onnx.TensorProto.INT8:
            moved = numpy_helper.to_array(constant).astype(np.int16) + 128
            constant.CopyFrom(numpy_helper.from_array(moved.astype(np.uint8), constant.name))


def reference_layers(model: onnx.ModelProto, inputs: harness.Arrays, given: dict[str, Any]) -> Any:
    """Each tensor in `given`, as its layer computes it from the others."""
    graph = model.graph
    make_weights_unsigned(graph)
    feed = {info.name: x for info, x in zip(graph.input, inputs, strict=True)}
    del graph.output[:]
    for node in graph.node:
        node.input[:] = [f"{name}/given" if name in given else name for name in node.input]
    for name, value in given.items():
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        graph.input.append(helper.make_tensor_value_info(f"{name}/given", element, value.shape))
        graph.output.append(helper.make_tensor_value_info(name, element, value.shape))
        feed[f"{name}/given"] = value
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(list(given), feed)


def run_graphcc(model: Path, data: Path, tensors: list[str], options: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"{k}.npy" for k in range(len(tensors))]
        command: list[Any] = [harness.GRAPHCC, "run", model, *sorted(data.glob("input_*.pb"))]
        command += [*options, "--output", ",".join(tensors), *(f"-o{file}" for file in files)]
        subprocess.run(command, check=True)
        return {tensor: np.load(file) for tensor, file in zip(tensors, files, strict=True)}


def check_pieces(case: Path, engine: str) -> bool:
    path, options = case / "model.onnx", (case / "options").read_text().split()
    sizes = [f"{a}={b}" for a, b in pairwise(options) if a in ("--dim", "--max-size")]
    graph = onnx.load(path).graph
    tensors = (case / "cuts").read_text().split() + [output.name for output in graph.output]
    # This one quantizes its own state at each step, where it cannot be cut.
    coarse = {node.output[0] for node in graph.node if node.op_type == "DynamicQuantizeLSTM"}
    errors = dict.fromkeys(tensors, 0.0)
    for k in range(len(list(case.glob("test_data_set_*")))):
        given = run_graphcc(
            path, case / f"test_data_set_{k}", tensors, [*sizes, "--engine", engine]
        )
        expected = reference_layers(onnx.load(path), harness.load_tensors(case, "input", k), given)
        for (name, actual), wanted in zip(given.items(), expected, strict=True):
            is_like = actual.shape == wanted.shape
            error = harness.relative_error([actual], [wanted]) if is_like else np.inf
            errors[name] = max(errors[name], error)
    wrong = [x for x in tensors if errors[x] > (LEVEL if x in coarse else harness.TOLERANCE)]
    for name in wrong:
        print(f"{case.name}: {name} is off by {errors[name]:.1e} of its largest value")
    figures = f"error {max(errors[name] for name in errors.keys() - coarse):.1e}"
    figures += f", {max(errors[name] for name in coarse):.1e} in LSTMs" if coarse else ""
    print(f"{'FAIL' if wrong else 'PASS'} {case.name} in {len(tensors)} pieces ({figures})")
    return not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="test folders")
    parser.add_argument("--engine", choices=["cc", "tcc"], default="tcc")
    arguments = parser.parse_args()
    sys.exit(not all([check_pieces(case, arguments.engine) for case in arguments.cases]))


if __name__ == "__main__":
    main()
