"""Random graphs that can be streamed: every tensor is [batch, channels, time]."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

PERIOD = 72  # every graph's period divides it
LENGTH = 8 * PERIOD
END = 2**63 - 1


@dataclass(frozen=True)
class Value:
    name: str
    channels: int
    length: int  # for an input of LENGTH
    rate: Fraction
    is_causal: bool = True  # it needs no delay, and has no lead-in


class Builder:
    def __init__(self, seed: int):
        self.draw, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.has_thirds = False  # in an interpolation, whose places ONNX Runtime rounds to float32
        self.batch = self.draw.choice([1, 1, 1, 2])
        self.values = [Value("x", self.draw.choice([1, 2, 8]), LENGTH, Fraction(1))]

    def constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape: int, terms: int = 1) -> str:
        return self.constant((self.numbers.normal(size=shape) / terms**0.5).astype(np.float32))

    def node(self, op: str, *inputs: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def width(self) -> int:
        return self.draw.choice([1, 3, 4, 8, 16, 20])

    def stride(self, x: Value) -> int:
        stride = self.draw.choice([1, 1, 2, 3, 4])
        return stride if (x.rate * PERIOD / stride).denominator == 1 and x.length > 90 else 1

    def pad(self, x: Value, before: int, after: int = 0, mode: str = "constant") -> Value:
        filling = [np.float32(self.draw.choice([0, 0, 0.5]))] if mode == "constant" else []
        name = self.node("Pad", x.name, [0, 0, before, 0, 0, after], *filling, mode=mode)
        return replace(x, name=name, length=x.length + before + after)

    def crop(self, x: Value, before: int, after: int) -> Value:
        name = self.node("Slice", x.name, [before], [-after or END], [2])
        return replace(x, name=name, length=x.length - before - after)

    def window(self, x: Value, size: int, stride: int, make: Callable[..., Value]) -> Value:
        """Pads in one of the ways that models do."""
        style = self.draw.choice(["node", "attribute", "edge", "chomp", "same", "valid", "reflect"])
        lack = max(size - stride, 0)
        pads = [0, 0]
        if style in ("node", "edge", "reflect"):
            x = self.pad(x, lack, 0, "constant" if style == "node" else style)
        elif style != "valid":
            pads = {"attribute": [lack, 0], "same": [lack // 2, lack - lack // 2]}.get(
                style, [lack, lack if stride == 1 else 0]
            )
        y = replace(
            make(x, pads),
            length=(x.length + sum(pads) - size) // stride + 1,
            rate=x.rate / stride,
            is_causal=x.is_causal and style in ("node", "attribute", "edge", "chomp"),
        )
        return self.crop(y, 0, pads[1]) if style == "chomp" and pads[1] else y

    def convolve(self, x: Value) -> Value:
        taps, dilation = self.draw.choice([1, 2, 3, 3, 5]), self.draw.choice([1, 1, 2, 5])
        groups = self.draw.choice([1, 1, 1, x.channels])
        channels, stride = self.width() if groups == 1 else groups, self.stride(x)
        inputs = x.channels // groups

        def make(x: Value, pads: list[int]) -> Value:
            weights = self.weights(channels, inputs, taps, terms=inputs * taps)
            name = self.node(
                "Conv", x.name, weights, self.weights(channels),
                pads=pads, strides=[stride], dilations=[dilation], group=groups,
            )  # fmt: skip
            return replace(x, name=name, channels=channels)

        return self.window(x, (taps - 1) * dilation + 1, stride, make)

    def pool(self, x: Value) -> Value:
        size, stride = self.draw.randint(2, 5), self.stride(x)
        op, more = self.draw.choice(
            [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})]
        )

        def make(x: Value, pads: list[int]) -> Value:
            name = self.node(op, x.name, kernel_shape=[size], strides=[stride], pads=pads, **more)
            return replace(x, name=name)

        return self.window(x, size, stride, make)

    def enlarge(self, x: Value) -> Value:
        stride = self.draw.choice([1, 2, 2, 3, 4]) if x.rate <= 1 else 1
        y = replace(x, length=x.length * stride, rate=x.rate * stride)
        style = self.draw.choice(["transposed"] * 3 + ["nearest", "linear", "cubic", "shuffle"])
        if style == "shuffle" and x.channels % stride == 0:
            name = self.node("Reshape", x.name, [0, x.channels // stride, stride, -1])
            name = self.node("Transpose", name, perm=[0, 1, 3, 2])
            name = self.node("Reshape", name, [0, 0, -1])
            return replace(y, name=name, channels=x.channels // stride)
        if style in ("nearest", "linear", "cubic"):
            mapping = self.draw.choice(["half_pixel", "asymmetric"][: 1 + (style != "nearest")])
            name = self.node(
                "Resize", self.node("Unsqueeze", x.name, [2]), "", np.float32([1, 1, 1, stride]),
                mode=style, coordinate_transformation_mode=mapping,
            )  # fmt: skip
            name = self.node("Squeeze", name, [2])
            self.has_thirds |= stride == 3 and style != "nearest"
            return replace(y, name=name, is_causal=x.is_causal and style == "nearest")
        extra, channels = self.draw.choice([0, 1, stride, stride + 1]), self.width()
        weights = self.weights(x.channels, channels, stride + extra, terms=x.channels)
        pads = self.draw.choice([[0, 0], [0, 0], [0, extra], [extra // 2, extra - extra // 2]])
        name = self.node(
            "ConvTranspose", x.name, weights, self.weights(channels), strides=[stride], pads=pads
        )
        y = replace(y, name=name, channels=channels, is_causal=x.is_causal and not pads[0])
        y = replace(y, length=y.length + extra - sum(pads))
        return self.crop(y, 0, extra - sum(pads))

    def recur(self, x: Value) -> Value:
        op, gates = self.draw.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
        units = self.width()
        inputs = [
            self.node("Transpose", x.name, perm=[2, 0, 1]),
            self.weights(1, gates * units, x.channels, terms=x.channels),
            self.weights(1, gates * units, units, terms=4 * units),
            self.weights(1, 2 * gates * units),
        ]
        if self.draw.random() < 0.5:
            inputs += ["", self.weights(1, self.batch, units)]
        name = self.node("Squeeze", self.node(op, *inputs, hidden_size=units), [1])
        return replace(x, name=self.node("Transpose", name, perm=[1, 2, 0]), channels=units)

    def pointwise(self, x: Value) -> Value:
        style = self.draw.choice(
            ["Tanh", "Relu", "Softmax", "dense", "norm", "knob", "sum", "largest"]
        )
        if style == "knob":
            return replace(x, name=self.node("Add", x.name, "knob"))
        if style == "largest":
            channels, name = (x.channels + 1) // 2, f"n{len(self.nodes) + 1}"
            inputs = [self.node("Transpose", x.name, perm=[0, 2, 1]), self.constant([channels])]
            self.nodes.append(helper.make_node("TopK", inputs, [name, f"{name}_places"], name))
            return replace(x, name=self.node("Transpose", name, perm=[0, 2, 1]), channels=channels)
        if style == "sum":
            name = self.node("CumSum", x.name, 2, exclusive=self.draw.randint(0, 1))
            return replace(x, name=self.node("Div", name, np.float32(x.length)))
        if style in ("dense", "norm"):
            name = self.node("Transpose", x.name, perm=[0, 2, 1])
            channels = self.width() if style == "dense" else x.channels
            if style == "dense":
                name = self.node("MatMul", name, self.weights(x.channels, channels, terms=channels))
            else:
                name = self.node("LayerNormalization", name, self.weights(channels), epsilon=0.1)
            return replace(x, name=self.node("Transpose", name, perm=[0, 2, 1]), channels=channels)
        more = {"axis": 1} if style == "Softmax" else {}
        return replace(x, name=self.node(style, x.name, **more))

    def shift(self, x: Value) -> Value:
        before, after = self.draw.choice([0, 1, 7, 40]), self.draw.choice([0, 0, 3])
        y = (
            self.pad(x, before, after)
            if self.draw.random() < 0.6
            else self.crop(x, before % 9, after)
        )
        return replace(y, is_causal=False)

    def join(self, x: Value) -> Value:
        other = self.draw.choice([y for y in self.values if y.rate == x.rate])
        short, long = sorted([x, other], key=lambda y: y.length)
        if long.length > short.length:  # as x[..., -n:] and x[..., :n] export
            count = self.node("Shape", short.name, start=2)
            ends = [self.node("Neg", count), [END]] if self.draw.random() < 0.6 else [[0], count]
            long = replace(long, name=self.node("Slice", long.name, *ends, [2]), is_causal=False)
        y = replace(short, is_causal=short.is_causal and long.is_causal)
        if short.channels == long.channels:
            return replace(y, name=self.node(self.draw.choice(["Add", "Mul"]), y.name, long.name))
        name = self.node("Concat", short.name, long.name, axis=1)
        return replace(y, name=name, channels=short.channels + long.channels)

    def quantize(self, x: Value) -> Value:
        """Of the input alone, which is the same in both runs to the last bit."""
        encoding = [np.float32(1 / 32), np.uint8(120)]
        levels = self.node("QuantizeLinear", "x", *encoding)
        y = replace(self.values[0], name=self.node("DequantizeLinear", levels, *encoding))
        channels = self.width()
        levels = self.constant(self.numbers.integers(-99, 99, (channels, y.channels, 3), np.int8))
        weights = self.node("DequantizeLinear", levels, np.float32(1 / 256))
        name = self.node("Conv", y.name, weights, pads=[4, 0], dilations=[2])
        return replace(y, name=name, channels=channels)

    def model(self) -> tuple[onnx.ModelProto, list[Value]]:
        steps = [self.convolve] * 5 + [self.join, self.pointwise] * 3 + [self.enlarge] * 2
        steps += [self.pool, self.recur, self.shift, self.quantize]
        for _ in range(self.draw.randint(1, 10)):
            x = self.draw.choice(self.values[-1:] * 5 + self.values[-3:])
            self.values.append(self.draw.choice(steps)(x if x.length > 40 else self.values[0]))
        outputs = list(dict.fromkeys([self.values[-1], self.draw.choice(self.values[1:])]))
        describe = helper.make_tensor_value_info
        graph = helper.make_graph(
            self.nodes,
            "stream",
            [
                describe("x", TensorProto.FLOAT, ["batch", self.values[0].channels, "time"]),
                describe("knob", TensorProto.FLOAT, []),
            ],
            [describe(y.name, TensorProto.FLOAT, None) for y in outputs],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 19)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9), outputs
