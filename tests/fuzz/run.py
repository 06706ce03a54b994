"""Seeds each fuzzer from the project's own files and from Debian's ONNX cases, and runs it.

The corpus stays in build/fuzz/NAME.corpus for the next run, and a finding goes beside it.
"""

import argparse
import hashlib
import json
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

BUILD = Path("build/fuzz")
DEBIAN_CASES = Path("/usr/share/libonnx-testdata/data/node")
MOST_BYTES = 8192


def cases(name: str) -> list[dict]:
    return json.loads(Path("tests/cases", name).read_text())


def onnx_files() -> list[Path]:
    return [*Path("tests/cases/onnx").glob("*/model.onnx"), *DEBIAN_CASES.glob("*/model.onnx")]


def json_seeds() -> Iterator[bytes]:
    for case in cases("op_cases.json"):
        yield json.dumps(case["graph"]).encode()
    for path in [*Path("samples").rglob("*.json"), *Path("tests/targets").glob("*.json")]:
        yield path.read_bytes()
    converted = BUILD / "converted.json"
    for number, model in enumerate(tflite_seeds()):
        (BUILD / f"seed_{number}.tflite").write_bytes(model)
    for path in [*onnx_files(), *BUILD.glob("*.tflite")]:  # as text, they are easier to change
        command = ["build/graphcc", "convert", path, "-o", converted]
        if subprocess.run(command, capture_output=True).returncode == 0:
            yield converted.read_bytes()


def onnx_seeds() -> Iterator[bytes]:
    return (path.read_bytes() for path in onnx_files())


def tflite_seeds() -> Iterator[bytes]:
    data = Path("tests/cases/tflite.safetensors").read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    for tensor in json.loads(data[8:start]).values():
        begin, end = (start + offset for offset in tensor["data_offsets"])
        if data[begin + 4 : begin + 8] == b"TFL3":
            yield data[begin:end]


def tile_seeds() -> Iterator[bytes]:
    yield from (case["tile"].encode() for case in cases("tile_cases.json"))
    yield from (path.read_bytes() for path in Path("samples").rglob("*.tile"))


def npy_seeds() -> Iterator[bytes]:
    for number, kind in enumerate(["<f4", ">f8", "<i8", "|u1", "|b1", "|V2", ">i2", "<f2"]):
        version, is_fortran = number % 3 + 1, number % 2 == 1
        header = f"{{'descr': '{kind}', 'fortran_order': {is_fortran}, 'shape': (2, 3), }}\n"
        length = struct.pack("<H" if version == 1 else "<I", len(header))
        data = bytes(6 * int(kind[2]))
        yield b"\x93NUMPY" + bytes([version, 0]) + length + header.encode() + data


def safetensors_seeds() -> Iterator[bytes]:
    for kind, size in [("F32", 4), ("BF16", 2), ("I64", 8), ("BOOL", 1)]:
        tensors = {
            "__metadata__": {"format": "pt"},
            "w": {"dtype": kind, "shape": [2, 3], "data_offsets": [0, 6 * size]},
            "b": {"dtype": "U8", "shape": [], "data_offsets": [6 * size, 6 * size + 1]},
        }
        header = json.dumps(tensors).ljust(256).encode()  # so that a number may grow
        yield struct.pack("<Q", len(header) - 32) + header + bytes(6 * size + 1)


SEEDS = {
    "json": json_seeds,
    "onnx": onnx_seeds,
    "tflite": tflite_seeds,
    "tile": tile_seeds,
    "npy": npy_seeds,
    "safetensors": safetensors_seeds,
}


def fuzz(name: str, seconds: int) -> bool:
    corpus = BUILD / f"{name}.corpus"
    if not corpus.exists():
        corpus.mkdir()
        for seed in SEEDS[name]():
            if len(seed) <= MOST_BYTES:
                (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    limits = {"max_total_time": seconds, "max_len": MOST_BYTES, "timeout": 60, "rss_limit_mb": 2048}
    command = [BUILD / name, corpus, f"-artifact_prefix={BUILD / name}.", "-len_control=0"]
    command += ["-entropic=0"]  # its bookkeeping would take a third of the time
    command += [f"-{key}={value}" for key, value in limits.items()]
    log = BUILD / f"{name}.log"
    with log.open("w") as stream:
        is_clean = subprocess.run(command, stderr=stream).returncode == 0
    print(f"{name}: {log.read_text(errors='replace').splitlines()[-1]}", flush=True)
    if not is_clean:
        print(f"{name}: found a fault; see {log}", flush=True)
    return is_clean


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SEEDS), help="of the fuzzers to run")
    parser.add_argument("--seconds", type=int, default=900, help="for each")
    options = parser.parse_args()
    results = [fuzz(name, options.seconds) for name in options.names]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
