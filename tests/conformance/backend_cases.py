"""The backend tests of the onnx package, as folders that `graphcc verify` reads.

The package generates its node tests, and keeps its few others in files.
"""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests


def read_value(path: Path, declared: onnx.TypeProto) -> object:
    if declared.HasField("sequence_type"):
        return list(onnx.SequenceProto.FromString(path.read_bytes()).tensor_values)
    return onnx.load_tensor(path)


def read_files(case: TestCase) -> None:
    folder = Path(str(case.model_dir))
    case.model = onnx.load(folder / "model.onnx")
    graph = case.model.graph
    constants = {initializer.name for initializer in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]
    roles = [("input", inputs), ("output", graph.output)]
    case.data_sets = [
        tuple(
            [read_value(data_set / f"{role}_{k}.pb", value.type) for k, value in enumerate(values)]
            for role, values in roles
        )
        for data_set in sorted(folder.glob("test_data_set_*"))
    ]


def backend_cases() -> list[TestCase]:
    with warnings.catch_warnings(action="ignore"):  # some overflow on purpose
        generated = load_model_tests(kind="node")
    stored = load_model_tests(kind="simple")
    for case in stored:
        read_files(case)
    return sorted([*generated, *stored], key=lambda case: case.name)


def tensors_in(value: object) -> list[onnx.TensorProto]:
    """The tensors in a tensor, a sequence or an optional."""
    if value is None:
        return []
    if isinstance(value, list):
        return [tensor for item in value for tensor in tensors_in(item)]
    if isinstance(value, onnx.TensorProto):
        return [value]
    return [numpy_helper.from_array(np.asarray(value))]


def write_data_set(folder: Path, inputs: Sequence[object], outputs: Sequence[object]) -> None:
    """Writes a file for each tensor."""
    folder.mkdir(parents=True, exist_ok=True)
    for role, values in [("input", inputs), ("output", outputs)]:
        for position, tensor in enumerate(tensors_in(list(values))):
            onnx.save_tensor(tensor, folder / f"{role}_{position}.pb")
