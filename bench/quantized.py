"""Quantized models: each layer against its ONNX definition, and one thread against ONNX Runtime.

A layer is what lies between integer tensors. Its reference is ONNX Runtime with no optimization, on
graphcc's own inputs to that layer, so that no difference carries over to the next.
"""

import argparse
import sys
from pathlib import Path

import figures
import harness
import numpy as np
import onnx
import pieces
from export_quantized import NAMES, RANDOM_NAMES, export, source_folder

FORMS = {
    "qdq_tensor": "QDQ, int8, per tensor",
    "qdq_channel": "QDQ, per channel",
    "qop_tensor": "QOperator, per tensor",
    "qop_channel": "QOperator, per channel",
    "dynamic": "Dynamic",
}


def integer_tensors(graph: onnx.GraphProto) -> list[str]:
    names = []
    for node in graph.node:
        if node.op_type == "DynamicQuantizeLinear":
            names += [node.output[0], node.output[2]]
        elif node.op_type.startswith("Q") or node.op_type in pieces.WEIGHTS:
            names += node.output
    return names


def check_layers(name: str, engine: str) -> bool:
    path, source = export(name), source_folder(name)
    model = onnx.load(path)
    tensors = integer_tensors(model.graph)
    given = pieces.run_graphcc(path, source / "test_data_set_0", tensors, ["--engine", engine])
    expected = pieces.reference_layers(model, harness.load_tensors(source, "input"), given)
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


def publish(results: dict[str, dict[str, float]]) -> None:
    rows = []
    for name, times in results.items():
        model, style = name.split(".")
        cells = [figures.milliseconds(times[runner]) for runner in ["graphcc", "peer"]]
        rows.append([model, FORMS[style], *cells, f"{times['peer'] / times['graphcc']:.2f}×"])
    text = figures.table(["Model", "Form", "graphcc, ms", "ONNX Runtime, ms", "Speed-up"], rows, 2)
    figures.publish("bench/quantized.py", text, [figures.CC, "ONNX Runtime"])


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
    if models == NAMES:
        publish(results)


if __name__ == "__main__":
    main()
