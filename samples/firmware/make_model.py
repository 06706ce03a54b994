"""Writes a keyword network to a folder, as keywords_float.onnx and keywords.onnx, and clips.h.

The network is a DS-CNN with the layer sizes of MLPerf Tiny. Its twelve words are made-up patterns
in noise, not speech: the convolutions keep their random weights, and only the last layer is fitted.
"""

import logging
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime import quantization

WORDS, FRAMES, COEFFICIENTS, CHANNELS = 12, 49, 10, 64
CLIP_UNIT = 1 / 16
SAMPLE_WORDS = [3, 7, 0, 10]

random = np.random.default_rng(0)
motifs = random.normal(size=(WORDS, 4, COEFFICIENTS))


def make_clip(word: int) -> Any:
    pattern = motifs[word][(np.arange(FRAMES) + random.integers(4)) % 4]
    clip = pattern + random.normal(scale=0.3, size=pattern.shape)
    return (np.round(clip / CLIP_UNIT) * CLIP_UNIT).astype(np.float32)[None, None]


class Network:
    """A chain of layers from the input `features`."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.last = "features"

    def add(self, op: str, *constants: Any, output: str = "", **attributes: Any) -> None:
        name = f"{op.lower()}_{len(self.nodes)}"
        inputs = [f"{name}_{k}" for k in range(len(constants))]
        for label, values in zip(inputs, constants, strict=True):
            self.constants.append(numpy_helper.from_array(values.astype(np.float32), label))
        output = output or name
        self.nodes.append(helper.make_node(op, [self.last, *inputs], [output], name, **attributes))
        self.last = output

    def add_convolution(self, *filter_shape: int, **attributes: Any) -> None:
        scale = np.sqrt(2 / np.prod(filter_shape))
        weights = random.normal(scale=scale, size=(CHANNELS, *filter_shape))
        self.add("Conv", weights, random.normal(scale=0.1, size=CHANNELS), **attributes)
        self.add("Relu")

    def model(self, width: int) -> onnx.ModelProto:
        real = onnx.TensorProto.FLOAT
        features = helper.make_tensor_value_info("features", real, [1, 1, FRAMES, COEFFICIENTS])
        result = helper.make_tensor_value_info(self.last, real, [1, width])
        graph = helper.make_graph(self.nodes, "keywords", [features], [result], self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def make_network(clips: list[Any], words: list[int]) -> onnx.ModelProto:
    network = Network()
    network.add_convolution(1, 10, 4, strides=[2, 2], pads=[5, 1, 5, 1])
    for _ in range(4):
        network.add_convolution(1, 3, 3, group=CHANNELS, pads=[1, 1, 1, 1])
        network.add_convolution(CHANNELS, 1, 1)
    network.add("GlobalAveragePool")
    network.add("Flatten")

    session = onnxruntime.InferenceSession(network.model(CHANNELS).SerializeToString())
    pooled = np.concatenate([session.run(None, {"features": clip})[0] for clip in clips])
    mean = pooled.mean(axis=0)
    spread = (pooled - mean).T @ (pooled - mean)
    ridge = 0.01 * np.trace(spread) / CHANNELS * np.eye(CHANNELS)
    weights = np.linalg.solve(spread + ridge, (pooled - mean).T @ np.eye(WORDS)[words])
    network.add("Gemm", weights, -mean @ weights, output="scores")
    return network.model(WORDS)


class Calibration:
    def __init__(self, clips: list[Any]) -> None:
        self.clips = list(clips)

    def get_next(self) -> dict[str, Any] | None:
        return {"features": self.clips.pop()} if self.clips else None


def clips_header() -> str:
    lines = [
        "// Written by make_model.py.",
        f"#define CLIP_COUNT {len(SAMPLE_WORDS)}",
        f"#define CLIP_UNIT {CLIP_UNIT}f",
        f"typedef struct {{ int word; int8_t features[{FRAMES * COEFFICIENTS}]; }} Clip;",
        "static const Clip clips[] = {",
    ]
    for word in SAMPLE_WORDS:
        levels = ", ".join(str(int(level)) for level in (make_clip(word) / CLIP_UNIT).ravel())
        lines.append(f"    {{{word}, {{{levels}}}}},")
    return "\n".join([*lines, "};\n"])


def main(folder: Path) -> None:
    words = list(range(WORDS)) * 20
    clips = [make_clip(word) for word in words]
    onnx.save(make_network(clips, words), folder / "keywords_float.onnx")
    logging.disable(logging.WARNING)
    quantization.quantize_static(
        folder / "keywords_float.onnx",
        folder / "keywords.onnx",
        Calibration(clips),
        per_channel=True,
        activation_type=quantization.QuantType.QInt8,
    )
    (folder / "clips.h").write_text(clips_header())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
