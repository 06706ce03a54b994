"""Writes files that must be refused, and one with compressed weights: oddities.py FOLDER"""

import shutil
import sys
from pathlib import Path

import h5py
import keras
import numpy as np

KERNEL = "model_weights/dense/net/dense/kernel"


class Doubled(keras.layers.Layer):
    def call(self, x: keras.KerasTensor) -> keras.KerasTensor:
        return 2 * x


def alone(layer: keras.layers.Layer) -> keras.Model:
    return keras.Sequential([keras.Input((2,), name="x"), layer], name="net")


def altered(folder: Path, name: str) -> h5py.File:
    """A copy of plain.h5 without its kernel."""
    file = h5py.File(shutil.copy(folder / "plain.h5", folder / name), "r+")
    del file[KERNEL]
    return file


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    kernel = np.array([[1, 2], [3, 4]], "float32")
    plain = alone(keras.layers.Dense(2, name="dense"))
    plain.set_weights([kernel, np.zeros(2)])
    plain.save(folder / "plain.h5")
    plain.save(folder / "plain.keras")
    plain.save_weights(folder / "only.weights.h5")
    plain.quantize("int8")
    plain.save(folder / "quantized.keras")
    alone(keras.layers.Lambda(lambda x: x, name="code")).save(folder / "lambda.keras")
    alone(Doubled(name="mine")).save(folder / "custom.h5")
    impostor = type("ReLU", (Doubled,), {})
    alone(impostor(name="mine")).save(folder / "impostor.keras")
    x = keras.Input((2,))
    keras.Model(x, keras.layers.Dropout(0.5)(x, training=True)).save(folder / "training.keras")
    with altered(folder, "link.h5") as file:
        file[KERNEL] = h5py.ExternalLink("plain.h5", KERNEL)
    with altered(folder, "storage.h5") as file:
        file.create_dataset(KERNEL, (2, 2), "float32", external=[("plain.h5", 0, 16)])
    with altered(folder, "plugin.h5") as file:
        file.create_dataset(KERNEL, data=np.zeros((64, 2), "float32"), compression="lzf")
    with altered(folder, "gzip.h5") as file:
        file.create_dataset(KERNEL, data=kernel, compression="gzip")
    altered(folder, "missing.h5").close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
