"""Writes small integer .tflite models with seeded weights to a folder, for cores.py."""

import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers


def conv(filters: int, size: Any, stride: int = 1, padding: str = "same", **more: Any) -> Any:
    return layers.Conv2D(filters, size, stride, padding, activation="relu", **more)


def depthwise(size: Any = 3, stride: int = 1, **more: Any) -> Any:
    return layers.DepthwiseConv2D(size, stride, "same", activation="relu", **more)


def separable(steps: list[tuple[int, int]]) -> list[Any]:
    return [layer for width, stride in steps for layer in (depthwise(3, stride), conv(width, 1))]


def convert(shape: tuple[int, ...], body: list[Any], classes: int, bits: int = 8) -> bytes:
    head = [layers.Flatten(), layers.Dense(classes, activation="softmax")]
    model = keras.Sequential([keras.Input(shape, batch_size=1), *body, *head])
    random = np.random.default_rng(0)
    for weight in model.weights:
        terms = np.prod(weight.shape[: -2 if "depthwise" in weight.path else -1])
        spread = 0.1 if "bias" in weight.path else np.sqrt(2 / terms)
        weight.assign(random.normal(0, spread, weight.shape))
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: (
        [random.uniform(-1, 1, model.input_shape).astype(np.float32)] for _ in range(4)
    )
    words = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
    operators = words if bits == 16 else tf.lite.OpsSet.TFLITE_BUILTINS_INT8
    converter.target_spec.supported_ops = [operators]
    converter.inference_input_type = converter.inference_output_type = tf.as_dtype(f"int{bits}")
    return converter.convert()


def main(folder: Path) -> None:
    steps = [(16, 1), (32, 2), (32, 1), (64, 2), (64, 1), (128, 2), *[(128, 1)] * 5, (256, 2)]
    person = [conv(8, 3, 2), *separable([*steps, (256, 1)]), layers.AveragePooling2D(3)]
    odd = [conv(13, 3, 2), depthwise(5), conv(27, 1), conv(19, 3, dilation_rate=2)]
    odd += [depthwise(3, 2, depth_multiplier=2), conv(7, (1, 3))]
    lenet = [x for width in (8, 16) for x in (conv(width, 3, 1, "valid"), layers.MaxPooling2D())]
    keywords = [conv(64, (10, 4), 2), *separable([(64, 1)] * 4), layers.AveragePooling2D((25, 5))]
    models = {
        "person": convert((96, 96, 3), person, 2),
        "odd": convert((31, 29, 3), odd, 11),
        "lenet": convert((28, 28, 1), lenet, 10),
        "speech": convert((49, 40, 1), [depthwise((10, 8), 2, depth_multiplier=8)], 4),
        "keywords_16x8": convert((49, 10, 1), keywords, 12, bits=16),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, model in models.items():
        (folder / f"{name}.tflite").write_bytes(model)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
