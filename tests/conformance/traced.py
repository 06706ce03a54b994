"""An ONNX graph that is run while it is built, on several sets of inputs, called runs.

Each node goes through ONNX Runtime alone, so no optimizer touches it. A run that a node refuses
dies: the graph gives no result for it.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops import op_resize
from onnxruntime.capi import onnxruntime_pybind11_state as errors

MOST_ELEMENTS, LONGEST = 3000, 200
REFUSALS = (
    errors.Fail,
    errors.InvalidArgument,
    errors.NotImplemented,
    errors.RuntimeException,
)
ROUNDING = {"AveragePool", "Conv", "ConvTranspose", "ReduceMean", "Softmax", "Resize"}


class Unfit(Exception):
    """What was about to be built suits too few of the runs."""


@dataclass(eq=False)
class Value:
    name: str
    runs: dict[int, np.ndarray]
    is_exact: bool = True  # every way to compute it gives the same bits

    @property
    def example(self) -> np.ndarray:
        return next(iter(self.runs.values()))

    @property
    def rank(self) -> int:
        return self.example.ndim

    def declare(self, shape: Sequence[int | str] | None = None) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(self.example.dtype)
        return helper.make_tensor_value_info(self.name, element, shape)


def make_model(graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


@functools.lru_cache(2000)
def open_session(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def snapped_coordinates(*arguments, compute=op_resize._compute_x_ori) -> tuple:
    """The reference reads the wrong cells for a coordinate that is a last bit above a whole one."""
    coordinates, is_outside = compute(*arguments)
    return coordinates.round(12), is_outside


def judge_resize(model: onnx.ModelProto, feeds: dict, given: np.ndarray) -> np.ndarray | None:
    """ONNX Runtime copies an axis whose size stays, so the reference has the last word.

    The two round differently, which the specification allows. Where that may have decided a size or
    a nearest cell, neither is the judge.
    """
    reference = ReferenceEvaluator(model)
    node = reference.rt_nodes_[0]
    node.cubic_coeff_a = float(node.cubic_coeff_a)  # or the weights are computed in float32
    with mock.patch.object(op_resize, "_compute_x_ori", snapped_coordinates):
        (y,) = reference.run(None, feeds)
    is_nearest = helper.get_node_attr_value(model.graph.node[0], "mode") == b"nearest"
    return None if y.shape != given.shape or (is_nearest and (y != given).any()) else y


def names_read(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from names_read(inner)


def needed(nodes: list[onnx.NodeProto], names: set[str]) -> list[onnx.NodeProto]:
    """The nodes that the names depend on. What those read is added to the names."""
    kept = []
    for node in reversed(nodes):
        if names.intersection(node.output):
            names.update(names_read(node))
            kept.append(node)
    return kept[::-1]


class Trace:
    def __init__(self, count: int):
        self.runs = self.live = frozenset(range(count))
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[tuple[Value, Sequence[int | str]]] = []
        self.constants: list[Value] = []
        self.values: list[Value] = []  # all but the constants
        self.numbers = itertools.count()

    def input(self, shape: Sequence[int | str], make: Callable[[int], np.ndarray]) -> Value:
        value = Value(f"x{next(self.numbers)}", {run: make(run) for run in self.runs})
        self.inputs.append((value, shape))
        self.values.append(value)
        return value

    def constant(self, content: object, dtype: type = np.int64) -> Value:
        value = Value(f"c{next(self.numbers)}", dict.fromkeys(self.runs, np.array(content, dtype)))
        self.constants.append(value)
        return value

    def require(self, holds: Callable[..., object], *values: Value) -> None:
        """Ends the runs in which this does not hold."""
        self.live = frozenset(run for run in self.live if holds(*(x.runs[run] for x in values)))
        if not self.live:
            raise Unfit

    def always(self, holds: Callable[..., object], *values: Value) -> bool:
        return all(holds(*(x.runs[run] for x in values)) for run in self.live)

    def record(self, runs: dict[int, np.ndarray], is_exact: bool) -> Value:
        if any(y.size > MOST_ELEMENTS or max(y.shape, default=0) > LONGEST for y in runs.values()):
            raise Unfit
        self.live &= runs.keys()
        if not self.live:
            raise Unfit
        self.values.append(Value(f"v{next(self.numbers)}", runs, is_exact))
        return self.values[-1]

    def evaluate(self, nodes: list, inputs: dict[str, Value], outputs: list[str]) -> list[Value]:
        declared = [Value(name, x.runs).declare() for name, x in inputs.items()]
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        model = make_model(helper.make_graph(nodes, "nodes", declared, results))
        session, given = open_session(model.SerializeToString()), {}
        for run in self.live:
            feeds = {name: x.runs[run] for name, x in inputs.items()}
            try:
                ys = session.run(outputs, feeds)
            except REFUSALS:
                continue
            if nodes[0].op_type == "Resize" and ys[0].size <= MOST_ELEMENTS:
                ys = [judge_resize(model, feeds, ys[0])]
            if ys[0] is not None:
                given[run] = ys
        is_exact = all(x.is_exact for x in inputs.values()) and nodes[0].op_type not in ROUNDING
        return [
            self.record({run: ys[k] for run, ys in given.items()}, is_exact)
            for k in range(len(outputs))
        ]

    def add_many(self, op: str, count: int, *inputs: Value | None, **attributes) -> list[Value]:
        """The node is run under plain names, so that its like can share the session."""
        names, outputs = [x and f"x{k}" or "" for k, x in enumerate(inputs)], list("yzwv"[:count])
        node = helper.make_node(op, names, outputs, **attributes)
        feeds = {name: x for name, x in zip(names, inputs, strict=True) if x}
        results = self.evaluate([node], feeds, outputs)
        node.input[:] = [x.name if x else "" for x in inputs]
        node.output[:] = [y.name for y in results]
        self.nodes.append(node)
        if op in ("Shape", "Size"):
            results[0].is_exact = True
        return results

    def add(self, op: str, *inputs: Value | None, **attributes: object) -> Value:
        return self.add_many(op, 1, *inputs, **attributes)[0]

    def add_text(self, text: str, **inputs: Value) -> Value:
        """Adds nodes in ONNX's text form, in which $NAME is an input, or else a new name."""
        prefix = f"t{next(self.numbers)}_"
        for key in sorted(inputs, key=len, reverse=True):
            text = text.replace(f"${key}", inputs[key].name)
        nodes = list(onnx.parser.parse_graph(f"g () => () {{ {text} }}".replace("$", prefix)).node)
        (y,) = self.evaluate(nodes, {x.name: x for x in inputs.values()}, [nodes[-1].output[0]])
        nodes[-1].output[0] = y.name
        self.nodes += nodes
        return y

    def add_if(self, condition: Value, *builders: Callable[[], Value]) -> Value:
        """Each branch sees only the runs that take it, so it need not be valid for the others."""
        outer, live, branches, results = self.nodes, self.live, {}, []
        runs: dict[int, np.ndarray] = {}
        for name, truth, build in zip(["then", "else"], [True, False], builders, strict=True):
            self.nodes, self.live = [], live
            self.require(lambda x, truth=truth: x.item() == truth, condition)
            y = build()
            y = y if self.nodes and y.name in self.nodes[-1].output else self.add("Identity", y)
            nodes = needed(self.nodes, {y.name})
            branches[f"{name}_branch"] = helper.make_graph(nodes, name, [], [y.declare()])
            runs |= {run: y.runs[run] for run in self.live}
            results.append(y)
        self.nodes, self.live = outer, live
        if results[0].rank != results[1].rank:
            raise Unfit
        y = self.record(runs, all(y.is_exact for y in results))
        self.nodes.append(helper.make_node("If", [condition.name], [y.name], **branches))
        return y

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Leaves all as it was if what is built inside is unfit."""
        before = {key: x.copy() if hasattr(x, "copy") else x for key, x in vars(self).items()}
        try:
            yield
        except Unfit:
            vars(self).update(before)

    def model(self, outputs: list[Value]) -> tuple[onnx.ModelProto, list[Value]]:
        """The model, and its inputs."""
        names = {y.name for y in outputs}
        nodes = needed(self.nodes, names)
        inputs = [(x, shape) for x, shape in self.inputs if x.name in names]
        graph = helper.make_graph(
            nodes,
            "sizes",
            [x.declare(shape) for x, shape in inputs],
            [y.declare() for y in outputs],
            [numpy_helper.from_array(x.example, x.name) for x in self.constants if x.name in names],
        )
        return make_model(graph), [x for x, _ in inputs]
