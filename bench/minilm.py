"""Times MiniLM in three number types, each from one build, at many lengths and batches."""

import argparse
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import figures
import harness
import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnxruntime.transformers.float16 import convert_float_to_float16

# How far each form may be from ONNX Runtime's results. That skips roundings to float16, and one
# level's difference in a quantized activation grows through the later layers.
FORMS = {"float32": harness.ZOO_TOLERANCE, "int8": 0.1, "float16": 1e-2}
SIZES = [(1, 8), (1, 32), (1, 128), (1, 256), (4, 64), (8, 32), (16, 16), (16, 128)]
OPTIONS = ["--dim", "batch_size=1..16", "--dim", "sequence_length=1..256"]


def build(form: str) -> tuple[Path, Path]:
    file = "model_quantized.onnx" if form == "int8" else "model.onnx"
    model = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"))
    folder = harness.WORK / f"minilm-{form}"
    if form == "float16":
        converted = convert_float_to_float16(onnx.load(model), keep_io_types=True)
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(converted, model := folder / "model.onnx")
    return model, harness.build_library(model, folder, OPTIONS)


def measure(
    builds: dict[str, tuple[Path, Path]], batch: int, length: int, rounds: int
) -> list[float]:
    """The speed of float32 and of int8 over ONNX Runtime's, and of float16 over float32's."""
    tokens = np.random.default_rng(0).integers(1000, 30000, (batch, length))
    inputs = [tokens, np.ones_like(tokens), np.zeros_like(tokens)]
    sizes = {"batch_size": batch, "sequence_length": length}
    runners = {}
    for form, (model, library) in builds.items():
        peer = runners[f"peer {form}"] = harness.onnxruntime_runner(model, inputs, 1)
        expected = list(peer())
        runners[form] = harness.graphcc_runner(library, inputs, expected, sizes)
        error = harness.relative_error(runners[form](), expected)
        if error > FORMS[form]:
            sys.exit(f"{form} is off by {error:.2g} of the largest output")
    del runners["peer float16"]
    best = {name: min(times) for name, times in harness.time_rounds(runners, rounds).items()}
    pairs = [("float32", "peer float32"), ("int8", "peer int8"), ("float16", "float32")]
    return [best[other] / best[form] for form, other in pairs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with ThreadPoolExecutor(2) as pool:
        builds = dict(zip(FORMS, pool.map(build, FORMS), strict=True))
    ratios = {f"{b} × {length}": measure(builds, b, length, rounds) for b, length in SIZES}
    ratios["Geometric mean"] = [
        statistics.geometric_mean(column) for column in zip(*ratios.values(), strict=True)
    ]
    rows = [[label, *(f"{ratio:.2f}×" for ratio in row)] for label, row in ratios.items()]
    text = figures.table(["Batch × length", "float32", "int8", "float16 over float32"], rows)
    print(text)
    figures.publish("bench/minilm.py", text, [figures.CC, "ONNX Runtime"])


if __name__ == "__main__":
    main()
