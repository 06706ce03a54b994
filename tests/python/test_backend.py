"""ONNX's own runner on its node tests: one in 7 of them, or one in $EVERY."""

import os
import warnings

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
backend = pytest.importorskip("graphcc.backend")
runner = pytest.importorskip("onnx.backend.test")


# docs/onnx-support.md explains those that are out of scope, and those that differ.
OUT_OF_SCOPE = (
    "adagrad|adam|momentum|string|strnormalizer|regex|image_decoder|label_encoder_tensor|"
    "sequence_(insert|map)|identity_(opt|sequence)|loop1[36]_seq|optional_get.*sequence|empty_optional_input"
)
DIFFERENT = (
    "bernoulli|training_dropout(_default.*|_mask)?_cpu|cast.*_FLOAT(16)?_to_U?INT[24]|dft_inverse|"
    "logsoftmax_small.*expanded|averagepool_3d.*is_1_ceil_mode_is_True|causal_fp16_expanded"
)


def test_run_node():
    node = onnx.helper.make_node("Split", ["x", "sizes"], ["a", "b"])
    a, b = backend.run_node(node, [np.arange(3.0), np.array([1, 2])])
    assert (a.tolist(), b.tolist()) == ([0], [1, 2])


with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    cases = runner.BackendTest(backend, __name__)
NodeTests = cases.exclude(OUT_OF_SCOPE).exclude(DIFFERENT).test_cases["OnnxBackendNodeModelTest"]
names = sorted(name for name in vars(NodeTests) if name.startswith("test_"))
for name in set(names) - set(
    [x for x in names if x.endswith("_cpu")][:: int(os.getenv("EVERY", 7))]
):
    delattr(NodeTests, name)
