"""Compares graphcc with ONNX Runtime on random graphs with computed and data-dependent sizes.

Each graph is compiled once, for ranges of sizes, and run at many. A refusal, a status where there
should be a result, a crash and a wrong value are failures. Each leaves a folder for
`graphcc verify DIR $(cat DIR/options)`, with the model as text and the message.
"""

import argparse
import collections
import multiprocessing
import os
import re
import shutil
import signal
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import onnx
from library import BAD_INPUT, ENGINES, Failure, Library
from onnx import numpy_helper
from random_nodes import Draw
from size_graphs import STEPS, random_graph

MOST_SECONDS = 20  # of processor time, for one graph
TOLERANCE = 1e-5  # of the largest float in the run, for a result that is not exact


class Trial:
    def __init__(self, seed: int, arguments: argparse.Namespace):
        d = Draw([seed])
        steps = [step for step in STEPS if step.__name__ in arguments.steps]
        g, self.outputs = random_graph(d, steps)
        self.graph, (self.model, self.inputs) = g, g.model(self.outputs)
        names = {size for x, shape in g.inputs if x in self.inputs for size in shape}
        self.options = [f"--dim={k}={a}..{b}" for k, (a, b) in g.ranges.items() if k in names]
        self.required = g.live - g.excused  # the runs that must give a result
        if g.reads_data:
            longest = {run: max(max(x.shape, default=1) for x in self.seen(run)) for run in g.live}
            bound = max(1, *longest.values()) + d.pick(0, 0, 1, 50)
            if not d.number(0, 4):  # past the bound, a call may fail but must cut nothing short
                bound = max(1, int(np.median(list(longest.values()))))
            self.options.append(f"--max-size={bound}")
            self.required -= {run for run in g.live if longest[run] > bound}

    def seen(self, run: int) -> list[np.ndarray]:
        return [x.runs[run] for x in self.graph.values if run in x.runs]

    def compare(self, run: int, results: list[np.ndarray]) -> None:
        for output, actual in zip(self.outputs, results, strict=True):
            expected, allowed = output.runs[run], 0.0
            if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
                raise Failure(f"wrong shape: {output.name} is {actual.shape}, not {expected.shape}")
            if not output.is_exact:
                floats = [x for x in self.seen(run) if x.dtype == np.float32]
                allowed = TOLERANCE * max(abs(x).max(initial=0) for x in floats)
            if not (error := abs(actual - expected).max(initial=0)) <= allowed:
                raise Failure(f"wrong value: {output.name} is off by {error:.1e}")

    def check(self, library: Library, engine: str) -> None:
        """A run that has no result is made too: it must not crash, nor spoil the next."""
        with library.compile(self.model.SerializeToString(), self.options, engine) as call:
            for run in sorted(self.graph.runs):
                try:
                    results = call([x.runs[run] for x in self.inputs])
                    if run in self.graph.live:
                        self.compare(run, results)
                except Failure as failure:
                    if run in self.required or failure.status != BAD_INPUT:
                        raise Failure(f"{failure}\nin data set {run}") from None

    def save(self, folder: Path, message: str) -> None:
        """The runs that need not give a result go where `graphcc verify` does not look."""
        for run in self.graph.runs:
            data = folder / f"{'test' if run in self.required else 'other'}_data_set_{run}"
            data.mkdir(parents=True)
            outputs = self.outputs if run in self.graph.live else []
            for role, values in [("input", self.inputs), ("output", outputs)]:
                for k, x in enumerate(values):
                    tensor = numpy_helper.from_array(x.runs[run], x.name)
                    onnx.save_tensor(tensor, data / f"{role}_{k}.pb")
        onnx.save(self.model, folder / "model.onnx")
        (folder / "model.txt").write_text(onnx.printer.to_text(self.model) + "\n")
        (folder / "options").write_text(" ".join(self.options) + "\n")
        (folder / "message").write_text(message + "\n")


def work(arguments: argparse.Namespace, seeds: range, pipe: Connection) -> None:
    library = Library(arguments.library)
    for seed in seeds:
        signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
        trial, message = Trial(seed, arguments), ""
        try:
            trial.check(library, arguments.engine)
        except Failure as failure:
            message = str(failure)
        pipe.send((message, len(trial.model.graph.node), len(trial.required)))


def run_share(arguments: argparse.Namespace, seeds: range) -> dict[int, tuple[str, int, int]]:
    """For each seed: what went wrong, and the counts of nodes and of runs with a result.

    The work is done in a child, and another takes over if it dies.
    """
    outcomes: dict[int, tuple[str, int, int]] = {}
    while left := seeds[len(outcomes) :]:
        reader, writer = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.Process(target=work, args=(arguments, left, writer))
        child.start()
        writer.close()
        for seed in left:
            try:
                outcomes[seed] = reader.recv()
            except EOFError:
                child.join()
                has_hung = child.exitcode == -signal.SIGPROF
                outcomes[seed] = "a hang" if has_hung else f"a crash ({child.exitcode})", 0, 0
                break
        child.join()
    return outcomes


def kind_of(message: str) -> str:
    """The message without its names, formulas and numbers."""
    line = re.sub(r'model\.onnx:|node "[^"]*"|, opset \d+', "", message.split("\n")[0])
    words = re.findall(r"(?<!\S)(?:\(onnx\.\w+\)|[a-z_-]{2,}|\(-\d+\))[:,;]?(?!\S)", line)
    return " ".join(words)[:150]


def report(arguments: argparse.Namespace, outcomes: dict[int, tuple[str, int, int]]) -> int:
    groups = collections.defaultdict(list)
    for seed, (message, _, _) in sorted(outcomes.items(), key=lambda pair: pair[1][1]):
        if message:
            groups[kind_of(message)].append(seed)
    for kind, seeds in sorted(groups.items(), key=lambda pair: -len(pair[1])):
        kept = seeds[: arguments.keep]
        print(f"{len(seeds):6} {kind}\n       the smallest: {' '.join(map(str, kept))}")
        for seed in kept:
            Trial(seed, arguments).save(arguments.folder / str(seed), outcomes[seed][0])
    failed = sum(map(len, groups.values()))
    runs = sum(count for message, _, count in outcomes.values() if not message)
    print(f"{len(outcomes) - failed} of {len(outcomes)} graphs passed, with {runs} runs compared")
    if failed:
        print(f"see {arguments.folder}/SEED")
    return 1 if failed or not runs else 0


def seed_range(text: str) -> range:
    first, _, last = text.partition("..")
    return range(int(first), int(last or first) + 1)


def main() -> int:
    names = sorted({step.__name__ for step in STEPS})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=seed_range, help="like 7, or 1..20000")
    parser.add_argument("--engine", choices=ENGINES, default="tcc")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--steps", nargs="+", choices=names, default=names, help="to build from")
    parser.add_argument("--without", nargs="+", choices=names, default=[], metavar="STEP")
    parser.add_argument("--keep", type=int, default=5, help="folders for each kind of failure")
    parser.add_argument("--library", type=Path, default=Path("build/libgraphcc.so"))
    parser.add_argument("--folder", type=Path, default=Path("build/random_sizes"))
    arguments = parser.parse_args()
    arguments.steps = set(arguments.steps) - set(arguments.without)
    warnings.simplefilter("ignore")
    Library(arguments.library)  # fails here if it is missing, rather than in each child
    for old in arguments.folder.glob("*/message"):
        shutil.rmtree(old.parent)

    shares = [arguments.seeds[k :: arguments.jobs] for k in range(arguments.jobs)]
    with ProcessPoolExecutor(arguments.jobs) as pool:
        parts = list(pool.map(partial(run_share, arguments), shares))
    return report(arguments, {seed: x for part in parts for seed, x in sorted(part.items())})


if __name__ == "__main__":
    sys.exit(main())
