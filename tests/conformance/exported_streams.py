"""Streams what bench/export_streams.py wrote in uneven blocks, against PyTorch on the whole signal.

usage: exported_streams.py FOLDER [ENGINE]
"""

import random
import sys
from pathlib import Path

import numpy as np
from library import Failure, Library, stream_through

TOLERANCE = 1e-5  # of the largest result
OPTIONS = ["--stream=time", "--dim=time=1..400", "--verify-ir"]


def check(library: Library, model: Path, engine: str) -> str:
    x, expected = np.load(model.parent / "x.npy"), np.load(model.parent / "y.npy")
    draw = random.Random(0)
    with library.compile(model.read_bytes(), OPTIONS, engine) as run:
        (y,) = stream_through(run, [x], lambda: draw.randint(1, draw.choice([4, 40, 400])))
        delay = run.paces[0].delay
    count = y.shape[-1] - delay
    error = abs(y[..., delay:] - expected[..., :count]).max() / abs(expected).max()
    if count < expected.shape[-1] // 2 or y[..., :delay].any() or not error <= TOLERANCE:
        raise Failure(f"{count} results after a delay of {delay} are off by {error:.1e}")
    return f"delay {delay:4}, error {error:.1e}"


def main(folder: Path, engine: str = "tcc") -> int:
    library, failed = Library(Path("build/libgraphcc.so")), 0
    models = [x for x in sorted(folder.glob("*/*.onnx")) if (x.parent / "y.npy").exists()]
    for model in models:
        try:
            outcome = check(library, model, engine)
        except Failure as failure:
            outcome, failed = f"FAILED: {failure}", failed + 1
        print(f"{model.parent.name:16} {model.stem:7} {outcome}", flush=True)
    return 1 if failed or not models else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]) if len(sys.argv) > 1 else __doc__)
