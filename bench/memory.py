"""Measures what --max-workspace costs, and the stack frames of generated code.

limits: for each model, its latency within a limit beside that without one, and the least limit.
frames: the largest stack frame of each model, by -fstack-usage.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import figures
import harness
from harness import GRAPHCC, ZOO

WORK = harness.WORK / "memory"
MAX_FRAME_BYTES = 8192
NATIVE = ["gcc -O2 -march=native", "clang -O2 -march=native"]
PLAIN = "cc -O2"  # on x86-64 this holds an AVX-512 copy, whatever the processor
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


def time_libraries(name: str, libraries: list[Path]) -> list[float]:
    inputs = harness.load_tensors(ZOO / name, "input")
    expected = harness.load_tensors(ZOO / name, "output")
    runners = {str(path): harness.graphcc_runner(path, inputs, expected) for path in libraries}
    for path, run in runners.items():
        if harness.relative_error(run(), expected) > harness.TOLERANCE:
            sys.exit(f"{path} is wrong")
    return [min(times) for times in harness.time_rounds(runners, 7).values()]


def measure_limits(name: str) -> figures.Row:
    least = least_workspace(name)
    limit = LIMITS.get(name, 2 * least)
    libraries = [build_within(name, each) for each in [None, limit, least]]
    sizes = [harness.header_constant(path.parent, "WORKSPACE_BYTES") for path in libraries]
    seconds = time_libraries(name, libraries)
    row = [name, f"{sizes[0]:,}", f"{limit:,}"]
    for size, time in zip(sizes[1:], seconds[1:], strict=True):
        row += [f"{size:,}", f"{figures.number(time / seconds[0])}×"]
    print(*row, sep="  ", flush=True)
    return row


def largest_frame(folder: Path, compiler: str) -> int:
    command = [*compiler.split(), "-fstack-usage", "-c", "model.c"]
    subprocess.run(command, cwd=folder, check=True)
    lines = (folder / "model.su").read_text().splitlines()
    return max(int(line.split("\t")[1]) for line in lines)


def measure_frames(name: str, compilers: list[str]) -> list[int]:
    folder = WORK / f"{name}.frames"
    folder.mkdir(parents=True, exist_ok=True)
    options = ["--weights", "extern", "-o", str(folder / "model.c")]
    subprocess.run([GRAPHCC, ZOO / name / "model.onnx", *options], check=True)
    (folder / "model.c.weights").unlink()
    frames = [largest_frame(folder, compiler) for compiler in compilers]
    print(f"| {name} | {' | '.join(f'{frame:,}' for frame in frames)} |", flush=True)
    if max(frames) > MAX_FRAME_BYTES:
        sys.exit(f"{name} has a frame of more than {MAX_FRAME_BYTES} bytes")
    return frames


def report_limits(models: list[str]) -> None:
    titles = ["Model", "No limit, bytes", "Limit", "Workspace", "Time", "Least workspace", "Time"]
    print(*titles, sep="  ")
    rows = [measure_limits(name) for name in models or LIMITS]
    if not models:
        figures.publish("bench/memory.py limits", figures.table(titles, rows), [figures.CC])


def report_frames(models: list[str], compilers: list[str]) -> None:
    frames = [measure_frames(name, compilers or [*NATIVE, PLAIN]) for name in models or harness.ALL]
    if not models and not compilers:
        *native, plain = (max(column) / 1e3 for column in zip(*frames, strict=True))
        rows = [["gcc or clang, `-O2 -march=native`", f"{max(native):.1f}"]]
        rows += [[f"`{PLAIN}`, with its AVX-512 copy", f"{plain:.1f}"]]
        text = figures.table(["Built with", "Largest stack frame, KB"], rows)
        figures.publish("bench/memory.py frames", text, ["gcc", "clang"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["limits", "frames"])
    parser.add_argument("models", nargs="*")
    parser.add_argument("--cc", action="append", help="a compiler and its flags, for frames")
    arguments = parser.parse_args()
    if arguments.what == "limits":
        report_limits(arguments.models)
    else:
        report_frames(arguments.models, arguments.cc or [])


if __name__ == "__main__":
    main()
