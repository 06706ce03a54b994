"""What --weight-type gains on a vector times a matrix, in cache and out of it."""

import harness
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TYPES = {"float32": 1e-5, "float16": 2**-11, "int8": 0.02}  # and the error that each may have


def measure(size: int) -> dict[str, float]:
    random = np.random.default_rng(size)
    x, w = (random.normal(size=(rows, size)).astype(np.float32) for rows in (1, size))
    vectors = [helper.make_tensor_value_info(name, TensorProto.FLOAT, x.shape) for name in "xy"]
    node, weights = helper.make_node("MatMul", ["x", "w"], ["y"]), numpy_helper.from_array(w, "w")
    graph = helper.make_graph([node], "product", vectors[:1], vectors[1:], [weights])
    folder = harness.WORK / f"narrow_{size}"
    folder.mkdir(parents=True, exist_ok=True)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "model.onnx")
    runners = {}
    for name in TYPES:
        options = ["--weight-type", name, "--weights", "include"]
        library = harness.build_library(folder / "model.onnx", folder / name, options)
        runners[name] = harness.graphcc_runner(library, [x], [x])
        assert harness.relative_error(runners[name](), [x @ w]) < TYPES[name], name
    return harness.time_interleaved(runners, 5)


if __name__ == "__main__":
    print(f"{'microseconds':14}" + "".join(f"{name:>10}" for name in TYPES))
    for side in (256, 1024, 4096):
        times = measure(side)
        print(f"{f'{side} x {side}':14}" + "".join(f"{times[name] * 1e6:10.1f}" for name in TYPES))
