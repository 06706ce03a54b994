"""Times the Python package on the zoo, on one thread: beside ONNX Runtime, and under torch.compile.

usage: package.py [calls|starts|steady|torch]... [MODEL]...
"""

import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import graphcc
import harness
import numpy as np

START = """
import sys, time, numpy
inputs = list(numpy.load(sys.argv[2]).values())
start = time.perf_counter()
import {} as runtime
options = runtime.SessionOptions()
options.intra_op_num_threads = 1
session = runtime.InferenceSession(sys.argv[1], options)
session.run(None, dict(zip((x.name for x in session.get_inputs()), inputs)))
print(time.perf_counter() - start)
"""


def inputs_of(name: str) -> list[Any]:
    return list(harness.load_tensors(harness.ZOO / name, "input"))


def calls(_: str) -> float:
    """What a call adds to one that does next to nothing, in microseconds."""
    graph = b"""{"graphcc": 1, "inputs": [{"name": "x", "dtype": "float32", "shape": [1, 4]}],
        "nodes": [{"op": "negate", "inputs": ["x"], "outputs": ["y"]}], "outputs": ["y"]}"""
    run = partial(graphcc.load(graph), np.ones((1, 4), np.float32))
    return min(timeit.repeat(run, number=20000)) / 20000 * 1e6


def starts(name: str) -> float:
    """From the import to the first result, in a process that has numpy."""
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, *inputs_of(name))
        arguments = [str(harness.ZOO / name / "model.onnx"), file.name]
        times = [
            [
                float(
                    subprocess.check_output(
                        [sys.executable, "-c", START.format(runtime), *arguments]
                    )
                )
                for runtime in ("onnxruntime", "graphcc")
            ]
            for _ in range(3)
        ]
    return min(theirs / ours for theirs, ours in times)


def ratio(theirs: Callable[[], Any], ours: Callable[[], Any]) -> float:
    rounds = [
        [statistics.median(timeit.repeat(run, number=1, repeat=5)) for run in (theirs, ours)]
        for _ in range(3)
    ]
    return min(a / b for a, b in rounds)


def steady(name: str) -> float:
    path, inputs = harness.ZOO / name / "model.onnx", inputs_of(name)
    return ratio(harness.onnxruntime_runner(path, inputs, 1), partial(graphcc.load(path), *inputs))


def under_torch(name: str) -> tuple[float, float]:
    """Inductor's time to a first result over ours, with its cache empty; and its steady time."""
    import export_zoo
    import torch
    from graphcc.pytorch import backend

    torch.set_num_threads(1)
    net, inputs = export_zoo.MODELS[name]()[:2]
    firsts, runs = [], []
    with torch.no_grad(), tempfile.TemporaryDirectory() as folder:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder
        for compiler in ("inductor", backend):
            runs.append(partial(torch.compile(net.eval(), backend=compiler), *inputs))
            firsts.append(timeit.timeit(runs[-1], number=1))
        torch.testing.assert_close(runs[1](), net(*inputs), atol=1e-3, rtol=1e-3)
        return firsts[0] / firsts[1], ratio(*runs)


def main(words: list[str]) -> None:
    everything = harness.SMALL + harness.LARGE
    tests: dict[str, tuple[Callable[[str], Any], list[str]]] = {
        "calls": (calls, ["µs"]),
        "starts": (starts, everything),
        "steady": (steady, harness.LARGE),
        "torch": (under_torch, everything),
    }
    chosen = [word for word in words if word not in tests]
    for title in [word for word in words if word in tests] or tests:
        test, names = tests[title]
        rows = []
        for name in chosen or names:
            rows.append(np.atleast_1d(test(name)))
            print(f"{title:8}{name:18}{rows[-1].round(2)}", flush=True)
        print(f"{title:8}{'geometric mean':18}{np.exp(np.log(rows).mean(0)).round(2)}")


if __name__ == "__main__":
    main(sys.argv[1:])
