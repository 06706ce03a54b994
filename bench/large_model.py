"""Compiles, builds and runs an ONNX model with over 4 GiB of external data.

The data is a sparse file, but the packed weights need that much disk.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

WIDTH, WORDS, CLASSES = 1024, 540_000, 530_000  # each matrix is over 2 GiB
DRIVER = """
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include "model.h"

static _Alignas(MODEL_WORKSPACE_ALIGN) unsigned char workspace[MODEL_WORKSPACE_BYTES];
static float y[MODEL_Y_COUNT];

int main(void) {
    int file = open("model.c.weights", O_RDONLY);
    void *weights = mmap(NULL, MODEL_WEIGHTS_BYTES, PROT_READ, MAP_PRIVATE, file, 0);
    model_context context;
    model_init(&context, workspace);
    if (model_set_weights(&context, weights, MODEL_WEIGHTS_BYTES) ||
        model_run(&context, (const int64_t[]){-1}, y))
        return 1;
    printf("%g %g", y[0], y[MODEL_Y_COUNT - 1]);
}
"""


def external(name: str, shape: list[int], offset: int) -> TensorProto:
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=shape)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": "model.data", "offset": str(offset)}.items():
        tensor.external_data.add(key=key, value=value)
    return tensor


def write_model(folder: Path) -> None:
    """A table and a product. Only the last row of each is not zero."""
    data = np.memmap(folder / "model.data", np.float32, "w+", shape=(WORDS + CLASSES, WIDTH))
    data[WORDS - 1], data[-1] = 2, 3
    data.flush()
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["table", "word"], ["x"]),
            helper.make_node("Gemm", ["x", "w"], ["y"], transB=1),
        ],
        "large",
        [helper.make_tensor_value_info("word", TensorProto.INT64, [1])],
        [onnx.ValueInfoProto(name="y")],
        [external("table", [WORDS, WIDTH], 0), external("w", [CLASSES, WIDTH], 4 * WORDS * WIDTH)],
    )
    (folder / "model.onnx").write_bytes(helper.make_model(graph).SerializeToString())


def main() -> int:
    graphcc = Path("build/graphcc").resolve()
    with tempfile.TemporaryDirectory(dir="build") as name:
        write_model(Path(name))
        Path(name, "main.c").write_text(DRIVER)
        timed = ["/usr/bin/time", "-f", "graphcc took %U + %S s and %M KB"]
        subprocess.run([*timed, graphcc, "model.onnx", "-o", "model.c"], cwd=name, check=True)
        subprocess.run(["cc", "-O2", "model.c", "main.c", "-lm"], cwd=name, check=True)
        result = subprocess.check_output(["./a.out"], cwd=name, text=True)
    print(f"The first and the last result are {result}")
    return 0 if result == f"0 {2 * 3 * WIDTH}" else 1


if __name__ == "__main__":
    sys.exit(main())
