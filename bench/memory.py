"""Measures what --max-workspace costs, and the stack frames of generated code.

limits: for each model, its latency within a limit beside that without one, and the least limit.
frames: the largest stack frame of each model, by -fstack-usage.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import harness
from harness import GRAPHCC, ZOO

WORK = harness.WORK / "memory"
MAX_FRAME_BYTES = 8192
LIMITS = {
    "ds_cnn": 40_000,
    "mobilenet_v2": 1_500_000,
    "squeezenet": 1_000_000,
    "resnet18": 1_500_000,
    "minilm": 1_000_000,
}


def least_workspace(name: str) -> int:
    command = [str(GRAPHCC), "inspect", str(ZOO / name / "model.onnx"), "--max-workspace", "0"]
    refusal = subprocess.run(command, capture_output=True, text=True).stderr
    found = re.search(r"the least that works is (\d+)", refusal)
    assert found, refusal
    return int(found[1])


def build_within(name: str, limit: int | None) -> Path:
    options = ["--weights", "include"] + (["--max-workspace", str(limit)] if limit else [])
    return harness.build_library(ZOO / name / "model.onnx", WORK / f"{name}.{limit}", options)


def time_libraries(name: str, libraries: list[Path]) -> None:
    inputs = harness.load_tensors(ZOO / name, "input")
    expected = harness.load_tensors(ZOO / name, "output")
    runners = {str(path): harness.graphcc_runner(path, inputs, expected) for path in libraries}
    for path, run in runners.items():
        if harness.relative_error(run(), expected) > harness.TOLERANCE:
            sys.exit(f"{path} is wrong")
    seconds = [min(times) for times in harness.time_rounds(runners, 7).values()]
    cells = [
        f"{harness.header_constant(path.parent, 'WORKSPACE_BYTES'):,} | {time / seconds[0]:.2f}×"
        for path, time in zip(libraries, seconds, strict=True)
    ]
    print(f"| {name} | {seconds[0] * 1e3:.3g} ms | {' | '.join(cells)} |")


def measure_limits(name: str) -> None:
    least = least_workspace(name)
    limits = [None, LIMITS.get(name, 2 * least), least]
    time_libraries(name, [build_within(name, limit) for limit in limits])


def largest_frame(folder: Path, compiler: str) -> int:
    command = [*compiler.split(), "-fstack-usage", "-c", "model.c"]
    subprocess.run(command, cwd=folder, check=True)
    lines = (folder / "model.su").read_text().splitlines()
    return max(int(line.split("\t")[1]) for line in lines)


def measure_frames(name: str, compilers: list[str]) -> None:
    folder = WORK / f"{name}.frames"
    folder.mkdir(parents=True, exist_ok=True)
    options = ["--weights", "extern", "-o", str(folder / "model.c")]
    subprocess.run([GRAPHCC, ZOO / name / "model.onnx", *options], check=True)
    (folder / "model.c.weights").unlink()
    frames = [largest_frame(folder, compiler) for compiler in compilers]
    print(f"| {name} | {' | '.join(f'{frame:,}' for frame in frames)} |", flush=True)
    if max(frames) > MAX_FRAME_BYTES:
        sys.exit(f"{name} has a frame of more than {MAX_FRAME_BYTES} bytes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["limits", "frames"])
    parser.add_argument("models", nargs="*")
    parser.add_argument("--cc", action="append", help="a compiler and its flags, for frames")
    arguments = parser.parse_args()
    if arguments.what == "limits":
        for name in arguments.models or LIMITS:
            measure_limits(name)
        return
    compilers = arguments.cc or ["gcc -O2 -march=native", "clang -O2 -march=native"]
    for name in arguments.models or harness.ALL:
        measure_frames(name, compilers)


if __name__ == "__main__":
    main()
