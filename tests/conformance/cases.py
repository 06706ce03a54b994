"""A model with its inputs, and the oracles that say what it should give."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

Outputs = list[np.ndarray]


def as_tensor(output: np.ndarray | list[dict]) -> np.ndarray:
    """graphcc gives a ZipMap as its probabilities."""
    if isinstance(output, list):
        return np.array([list(row.values()) for row in output], np.float32)
    return output


def run_runtime(case: "Case") -> Outputs:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
    return [as_tensor(output) for output in session.run(None, case.feeds)]


def run_reference(case: "Case") -> Outputs:
    return ReferenceEvaluator(case.model).run(None, case.feeds)


@dataclass
class Case:
    model: onnx.ModelProto
    feeds: dict[str, np.ndarray]
    oracle: Callable[["Case"], Outputs] = run_runtime

    def expected(self) -> Outputs:
        return self.oracle(self)

    def by_reference(self, condition: object = True) -> "Case":
        return replace(self, oracle=run_reference) if condition else self

    def like(self, other: "Case", adapt: Callable[..., Outputs] = lambda *ys: list(ys)) -> "Case":
        """Expects what an equivalent model gives, where both oracles are wrong about this one."""
        return replace(self, oracle=lambda _: adapt(*other.expected()))
