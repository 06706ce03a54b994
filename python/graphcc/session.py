"""What programs use of ONNX Runtime, so that `import graphcc as onnxruntime` serves them."""

from __future__ import annotations

import enum
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ._library import InputError
from ._sizes import Declared
from .model import Path, load

PROVIDER, MOST_THREADS = "CPUExecutionProvider", 16
ONNX_TYPES = {"float32": "float", "float64": "double"}


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions:
    """Any attribute may be set. Only the number of threads has an effect: 0 is every processor."""

    intra_op_num_threads = 0
    inter_op_num_threads = 0
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode = ExecutionMode.ORT_SEQUENTIAL

    def add_session_config_entry(self, key: str, value: str) -> None:
        """These tune ONNX Runtime's own workings."""


class NodeArg(NamedTuple):
    name: str
    type: str
    shape: list[int | str | None]


def node_arg(value: Declared) -> NodeArg:
    dtype = ONNX_TYPES.get(value.dtype or "", (value.dtype or "undefined").replace("_", ""))
    return NodeArg(value.name, f"tensor({dtype})", list(value.shape or []))


def get_available_providers() -> list[str]:
    return [PROVIDER]


def set_default_logger_severity(severity: int) -> None:
    """graphcc logs nothing."""


class InferenceSession:
    """It runs on the CPU, whatever the providers. Further keywords are those of `load`."""

    def __init__(
        self,
        path_or_bytes: Path | bytes,
        sess_options: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        **options: Any,
    ) -> None:
        threads = getattr(sess_options, "intra_op_num_threads", 0)
        options.setdefault("threads", threads or min(len(os.sched_getaffinity(0)), MOST_THREADS))
        self.model = load(path_or_bytes, **options)
        self._inputs = [x.name for x in self.model.inputs]
        self._outputs = {y.name: k for k, y in enumerate(self.model.outputs)}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        try:
            inputs = [input_feed[name] for name in self._inputs]
            wanted = [self._outputs[name] for name in output_names or ()]
        except KeyError as error:
            raise InputError(
                f"{error} is a missing input or an unknown output: the inputs are {self._inputs}, "
                f"and the outputs {list(self._outputs)}"
            ) from None
        if len(input_feed) > len(inputs):
            raise InputError(f"the inputs are {self._inputs}, but the feed has {list(input_feed)}")
        outputs = self.model.run(inputs)
        if len(outputs) != len(self._outputs):
            outputs = self.model.grouped(outputs)
        return [outputs[k] for k in wanted] if wanted else outputs

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg(x) for x in self.model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [node_arg(y) for y in self.model.outputs]

    def get_providers(self) -> list[str]:
        return [PROVIDER]
