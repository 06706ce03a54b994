"""Quantizes zoo models and random networks with ONNX Runtime's tool, into build/quantized."""

import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from harness import ROOT, ZOO, load_tensors
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from random_networks import write_network

QUANTIZED = ROOT / "build" / "quantized"

# The format, whether scales are per channel, and the type of activations. Weights are int8.
STYLES = {
    "qdq_tensor": (QuantFormat.QDQ, False, QuantType.QInt8),
    "qdq_channel": (QuantFormat.QDQ, True, QuantType.QUInt8),
    "qop_tensor": (QuantFormat.QOperator, False, QuantType.QUInt8),
    "qop_channel": (QuantFormat.QOperator, True, QuantType.QUInt8),
}
NAMES = [f"{model}.{style}" for model in ("mobilenet_v2", "resnet18") for style in STYLES]
NAMES += ["minilm.dynamic"]
RANDOM_NAMES = [f"random{seed}.{style}" for seed in range(8) for style in [*STYLES, "dynamic"]]


class Samples:
    """Calibration data: the zoo's input, and a few shuffles of it."""

    def __init__(self, folder: Path) -> None:
        name = onnx.load(folder / "model.onnx").graph.input[0].name
        x, random = load_tensors(folder, "input")[0], np.random.default_rng(0)
        samples = [x] + [random.permutation(x.ravel()).reshape(x.shape) for _ in range(3)]
        self.feeds: Iterator[dict[str, Any]] = iter({name: sample} for sample in samples)

    def get_next(self) -> dict[str, Any] | None:
        return next(self.feeds, None)


def source_folder(name: str) -> Path:
    model = name.split(".")[0]
    if not model.startswith("random"):
        return ZOO / model
    if not (QUANTIZED / model / "model.onnx").exists():
        write_network(int(model.removeprefix("random")), QUANTIZED / model)
    return QUANTIZED / model


def export(name: str) -> Path:
    """Makes the model called MODEL.STYLE, unless it is there already."""
    source, target = source_folder(name), QUANTIZED / name / "model.onnx"
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.WARNING)
    style, model = name.split(".")[1], onnx.load(source / "model.onnx")
    if style == "dynamic":
        quantization.quantize_dynamic(model, target, weight_type=QuantType.QInt8)
        return target
    form, per_channel, activations = STYLES[style]
    quantization.quantize_static(
        model,
        target,
        Samples(source),
        quant_format=form,
        per_channel=per_channel,
        activation_type=activations,
        weight_type=QuantType.QInt8,
    )
    return target


if __name__ == "__main__":
    for chosen in sys.argv[1:] or NAMES:
        export(chosen)
