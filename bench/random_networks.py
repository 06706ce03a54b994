"""Small random networks with every kind of layer that ONNX Runtime's quantizer knows."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Network:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def pick(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
        return f"c{len(self.constants) - 1}"

    def weights(self, *shape: int) -> str:
        spread = np.sqrt(2 * shape[0] / np.prod(shape))
        return self.constant((self.random.normal(size=shape) * spread).astype(np.float32))

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def convolution(self, x: str, channels: int, filters: int, group: int = 1) -> str:
        size = [1, 3, 3, 5][self.pick(0, 3)]
        w, bias = self.weights(filters, channels // group, size, size), self.weights(filters)
        return self.node("Conv", x, w, bias, group=group, pads=[size // 2] * 4)

    def block(self, x: str, channels: int) -> tuple[str, int]:
        """Keeps the image's size. Returns the result and its channels."""
        kind, filters = self.pick(0, 7), 2 * self.pick(1, 24)
        if kind == 0:
            return self.node("Relu", self.convolution(x, channels, filters)), filters
        if kind == 1:
            return self.node("Add", x, self.convolution(x, channels, channels)), channels
        if kind == 2:
            y = self.convolution(x, channels, channels, channels)
            return self.node("LeakyRelu", y, alpha=0.2), channels
        if kind == 3:
            gate = self.convolution(self.node("GlobalAveragePool", x), channels, channels)
            return self.node("Mul", x, self.node("Sigmoid", gate)), channels
        if kind == 4:
            y = self.convolution(x, channels, filters)
            return self.node("Concat", x, y, axis=1), channels + filters
        if kind == 5:
            w = self.weights(channels, filters, 2, 2)
            y = self.node("ConvTranspose", x, w, strides=[2, 2])
            return self.node("MaxPool", y, kernel_shape=[2, 2], strides=[2, 2]), filters
        pool = "MaxPool" if kind == 6 else "AveragePool"
        return self.node(pool, x, kernel_shape=[3, 3], pads=[1] * 4), channels


def write_network(seed: int, folder: Path) -> None:
    """Writes model.onnx and an input, as the zoo has them."""
    net = Network(seed)
    shape = [net.pick(1, 2), net.pick(1, 5), net.pick(4, 14), net.pick(4, 14)]
    channels = 2 * net.pick(4, 20)
    x = net.convolution("x", shape[1], channels)
    for _ in range(6):
        x, channels = net.block(x, channels)
    x = net.node("Reshape", x, net.constant(np.array([shape[0], channels, -1])))
    scores = net.node("MatMul", x, net.node("Transpose", x, perm=[0, 2, 1]))
    x = net.node("MatMul", net.node("Softmax", scores), net.weights(channels, 5))
    w, bias = net.weights(10, channels * 5), net.weights(10)
    y = net.node("Gemm", net.node("Flatten", x), w, bias, transB=1)

    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)]
    outputs = [helper.make_tensor_value_info(y, TensorProto.FLOAT, [shape[0], 10])]
    graph = helper.make_graph(net.nodes, "random", inputs, outputs, net.constants)
    (folder / "test_data_set_0").mkdir(parents=True, exist_ok=True)
    data = numpy_helper.from_array(net.random.normal(size=shape).astype(np.float32))
    onnx.save_tensor(data, str(folder / "test_data_set_0" / "input_0.pb"))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "model.onnx")
