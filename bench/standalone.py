"""Builds a model into a program for another target, and runs it there."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import GRAPHCC, ROOT, Arrays

ALIGNMENT = 64
STRICT = ["-std=c11", "-O2", "-Wall", "-Wextra", "-Werror"]


@dataclass(frozen=True)
class Target:
    name: str
    compiler: Sequence[str]
    launcher: Sequence[str] = ()


NODE = ["node", "--no-warnings", "--no-liftoff", str(ROOT / "tools" / "wasi.mjs")]
HOST = Target("host", ["cc", "-march=native"])
AARCH64 = Target("aarch64", ["aarch64-linux-gnu-gcc", "-static"], ["qemu-aarch64"])
WASM_SCALAR = Target("wasm-scalar", ["clang", "--target=wasm32-wasi"], NODE)
WASM_SIMD = Target("wasm-simd", [*WASM_SCALAR.compiler, "-msimd128"], NODE)


def offsets(arrays: Arrays) -> list[int]:
    """Where each array starts in the program's buffer, and where the last ends."""
    sizes = [-(-x.nbytes // ALIGNMENT) * ALIGNMENT for x in arrays]
    return [sum(sizes[:k]) for k in range(len(arrays) + 1)]


def compile_model(model: Path, folder: Path, options: Sequence[str] = ()) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    command = [GRAPHCC, model, "--weights", "include", "-o", folder / "model.c", *options]
    subprocess.run([str(word) for word in command], check=True)


def build(target: Target, folder: Path, inputs: Arrays, like_outputs: Arrays, *flags: str) -> None:
    """Builds the folder's model.c, for arguments of these sizes."""
    *starts, end = offsets(inputs + like_outputs)
    definitions = [
        "-DARGUMENTS=" + ",".join(f"(void *)(data + {start})" for start in starts),
        f"-DOUTPUT_OFFSET={starts[len(inputs)]}",
        f"-DDATA_BYTES={end}",
    ]
    sources = ["model.c", "-I.", "-xc", str(ROOT / "bench" / "standalone.c.in")]
    command = [*target.compiler, *STRICT, *flags, *definitions, *sources, "-lm", "-o", target.name]
    subprocess.run(command, cwd=folder, check=True)


def run(
    target: Target, folder: Path, inputs: Arrays, like_outputs: Arrays, seconds: float = 0
) -> tuple[Arrays, float]:
    """The outputs, and the seconds of the fastest call in `seconds` of calls."""
    padded = [x.tobytes() + bytes(-x.nbytes % ALIGNMENT) for x in inputs]
    (folder / "inputs").write_bytes(b"".join(padded))
    command = [*target.launcher, f"./{target.name}", str(seconds)]
    fastest = float(subprocess.check_output(command, cwd=folder))
    data = (folder / "outputs").read_bytes()
    outputs = [
        np.frombuffer(data, x.dtype, x.size, start).reshape(x.shape)
        for x, start in zip(like_outputs, offsets(like_outputs), strict=False)
    ]
    return outputs, fastest
