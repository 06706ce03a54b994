"""Compares graphcc with ONNX Runtime, on random nodes and graphs and on scikit-learn models.

Each model runs with fixed sizes, and again with its named sizes left to run time. All go through
the tcc engine, and a share of them through the C compiler too.
"""

import argparse
import collections
import fnmatch
import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import onnxruntime
import runtime_nodes
from cases import Case
from onnx import numpy_helper
from random_graphs import graph
from random_nodes import MAKERS, Draw
from scikit_models import trained_models


def models(count: int, graphs: int, seed: int) -> Iterator[tuple[str, Case]]:
    for family, make in enumerate([*MAKERS, graph, *runtime_nodes.MAKERS]):
        for number in range(graphs if make is graph else count):
            yield f"{make.__name__}_{number}", make(Draw([seed, family, number]))
    if count:
        for name, model, feeds in trained_models():
            yield name, Case(model, feeds)


def write_case(folder: Path, case: Case) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    data_set = folder / "test_data_set_0"
    data_set.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    for role, arrays in [("input", case.feeds.values()), ("output", case.expected())]:
        for position, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), data_set / f"{role}_{position}.pb")


def open_sizes(model: onnx.ModelProto) -> list[str]:
    """Options that let each size, whose name is n and its value, vary around that value."""
    names = {d.dim_param for x in model.graph.input for d in x.type.tensor_type.shape.dim} - {""}
    return [f"--dim={name}={int(name[1:]) - 1}..{int(name[1:]) + 3}" for name in sorted(names)]


def verify(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    is_open = any(word.startswith("--dim") for word in command)
    if is_open and done.returncode == 1 and "cannot be left to run time" in done.stderr:
        return "need a fixed size"
    if done.returncode:
        print(" ".join(command), done.stderr.strip(), sep="\n  ", flush=True)
    return "failed" if done.returncode else "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="of the models to run")
    parser.add_argument("--graphcc", default="build/graphcc")
    parser.add_argument("--count", type=int, default=40, help="of nodes from each family")
    parser.add_argument("--graphs", type=int, default=200, help="how many of several nodes")
    parser.add_argument("--cc-every", type=int, default=11, help="runs, to use the C compiler")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--folder", type=Path, default=Path("build/against_runtime"))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)

    runs = []
    for name, case in models(options.count, options.graphs, options.seed):
        if any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns):
            folder = options.folder / name
            write_case(folder, case)
            runs += [[str(folder)], [*open_sizes(case.model), str(folder)]]
    runs += [["--engine=cc", *run] for run in runs[options.cc_every - 1 :: options.cc_every]]
    with ThreadPoolExecutor(options.jobs) as pool:
        counts = collections.Counter(
            pool.map(verify, ([options.graphcc, "verify", *r] for r in runs))
        )
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    return 1 if counts["failed"] or not runs else 0


if __name__ == "__main__":
    sys.exit(main())
