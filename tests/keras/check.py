"""Saves seeded Keras models in both formats, and compares graphcc's results with Keras's.

check.py FOLDER [NAME...] [--keep]

A name is a case, an application, "layers" or "applications". With --keep, the folders that pass
stay, for `graphcc verify`.
"""

import argparse
import logging
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
from cases import APPLICATIONS, CASES, ONLY_ARCHIVES, application

TOLERANCE = 1e-4  # of an output's largest magnitude
BATCH, CALIBRATION_BATCH, OPEN_SIZE = 2, 8, 5


def seed_weights(model: keras.Model, random: np.random.Generator) -> None:
    """Moves every vector off its usual 0 or 1, so that a weight in the wrong place shows."""
    for weight in model.weights:
        if "float" in str(weight.dtype) and (len(weight.shape) < 2 or not np.any(weight.numpy())):
            weight.assign(weight.numpy() + random.uniform(0.05, 0.3, weight.shape))
    for layer in model.layers:
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()


def calibrate(model: keras.Model, images: np.ndarray) -> None:
    """Gives batch normalizations the images' statistics, so that a deep network keeps its scale.

    Their offsets rise, because half-closed ReLUs amplify rounding from layer to layer until Keras's
    own float32 result is further than the tolerance from its float64 one.
    """
    rates = {layer: layer.rate for layer in model.layers if isinstance(layer, keras.layers.Dropout)}
    for layer in model.layers:
        if layer in rates:
            layer.rate = 0
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.epsilon = max(layer.epsilon, 1e-2)
            if layer.center:
                layer.beta.assign(layer.beta + 0.7)
    model(images, training=True)
    for layer, rate in rates.items():
        layer.rate = rate


def random_input(tensor: Any, random: np.random.Generator) -> np.ndarray:
    shape = [BATCH, *(size or OPEN_SIZE for size in tensor.shape[1:])]
    if tensor.dtype == "float32":
        return random.normal(0, 2, shape).astype("float32")
    return random.integers(0, {"bool": 2, "int32": 3}.get(tensor.dtype, 256), shape).astype(
        tensor.dtype
    )


def write_case(name: str, folder: Path) -> list[str]:
    """Returns the names of the model's files."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(1)
    random = np.random.default_rng(1)
    model = application(name) if name in APPLICATIONS else CASES[name]()
    seed_weights(model, random)
    inputs = [random_input(tensor, random) for tensor in model.inputs]
    if name in APPLICATIONS:
        images = random.uniform(0, 255, (CALIBRATION_BATCH, *inputs[0].shape[1:])).astype("float32")
        calibrate(model, images)
        inputs = [images[:BATCH]]
    files = ["model.keras"] + ["model.h5"] * (name not in ONLY_ARCHIVES)
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    for file in files:
        model.save(folder / file)
    is_named = isinstance(getattr(model, "_inputs_struct", None), dict)
    given = dict(zip(sorted(model.input), inputs, strict=True)) if is_named else inputs
    outputs = keras.tree.flatten(model(given if len(inputs) > 1 else inputs[0], training=False))
    for role, arrays in ("input", inputs), ("output", outputs):
        for position, array in enumerate(arrays):
            np.save(data / f"{role}_{position}.npy", np.asarray(array))
    return files


def agrees(folder: Path, file: str) -> bool:
    """Each output is allowed the tolerance times the least of the outputs' largest magnitudes."""
    peaks = [np.nanmax(np.abs(np.load(path))) for path in folder.glob("*/output_*.npy")]
    allowed = TOLERANCE * min(peak for peak in peaks if peak > 0)
    command = [
        "build/graphcc",
        "verify",
        folder,
        "--model",
        file,
        "--rtol",
        "0",
        "--atol",
        str(allowed),
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    print(f"{file:12}", (result.stdout + result.stderr).strip().splitlines()[0], flush=True)
    if result.returncode:
        print(result.stdout + result.stderr)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=["layers", "applications"])
    parser.add_argument("--keep", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    groups = {"layers": list(CASES), "applications": list(APPLICATIONS)}
    failed = []
    for name in (name for given in arguments.names for name in groups.get(given, [given])):
        folder = arguments.folder / name
        shutil.rmtree(folder, ignore_errors=True)
        try:
            files = write_case(name, folder)
        except Exception as error:  # noqa: BLE001
            print(f"{name}: Keras failed: {error}")
            files = []
        if not files or sum(not agrees(folder, file) for file in files):
            failed.append(name)
        elif not arguments.keep:
            shutil.rmtree(folder)
    print("failed:" if failed else "all agree", *failed)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
