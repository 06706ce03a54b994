"""Quantized models: each layer against its ONNX definition, and one thread against ONNX Runtime.

A layer is what lies between integer tensors. Its reference is ONNX Runtime with no optimization, on
graphcc's own inputs to that layer, so that no difference carries over to the next.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any

import harness
import numpy as np
import onnx
import onnxruntime
from export_quantized import NAMES, RANDOM_NAMES, export, source_folder
from onnx import helper, numpy_helper

# Where these operators have their weights and those weights' zero points.
WEIGHTS = dict.fromkeys(["QLinearConv", "QLinearMatMul", "QGemm"], (3, 5))
WEIGHTS |= dict.fromkeys(["MatMulInteger", "ConvInteger"], (1, 3))


def integer_tensors(graph: onnx.GraphProto) -> list[str]:
    names = []
    for node in graph.node:
        if node.op_type == "DynamicQuantizeLinear":
            names += [node.output[0], node.output[2]]
        elif node.op_type.startswith("Q") or node.op_type in WEIGHTS:
            names += node.output
    return names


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


def check_layers(name: str, engine: str) -> bool:
    path, folder = export(name), harness.WORK / name / "layers"
    folder.mkdir(parents=True, exist_ok=True)
    model, source = onnx.load(path), source_folder(name)
    tensors = integer_tensors(model.graph)
    files = [folder / f"{k}.npy" for k in range(len(tensors))]
    command: list[Any] = [harness.GRAPHCC, "run", path, "--engine", engine]
    command += sorted((source / "test_data_set_0").glob("input_*.pb"))
    command += ["--output", ",".join(tensors), *(f"-o{file}" for file in files)]
    subprocess.run(command, check=True)
    given = {tensor: np.load(file) for tensor, file in zip(tensors, files, strict=True)}
    expected = reference_layers(model, harness.load_tensors(source, "input"), given)
    steps = [abs(a.astype(np.int64) - b) for a, b in zip(given.values(), expected, strict=True)]
    worst = max(int(step.max()) for step in steps)
    share = sum(np.count_nonzero(step) for step in steps) / sum(step.size for step in steps)
    print(f"{name:26}{len(steps):4} tensors, worst {worst} step(s), {share:.1e} of levels differ")
    return worst <= 1


def build(name: str, reuse: bool) -> Path:
    library = harness.WORK / name / "model.so"
    if reuse and library.exists():
        return library
    return harness.build_library(export(name), library.parent)


def compare_speed(name: str, library: Path, rounds: int) -> dict[str, float]:
    inputs = harness.load_tensors(source_folder(name), "input")
    peer = harness.onnxruntime_runner(export(name), inputs, 1)
    runners = {"graphcc": harness.graphcc_runner(library, inputs, list(peer())), "peer": peer}
    times = harness.time_interleaved(runners, rounds)
    ours, theirs = times["graphcc"] * 1e3, times["peer"] * 1e3
    print(f"{name:26}{ours:10.2f}{theirs:14.2f}{theirs / ours:9.2f}x", flush=True)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="like resnet18.qdq_channel")
    parser.add_argument("--only", choices=["check", "build", "time"], help="time reuses a build")
    parser.add_argument("--engine", choices=["cc", "tcc"], default="cc", help="for the check")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    models, only = arguments.models or NAMES, arguments.only

    if only in (None, "check"):
        checked = arguments.models or RANDOM_NAMES + NAMES
        wrong = [name for name in checked if not check_layers(name, arguments.engine)]
        if wrong:
            sys.exit(f"more than one step from the definition: {', '.join(wrong)}")
    if only == "check":
        return
    libraries = {name: build(name, only == "time") for name in models}
    if only == "build":
        return
    print(f"\n{'milliseconds':26}{'graphcc':>10}{'ONNX Runtime':>14}{'speed-up':>10}")
    results = {name: compare_speed(name, libraries[name], arguments.rounds) for name in models}
    harness.save_results("quantized", results)


if __name__ == "__main__":
    main()
