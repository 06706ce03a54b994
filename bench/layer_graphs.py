"""Builds small ONNX graphs with random inputs and writes them as test folders."""

import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import helper, numpy_helper

Array: TypeAlias = NDArray[Any]
Shape = Sequence[int]

ML_DOMAIN = "ai.onnx.ml"


def value_info(name: str, value: Array) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(name, element, value.shape)


class Graph:
    """g.Conv(x, w, pads=[1, 1]) adds a node and returns the name of its output.

    Inputs that are not names become constants. The seed follows from the graph's name, so adding
    a case leaves the others as they were.
    """

    def __init__(self, name: str, opset: int) -> None:
        self.rng = np.random.default_rng(zlib.crc32(name.encode()))
        self.name, self.opset = name, opset
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.feeds: dict[str, Array] = {}

    def given(self, value: Array) -> str:
        """A graph input that is fed `value`."""
        name = f"x{len(self.feeds)}"
        self.feeds[name] = np.ascontiguousarray(value)
        return name

    def random(self, shape: int | Shape, dtype: DTypeLike = np.float32) -> Array:
        if np.issubdtype(dtype, np.integer):
            low, high = (0, 256) if dtype == np.uint8 else (-128, 128)
            return self.rng.integers(low, high, shape).astype(dtype)
        return self.rng.standard_normal(shape).astype(dtype)

    def x(self, *shape: int, dtype: DTypeLike = np.float32) -> str:
        return self.given(self.random(shape, dtype))

    def indices(self, bound: int, *shape: int) -> str:
        return self.given(self.rng.integers(0, bound, shape))

    def w(self, *shape: int, dtype: DTypeLike = np.float32, terms: int | None = None) -> Array:
        """Weights scaled so that a sum of `terms` products stays near one."""
        terms = terms or (int(np.prod(shape[1:])) if len(shape) > 2 else shape[0])
        return (self.rng.standard_normal(shape) / np.sqrt(terms)).astype(dtype)

    def tensor(self, value: ArrayLike) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        if not isinstance(value, np.ndarray | np.generic):
            array = array.astype(np.float32 if array.dtype == np.float64 else np.int64)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, op: str) -> Callable[..., Any]:
        def add(
            *inputs: ArrayLike, outputs: int = 1, domain: str = "", **attributes: Any
        ) -> str | list[str]:
            names = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
            operands = [self.tensor(value) for value in inputs]
            self.nodes.append(helper.make_node(op, operands, names, domain=domain, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def model(self, outputs: Sequence[onnx.ValueInfoProto]) -> onnx.ModelProto:
        inputs = [value_info(name, value) for name, value in self.feeds.items()]
        graph = helper.make_graph(self.nodes, self.name, inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        if any(node.domain == ML_DOMAIN for node in self.nodes):
            opsets.append(helper.make_opsetid(ML_DOMAIN, 3))
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def run(self, outputs: Sequence[str]) -> dict[str, Array]:
        options = ort.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        # The outputs' types and shapes are not known until this run has produced them.
        model = self.model([onnx.ValueInfoProto(name=name) for name in outputs])
        results = ort.InferenceSession(model.SerializeToString(), options).run(None, self.feeds)
        return dict(zip(outputs, results, strict=True))

    def write(self, folder: Path, outputs: Sequence[str]) -> None:
        results = self.run(outputs)
        data = folder / "test_data_set_0"
        data.mkdir(parents=True, exist_ok=True)
        model = self.model([value_info(name, value) for name, value in results.items()])
        onnx.save(model, folder / "model.onnx")
        for kind, tensors in (("input", self.feeds), ("output", results)):
            for position, (name, value) in enumerate(tensors.items()):
                tensor = numpy_helper.from_array(value, name)
                onnx.save_tensor(tensor, data / f"{kind}_{position}.pb")
