"""Checks, profiles and times the CUDA target on a real GPU. Nothing is downloaded.

Each zoo model is exported on the spot, verified under compute-sanitizer, and timed at batch 1 in
float32 beside PyTorch under CUDA graphs, both eager and compiled. It needs nvcc and PyTorch.
"""

import argparse
import ctypes
import functools
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from export_zoo import MODELS, export, prepare
from torch import Tensor

SANITIZERS = ["memcheck", "racecheck", "synccheck"]
CONTEXT_BYTES, TOLERANCE = 4096, 1e-4
Runner = Callable[[], object]


def load(graphcc: str, folder: Path, tensors: list[Tensor]) -> Runner:
    """The model as a user builds it, on PyTorch's memory and current stream."""
    source, library = folder / "model.cu", folder / "model.so"
    subprocess.run([graphcc, folder / "model.onnx", "--target=cuda", "-o", source], check=True)
    flags = ["-O2", "-arch=native", "-shared", "-Xcompiler", "-fPIC"]
    subprocess.run(["nvcc", *flags, source, "-o", library], check=True)
    code, context = ctypes.CDLL(str(library.resolve())), ctypes.create_string_buffer(CONTEXT_BYTES)
    code.model_message.restype = ctypes.c_char_p
    pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors]

    def check(status: int) -> None:
        if status:
            sys.exit(f"{folder}: status {status}: {code.model_message(context).decode()}")

    check(code.model_init(context, None, ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)))
    return lambda: check(code.model_run(context, *pointers))


def as_graph(run: Runner) -> Runner:
    for _ in range(3):
        run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    return graph.replay


def microseconds(run: Runner, calls: int = 100) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(calls):
        run()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1000 / calls


@torch.no_grad()
def compare(graphcc: str, name: str, folder: Path, compiles: bool) -> None:
    net, inputs = prepare(MODELS[name])
    expected = net(*inputs)
    expected = expected if isinstance(expected, tuple) else (expected,)
    net, inputs = net.cuda(), tuple(x.cuda() for x in inputs)
    outputs = [torch.empty(y.shape, dtype=y.dtype, device="cuda") for y in expected]
    runners = {"graphcc": load(graphcc, folder, [*inputs, *outputs])}
    runners["eager"] = as_graph(functools.partial(net, *inputs))
    if compiles:  # under a graph of ours, which spares it the checks of each call
        runners["compiled"] = as_graph(functools.partial(torch.compile(net), *inputs))
    rounds = [{peer: microseconds(run) for peer, run in runners.items()} for _ in range(9)]
    times = {peer: statistics.median(each[peer] for each in rounds) for peer in runners}
    error = max(
        float((y.cpu() - e).abs().max() / e.abs().max())
        for y, e in zip(outputs, expected, strict=True)
    )
    ratio = min(time for peer, time in times.items() if peer != "graphcc") / times["graphcc"]
    listed = ", ".join(f"{peer} {time:.1f} us" for peer, time in times.items())
    print(f"{name}: {ratio:.2f}x; {listed}; error {error:.1e}", flush=True)
    if not error <= TOLERANCE:
        sys.exit(f"{name} is wrong")


def main() -> None:
    steps = ["check", "profile", "time"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--steps", nargs="+", choices=steps, default=steps)
    parser.add_argument("--eager-only", action="store_true", help="leave out torch.compile")
    parser.add_argument("--graphcc", default="build/graphcc")
    parser.add_argument("--folder", type=Path, default=Path("build/gpu"))
    options = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__, flush=True)
    for name in options.names:
        folder = options.folder / name
        if not (folder / "model.onnx").exists():
            export(MODELS[name], folder)
        for tool in SANITIZERS if "check" in options.steps else []:
            sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
            verify = [options.graphcc, "verify", "--engine=cuda", folder]
            subprocess.run(sanitizer + verify, check=True)
        if "profile" in options.steps:
            profile = [options.graphcc, "bench", "--profile", "--engine=cuda"]
            subprocess.run([*profile, folder / "model.onnx"], check=True)
        if "time" in options.steps:
            with torch.cuda.stream(torch.cuda.Stream()):
                compare(options.graphcc, name, folder, not options.eager_only)


if __name__ == "__main__":
    main()
