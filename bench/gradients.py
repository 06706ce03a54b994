"""Checks gradients against PyTorch's, and times them beside it on one thread."""

import argparse
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import export_zoo
import figures
import harness
import onnx
import torch
from harness import ZOO, Runner

MODELS = ["mlp", "lenet", "ds_cnn", "vit_tiny"]


class Case:
    """A zoo model as PyTorch has it, with the weights and the input of its exported file."""

    def __init__(self, name: str) -> None:
        self.name, self.path = name, ZOO / name / "raw.onnx"
        graph = onnx.load(self.path).graph
        self.input_name, self.output_name = graph.input[0].name, graph.output[0].name
        self.net = export_zoo.MODELS[name]()[0].eval()
        export_zoo.give_convs_a_bias(self.net)
        saved = {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in graph.initializer}
        self.net.load_state_dict(saved, strict=False)
        self.weights = dict(self.net.named_parameters())
        self.x = torch.tensor(harness.load_tensors(ZOO / name, "input")[0], requires_grad=True)

    def build(self, variant: str, options: Sequence[str]) -> Path:
        return harness.build_library(self.path, harness.WORK / f"{self.name}-{variant}", options)


def arrays(tensors: Sequence[Any]) -> harness.Arrays:
    return [tensor.detach().numpy() for tensor in tensors]


def checked_error(name: str, run: Runner, expected: harness.Arrays) -> float:
    error = harness.relative_error(run(), expected)
    if error > harness.TOLERANCE:
        sys.exit(f"{name}: off by {error:.2g} of a tensor's largest value")
    return error


def backward_runners(case: Case) -> tuple[dict[str, Runner], float]:
    """Each gives the output, then the gradients of the input and of every weight."""
    variables = [case.x, *case.weights.values()]
    seed = torch.randn_like(case.net(case.x))

    def pytorch() -> Sequence[Any]:
        y = case.net(case.x)
        return y, *torch.autograd.grad(y, variables, seed)

    library = case.build("vjp", ["--vjp", ",".join([case.input_name, *case.weights])])
    expected = arrays(pytorch())
    graphcc = harness.graphcc_runner(library, arrays([*variables, seed]), expected)
    return {"graphcc": graphcc, "pytorch": pytorch}, checked_error(case.name, graphcc, expected)


def native_seconds(case: Case, options: Sequence[str]) -> float:
    """From `graphcc bench`, since a call from Python takes as long as so small a model."""
    command = [str(harness.GRAPHCC), "bench", str(case.path), *options]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    found = re.search(r"median (\S+) ms", report)
    assert found, report
    return float(found[1]) / 1e3


def jacobian_cost(case: Case) -> float:
    """Its time as a multiple of a forward run's."""
    options = ["--jacobian", f"{case.output_name}:{case.input_name}"]
    expected = arrays([case.net(case.x), torch.func.jacrev(case.net)(case.x)])
    run = harness.graphcc_runner(case.build("jacobian", options), arrays([case.x]), expected)
    error = checked_error("the Jacobian", run, expected)
    cost = native_seconds(case, options) / native_seconds(case, [])
    print(f"The Jacobian of {case.name} costs {cost:.1f} forward runs; its error is {error:.1e}")
    return cost


def publish(results: dict[str, tuple[float, float, float]], jacobian: float) -> None:
    """Each result is graphcc's milliseconds, PyTorch's, and the error."""
    titles = ["Model", "graphcc, ms", "PyTorch, ms", "Speed-up", "Error"]
    rows = [
        [
            name,
            *map(figures.number, [ours, theirs]),
            f"{theirs / ours:.{0 if theirs >= 10 * ours else 1}f}×",
            f"{error:.2g}",
        ]
        for name, (ours, theirs, error) in results.items()
    ]
    text = (
        f"{figures.table(titles, rows)}\n\nThe Jacobian of mlp costs {jacobian:.1f} forward runs."
    )
    figures.publish("bench/gradients.py", text, [figures.CC, "PyTorch"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(f"{'forward + backward':20}{'graphcc ms':>12}{'PyTorch ms':>12}{'speed':>9}{'error':>10}")
    results = {}
    for name in arguments.models:
        runners, error = backward_runners(Case(name))
        times = harness.time_interleaved(runners, arguments.rounds)
        ours, theirs = times["graphcc"] * 1e3, times["pytorch"] * 1e3
        print(f"{name:20}{ours:12.4g}{theirs:12.4g}{theirs / ours:8.2f}x{error:10.1e}", flush=True)
        results[name] = ours, theirs, error
    if "mlp" in arguments.models:
        jacobian = jacobian_cost(Case("mlp"))
        if arguments.models == MODELS:
            publish(results, jacobian)


if __name__ == "__main__":
    main()
