"""Writes a trained model's test folder, with ONNX Runtime's outputs as the expected values."""

import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime

Feed = dict[str, Any]


class Case(NamedTuple):
    options: str  # for graphcc
    feeds: list[Feed]
    # For a model that amplifies rounding: the tensors before that, to compare in place of its
    # outputs, and those at which pieces.py cuts it to check the rest.
    outputs: Sequence[str] = ()
    cuts: Sequence[str] = ()
    tolerance: float = 0  # of each element, in place of the usual one
    reference: bytes = b""  # a model for ONNX Runtime to run in its place


# Writes a model to the path.
Exporter = Callable[[Path], Case]


def open_session(model: Path | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options)


def with_outputs(path: Path, names: Sequence[str]) -> bytes:
    model = onnx.load(path)
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return model.SerializeToString()


def save_tensors(folder: Path, role: str, tensors: Feed) -> None:
    for k, (name, value) in enumerate(tensors.items()):
        onnx.save_tensor(onnx.numpy_helper.from_array(value, name), folder / f"{role}_{k}.pb")


def as_tensor(output: Any) -> Any:
    """A ZipMap's list of dictionaries becomes the table that graphcc gives."""
    if isinstance(output, list):
        return np.array([list(row.values()) for row in output], np.float32)
    return output


def save_case(export: Exporter, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    model = folder / "model.onnx"
    case = export(model)
    session = open_session(
        with_outputs(model, case.outputs) if case.outputs else case.reference or model
    )
    names = [output.name for output in session.get_outputs()]
    for k, feed in enumerate(case.feeds):
        data = folder / f"test_data_set_{k}"
        data.mkdir()
        outputs = map(as_tensor, session.run(None, feed))
        save_tensors(data, "input", {x.name: feed[x.name] for x in session.get_inputs()})
        save_tensors(data, "output", dict(zip(names, outputs, strict=True)))
    kept = f" --output {','.join(case.outputs)}" if case.outputs else ""
    tolerance = f" --atol {case.tolerance}" if case.tolerance else ""
    (folder / "options").write_text(case.options + kept + tolerance + "\n")
    if case.cuts:
        (folder / "cuts").write_text("\n".join(case.cuts) + "\n")


def main(exporters: dict[str, Exporter]) -> None:
    if len(sys.argv) < 2:
        sys.exit(f"usage: {sys.argv[0]} OUT_DIR [NAME ...]")
    for name in sys.argv[2:] or exporters:
        save_case(exporters[name], Path(sys.argv[1]) / name)
        print("exported", name, flush=True)
