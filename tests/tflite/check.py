"""Compares graphcc with TFLite Micro on .tflite files, over three calls of each.

Integers must be equal, and floats within 1e-4 of the output's largest. A model that TFLite Micro
cannot run is compared with LiteRT's reference kernels, and counted apart. One whose batch is open
is also compiled for a range of batches, and given the three calls as one. Each runs under -Os too.
"""

import argparse
import json
import os
import pickle
import struct
import subprocess
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import references
from references import Calls, schema

sys.path.append(str(Path(__file__).parent.parent / "conformance"))
from library import Library  # noqa: E402

CALLS = 3
REFERENCES = {"TFLite Micro": references.run_micro, "LiteRT": references.run_litert}


def draw(numbers: np.random.Generator, tensor: schema.TensorT, call: int) -> np.ndarray:
    """The calls get any levels, those near the zero point, and those at the limits."""
    dtype = np.dtype(references.TYPES[tensor.type])
    shape = () if tensor.shape is None else tuple(tensor.shape)
    given = tensor.quantization
    zero = int(given.zeroPoint[0]) if given is not None and given.zeroPoint is not None else 0
    if dtype.kind in "fb":
        x = numbers.normal(0, 1 + call / 2, shape)
        x = x > 0 if dtype.kind == "b" else x
    elif dtype.itemsize >= 4:
        x = numbers.integers(0, 10, shape)
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        x = numbers.permutation(np.resize(numbers.permutation(high - low + 1), np.prod(shape)))
        x = x.reshape(shape) + low
        x = np.clip([x, zero + (x - zero) // 8, 2 * x - low - (high - low) // 2][call], low, high)
    if tensor.name == b"positive":
        x = np.abs(x - zero) + zero
    if tensor.name in (b"positive", b"divisor"):
        x = np.where(x == zero, zero + 1, x)
    return np.array(x).astype(dtype)


def in_child(work: Callable[[], object]) -> object:
    """The result, or else the exception. TFLite Micro aborts on much that it cannot run."""
    reader, writer = os.pipe()
    if not os.fork():
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        try:
            result = work()
        except Exception as error:
            result = RuntimeError(str(error))
        with os.fdopen(writer, "wb") as stream:
            pickle.dump(result, stream)
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as stream:
        data = stream.read()
    os.wait()
    return pickle.loads(data) if data else RuntimeError("it crashed")


def compare(actual: Calls, expected: Calls) -> None:
    for call, outputs in enumerate(zip(actual, expected, strict=True)):
        for position, (y, wanted) in enumerate(zip(*outputs, strict=True)):
            place = f"output {position} of call {call}"
            if (y.dtype, y.shape) != (wanted.dtype, wanted.shape):
                raise ValueError(f"{place} is {y.dtype}{y.shape}, not {wanted.dtype}{wanted.shape}")
            room = 1e-6 + 1e-4 * np.abs(wanted).max(initial=0) if y.dtype.kind == "f" else 0
            errors = np.abs(y.astype(np.float64) - wanted)
            if wrong := np.count_nonzero(~(errors <= room)):
                raise ValueError(
                    f"{place} differs in {wrong} of {y.size}, by up to {errors.max():g}"
                )


def run_engine(path: Path, engine: str, options: list[str], calls: Calls, expected: Calls) -> None:
    with Library(Path("build/libgraphcc.so")).compile(path.read_bytes(), options, engine) as run:
        compare([run(inputs) for inputs in calls], expected)


def run_evaluator(path: Path, calls: Calls) -> None:
    """It must agree with the tcc engine at every node."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_data_set_0").mkdir()
        for position, x in enumerate(calls[0]):
            np.save(f"{folder}/test_data_set_0/input_{position}.npy", x)
        command = ["build/graphcc", "verify", folder, "--model", path, "--per-node"]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr.strip())


def as_one(calls: Calls) -> Calls:
    return [[np.concatenate(parts) for parts in zip(*calls, strict=True)]]


def check(path: Path, engines: list[str], kept: dict[str, np.ndarray]) -> str:
    """Returns the reference that it equals, or else says what is wrong."""
    model = references.unpack(path.read_bytes())
    references.widen_weights(model)
    inputs = [model.subgraphs[0].tensors[k] for k in model.subgraphs[0].inputs]
    numbers = np.random.default_rng(zlib.crc32(path.stem.encode()))
    calls = [[draw(numbers, tensor, call) for tensor in inputs] for call in range(CALLS)]
    for name, reference in REFERENCES.items():
        expected = in_child(lambda run=reference: run(model, calls))
        if not isinstance(expected, Exception):
            verdict = f"equal to {name}"
            break
    else:
        print(f"{path}: no reference runs it: {expected}", flush=True)
        return "with no reference"
    attempts = {
        engine: lambda engine=engine: run_engine(path, engine, [], calls, expected)
        for engine in engines
    }
    attempts["-Os"] = lambda: run_engine(path, "tcc", ["--Os"], calls, expected)
    if "evaluator" in engines:
        attempts["evaluator"] = lambda: run_evaluator(path, calls)
    if all(x.shapeSignature is not None and x.shapeSignature[0] < 0 for x in inputs):
        attempts["a batch"] = lambda: run_engine(
            path, "tcc", ["--dim=batch=1..4"], as_one(calls), as_one(expected)
        )
    for title, attempt in attempts.items():
        if problem := in_child(attempt):
            print(f"{path}: {title}, against {name}: {problem}", flush=True)
            return "wrong"
    has_state = "VAR_HANDLE" in references.operators(model) or any(
        tensor.isVariable for tensor in model.subgraphs[0].tensors
    )
    kept[path.stem] = np.frombuffer(path.read_bytes(), np.uint8)
    for role, tensors in ("input", calls), ("output", expected):
        for call, position in np.ndindex(CALLS if has_state else 1, len(tensors[0])):
            kept[f"{path.stem} {call} {role} {position}"] = tensors[call][position]
    return verdict


def write_safetensors(path: Path, tensors: dict[str, np.ndarray]) -> None:
    header, data = {}, bytearray()
    for name, x in tensors.items():
        dtype = "BOOL" if x.dtype.kind == "b" else f"{x.dtype.kind.upper()}{8 * x.itemsize}"
        offsets = [len(data), len(data) + x.nbytes]
        header[name] = {"dtype": dtype, "shape": x.shape, "data_offsets": offsets}
        data += x.tobytes()
    text = json.dumps(header, separators=(",", ":")).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="files, and folders of them")
    parser.add_argument("--engines", default="tcc,evaluator", help="for every model")
    parser.add_argument("--slow-engines", default="cc,opencl", help="for some of them")
    parser.add_argument("--every", type=int, default=0, help="how many models to each of those")
    parser.add_argument("--keep", type=Path, help="write the models and tensors to this file")
    options = parser.parse_args()
    files = [f for p in options.paths for f in (sorted(p.rglob("*.tflite")) if p.is_dir() else [p])]
    verdicts: Counter[str] = Counter()
    kept: dict[str, np.ndarray] = {}
    for number, path in enumerate(files):
        engines = options.engines.split(",")
        if options.every and number % options.every == 0:
            engines += options.slow_engines.split(",")
        verdicts[check(path, engines, kept if options.keep else {})] += 1
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    if options.keep:
        names = "".join(f"{name}\n" for name in kept if " " not in name).encode()
        write_safetensors(options.keep, {"names": np.frombuffer(names, np.uint8), **kept})
    return 1 if verdicts["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
