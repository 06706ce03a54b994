"""ONNX graphs of several random nodes with shared values, where the optimizer has work to do.

A graph grows by proposals. One is kept if ONNX Runtime runs it, and its result is finite and small.
Steps such as rounding and comparing read only inputs, which both sides have to the last bit.
"""

from collections.abc import Callable

import numpy as np
import onnx
from cases import Case
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors
from random_nodes import Draw, declare

MOST_ELEMENTS = 20_000
REFUSALS = (errors.Fail, errors.InvalidArgument, errors.InvalidGraph, errors.RuntimeException)


class Graph:
    def __init__(self, d: Draw):
        self.d = d
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.feeds: dict[str, np.ndarray] = {}
        self.shapes: dict[str, tuple[int, ...]] = {}  # of the values that a node may read

    def input(self, *shape: int) -> str:
        name = f"x{len(self.feeds)}"
        self.feeds[name] = self.d.floats(*shape)
        return name

    def constant(self, value: object, dtype: type = np.float32) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def ints(self, value: object) -> str:
        return self.constant(value, np.int64)

    def weights(self, *shape: int, terms: int = 1) -> str:
        return self.constant(self.d.floats(*shape) / np.sqrt(terms))

    def twin(self, x: str) -> str:
        return self.d.pick(
            *(name for name, shape in self.shapes.items() if shape == self.shapes[x])
        )

    def partner(self, x: str) -> str:
        shape = [self.d.pick(1, size) for size in self.shapes[x][self.d.number(0, 2) :]]
        return self.twin(x) if self.d.flag() else self.d.pick(self.weights, self.input)(*shape)

    def axis(self, x: str) -> int:
        return self.d.number(-len(self.shapes[x]), len(self.shapes[x]) - 1)

    def add(self, op: str, *inputs: str, **attributes: object) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def case(self, outputs: list[str]) -> Case:
        inputs = [declare(name, value, False) for name, value in self.feeds.items()]
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "graph", inputs, results, self.constants)
        opsets = [helper.make_opsetid("", 21)]
        return Case(helper.make_model(graph, opset_imports=opsets, ir_version=10), self.feeds)


Step = Callable[[Graph, str], str]
STEPS: list[Step] = []


def step(function: Step) -> Step:
    STEPS.append(function)
    return function


@step
def activate(g: Graph, x: str) -> str:
    names = "Relu Sigmoid Tanh Gelu HardSwish LeakyRelu Elu Softplus Abs Neg Erf Softsign Mish"
    return g.add(g.d.pick(*names.split()), x)


@step
def combine(g: Graph, x: str) -> str:
    operands = [x, g.partner(x)][:: g.d.pick(1, -1)]
    return g.add(g.d.pick("Add", "Sub", "Mul", "Max", "Min"), *operands)


@step
def choose(g: Graph, x: str) -> str:
    mask = g.add("Less", g.input(*g.shapes[x][-1:]), g.constant(0))
    return g.add("Where", mask, g.add("Clip", x, g.constant(-0.5), g.constant(1)), g.partner(x))


def convolve(g: Graph, x: str) -> str:
    _, channels, *sizes = g.shapes[x]
    group = g.d.pick(1, 1, channels, np.gcd(channels, 2))
    filters = group * (g.d.pick(1, 2) if group == channels else g.d.pick(3, 8, 17, 32))
    window = g.d.window(len(sizes))
    if g.d.flag():
        window = {"kernel_shape": [g.d.pick(1, 3)] * len(sizes)}
        window["pads"] = [window["kernel_shape"][0] // 2] * 2 * len(sizes)
    op = g.d.pick("Conv", "Conv", "ConvTranspose")
    shape = [filters, channels // group] if op == "Conv" else [channels, filters // group]
    w = g.weights(*shape, *window["kernel_shape"], terms=4 * channels // group)
    return g.add(op, x, w, g.d.pick("", g.weights(filters)), group=int(group), **window)


STEPS += [convolve] * 3


@step
def pool(g: Graph, x: str) -> str:
    if not g.d.number(0, 3):
        return g.add("Mul", x, g.add("Sigmoid", g.add("GlobalAveragePool", x)))
    window = g.d.window(len(g.shapes[x]) - 2)
    window.pop("dilations", None)
    if min(np.subtract(g.shapes[x][2:], window["kernel_shape"])) < 0:
        return x
    return g.add(g.d.pick("MaxPool", "AveragePool"), x, **window)


@step
def multiply(g: Graph, x: str) -> str:
    depth, columns = g.shapes[x][-1], g.d.pick(1, 5, 16, 33)
    if g.d.number(0, 3):
        return g.add("MatMul", x, g.weights(depth, columns, terms=depth))
    levels = g.constant(g.d.whole((depth, columns), -127, 127), np.int8)
    scales = g.constant((1 + abs(g.d.floats(columns))) / 127 / np.sqrt(depth))
    return g.add("MatMul", x, g.add("DequantizeLinear", levels, scales))


@step
def attend(g: Graph, x: str) -> str:
    *front, rows, columns = range(len(g.shapes[x]))
    keys = g.add("Transpose", g.add("Tanh", g.twin(x)), perm=[*front, columns, rows])
    scores = g.add("Div", g.add("MatMul", x, keys), g.constant(4))
    return g.add("MatMul", g.add("Softmax", scores), g.twin(x))


@step
def normalize(g: Graph, x: str) -> str:
    channels, last = g.shapes[x][1], g.shapes[x][-1]
    kind = g.d.number(0, 2)
    if kind == 0:
        return g.add("LayerNormalization", x, g.weights(last), g.weights(last), epsilon=0.1)
    if kind == 1:
        return g.add(g.d.pick("Softmax", "LogSoftmax"), x, axis=g.axis(x))
    statistics = [g.weights(channels) for _ in range(3)]
    return g.add("BatchNormalization", x, *statistics, g.constant(1 + abs(g.d.floats(channels))))


@step
def reduce(g: Graph, x: str) -> str:
    op = "Reduce" + g.d.pick("Sum", "Mean", "Max", "Min", "L2")
    if g.d.flag():
        return g.add("Sub", g.twin(x), g.add(op, g.add("Tanh", x), g.ints([g.axis(x)])))
    return g.add(op, x, g.ints([g.axis(x)]), keepdims=g.d.flag())


@step
def rearrange(g: Graph, x: str) -> str:
    rank = len(g.shapes[x])
    if g.d.flag():
        return g.add("Transpose", x, perm=g.d.random.permutation(rank).tolist())
    front = g.add("Shape", x, end=g.d.number(0, rank - 1))
    rest = g.ints(g.d.pick([-1], [2, -1], [-1, 3], [1, -1]))
    return g.add("Reshape", x, g.add("Concat", front, rest, axis=0))


@step
def cut(g: Graph, x: str) -> str:
    axis = g.axis(x)
    size = g.shapes[x][axis]
    if g.d.flag():
        return g.add("Gather", x, g.ints(g.d.whole(g.d.number(1, 4), -size, size - 1)), axis=axis)
    bounds = g.d.number(-size, size), g.d.pick(-99, -1, 99), axis, g.d.pick(1, 1, 2, -1, -3)
    return g.add("Slice", x, *(g.ints([bound]) for bound in bounds))


@step
def extend(g: Graph, x: str) -> str:
    axis, kind = g.axis(x), g.d.number(0, 3)
    if kind == 0:
        return g.add("Concat", g.twin(x), x, g.add("Relu", g.twin(x)), axis=axis)
    if kind == 1:
        return g.add("Tile", x, g.ints(g.d.numbers(len(g.shapes[x]), 1, 2)))
    if kind == 2:
        scales = g.constant([1, 1, *[2] * (len(g.shapes[x]) - 2)])
        return g.add("Resize", x, "", scales, mode=g.d.pick("nearest", "linear"))
    pads = g.ints(g.d.numbers(2, 0, min(2, g.shapes[x][axis] - 1)))
    mode = g.d.pick("constant", "constant", "reflect", "edge")
    return g.add("Pad", x, pads, g.constant(g.d.pick(0, 0, -1)), g.ints([axis]), mode=mode)


def propose(g: Graph, x: str) -> str | None:
    """Adds a step's nodes, or leaves the graph as it was."""
    before = list(g.nodes), list(g.constants), dict(g.feeds)
    try:
        y = g.d.pick(*STEPS)(g, x)
        (value,) = g.case([y]).expected()
        if y != x and value.ndim and 0 < value.size <= MOST_ELEMENTS and abs(value).max() < 100:
            g.shapes[y] = value.shape
            return y
    except (*REFUSALS, ValueError, IndexError, TypeError):  # the step does not suit this rank
        pass
    g.nodes, g.constants, g.feeds = before
    return None


def graph(d: Draw) -> Case:
    g = Graph(d)
    sizes = (d.pick(1, 3, 4, 7, 8, 12, 16, 20) for _ in range(d.pick(1, 2, 3, 3, 3)))
    shape = d.number(1, 2), *sizes
    last = g.input(*shape)
    g.shapes[last] = shape
    wanted = d.number(3, 10)
    while len(g.shapes) <= wanted:
        last = propose(g, last if d.number(0, 3) else d.pick(*g.shapes)) or last
    case = g.case([name for name in list(g.shapes)[1:] if name == last or not d.number(0, 4)])
    case.model.graph.input[0].CopyFrom(declare("x0", g.feeds["x0"], True))
    return case
