"""Streams random graphs in uneven blocks, against ONNX Runtime on the whole signal.

A failure leaves its model in build/random_streams, and prints the options.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from library import ENGINES, Failure, Library, stream_through
from random_sizes import seed_range
from stream_graphs import LENGTH, Builder

TOLERANCE = 1e-5  # of the largest result, or of 1


def check(library: Library, seed: int, engine: str) -> None:
    builder = Builder(seed)
    draw, (model, outputs) = builder.draw, builder.model()
    data = model.SerializeToString()
    x = builder.numbers.normal(size=(builder.batch, builder.values[0].channels, LENGTH))
    inputs = [x.astype(np.float32), np.array(0.25, np.float32)]
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(data, settings)
    expected = session.run(None, dict(zip(["x", "knob"], inputs, strict=True)))
    if builder.has_thirds:
        sizes = [f"--dim=time={LENGTH}", f"--dim=batch={builder.batch}"]
        with library.compile(data, sizes, "tcc") as run:
            expected = run(inputs)

    low, high = draw.choice([(1, 16), (0, 5), (1, 100), (1, 1), (9, 9), (24, 24), (72, 72)])
    options = ["--stream=time", f"--dim=time={low}..{high}", "--verify-ir"]
    options.append(f"--dim=batch={draw.choice([builder.batch] * 4 + ['1..2'])}")
    more = draw.choice([[]] * 5 + [["--O0"], ["--Os"], ["--threads=2"]])
    options += more if engine in ("tcc", "cc") else []
    try:
        with library.compile(data, options, engine) as run:
            results = stream_through(run, inputs, lambda: draw.randint(low, high))
            for y, whole, result, pace in zip(outputs, expected, results, run.paces, strict=True):
                delay = pace.delay
                if y.is_causal and delay:
                    raise Failure(f"{y.name} is delayed by {delay}")
                whole = np.pad(whole, [(0, 0), (0, 0), (delay, 0)])[..., : result.shape[2]]
                if result.shape[2] != y.rate * LENGTH or whole.shape != result.shape:
                    raise Failure(f"{y.name} has the shape {result.shape}")
                error = abs(result - whole).max() / max(abs(whole).max(), 1)
                if not error <= TOLERANCE:
                    raise Failure(f"{y.name} is off by {error:.2g}")
    except Failure as failure:
        path = Path("build/random_streams") / f"{seed}.onnx"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        raise Failure(f"{path} {' '.join(options)}\n    {failure}") from None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=seed_range, help="like 7, or 1..5000")
    parser.add_argument("--engine", choices=ENGINES, default="tcc")
    parser.add_argument("--library", type=Path, default=Path("build/libgraphcc.so"))
    arguments = parser.parse_args()
    library, failed = Library(arguments.library), 0
    for seed in arguments.seeds:
        try:
            check(library, seed, arguments.engine)
        except Failure as failure:
            print(failure, flush=True)
            failed += 1
    print(f"{len(arguments.seeds) - failed} of {len(arguments.seeds)} streams passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
