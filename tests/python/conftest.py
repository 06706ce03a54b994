import json

import numpy as np
import pytest


@pytest.fixture
def graph(tmp_path):
    """Writes a JSON graph. Nodes are (op, inputs, output[, attributes])."""

    def write(inputs, nodes, outputs, constants=None, name="model.json"):
        document = {
            "graphcc": 1,
            "opset": 18,
            "inputs": [{"name": n, "dtype": t, "shape": s} for n, (t, s) in inputs.items()],
            "constants": [
                {"name": n, "dtype": x.dtype.name, "shape": x.shape, "data": x.ravel().tolist()}
                for n, x in (constants or {}).items()
            ],
            "nodes": [
                {"op": op, "inputs": reads, "outputs": [result], "attrs": dict(*rest)}
                for op, reads, result, *rest in nodes
            ],
            "outputs": outputs,
        }
        (tmp_path / name).write_text(json.dumps(document))
        return tmp_path / name

    return write


@pytest.fixture
def w():
    return np.random.default_rng(0).standard_normal((48, 64), np.float32)


@pytest.fixture
def dense(graph, w):
    nodes = [("matmul", ["x", "w"], "p"), ("relu", ["p"], "y")]
    return graph({"x": ("float32", ["batch", 48])}, nodes, ["y"], {"w": w})


@pytest.fixture
def check(w):
    """Runs a model that is like `dense`."""

    def run(model, rows):
        x = np.random.default_rng(rows).standard_normal((rows, 48), np.float32)
        y = model(x)
        assert (y.shape, y.dtype) == ((rows, 64), np.float32)
        np.testing.assert_allclose(y, np.maximum(x @ w, 0), atol=1e-4)

    return run
