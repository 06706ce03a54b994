"""What the benchmarks share: loading cases, building models, peers, and interleaved timing."""

import ctypes
import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import openvino

ROOT = Path(__file__).resolve().parent.parent
GRAPHCC = ROOT / "build" / "graphcc"
ZOO = ROOT / "build" / "zoo"
SMALL = ["mlp", "gru_step", "lenet", "ds_cnn"]
LARGE = [
    "squeezenet", "mobilenet_v2", "efficientnet_b0", "resnet18",
    "resnet50", "vit_tiny", "minilm", "distilgpt2",
]  # fmt: skip
MORE = ["shufflenet_v2", "regnet_y", "unet", "amplifier", "llama"]
FAMILIES = [
    "ssdlite", "deeplab", "segformer", "conformer", "r2plus1d",
    "crnn", "t5_encoder", "swin", "mobilevit", "densenet",
]  # fmt: skip
SETS = {"small": SMALL, "large": LARGE, "more": MORE, "families": FAMILIES}
ALL = SMALL + LARGE + MORE + FAMILIES
WORK = ROOT / "build" / "bench"
TOLERANCE = 1e-4
ZOO_TOLERANCE = 1e-5  # what docs/performance.md says of graphcc on these models

Arrays = list[Any]
Runner = Callable[[], Sequence[Any]]


def save_results(title: str, results: Any) -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    (WORK / f"{title}.json").write_text(json.dumps(results, indent=1))


def load_results(title: str) -> Any:
    return json.loads((WORK / f"{title}.json").read_text())


def load_tensors(folder: Path, prefix: str, data_set: int = 0) -> Arrays:
    found = (folder / f"test_data_set_{data_set}").glob(f"{prefix}_*.pb")
    files = sorted(found, key=lambda file: (len(file.name), file.name))  # 2 before 10
    return [onnx.numpy_helper.to_array(onnx.load_tensor(str(file))).copy() for file in files]


def model_and_inputs(folder: Path) -> list[Path]:
    return [folder / "model.onnx", *sorted((folder / "test_data_set_0").glob("input_*.pb"))]


def relative_error(actual: Sequence[Any], expected: Arrays) -> float:
    """The largest difference, as a fraction of the largest expected value; infinite for NaN."""
    errors = [abs(a - e).max() / (abs(e).max() or 1) for a, e in zip(actual, expected, strict=True)]
    return float(np.nan_to_num(np.max(errors), nan=np.inf))


def aligned_empty(shape: Sequence[int], dtype: Any) -> Any:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def build_library(model: Path, folder: Path, options: Sequence[str] = (), cc: str = "") -> Path:
    """Compiles a model ahead of time, as a user would, into a shared library."""
    folder.mkdir(parents=True, exist_ok=True)
    source, library = folder / "model.c", folder / "model.so"
    subprocess.run([GRAPHCC, model, "-o", source, *options], check=True)
    command = (cc or f"{os.environ.get('CC', 'cc')} -O2 -march=native").split()
    command += ["-fopenmp"] if "--threads" in options else []
    subprocess.run([*command, "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
    return library


def header_constant(folder: Path, name: str) -> int:
    found = re.search(rf"#define MODEL_{name} (\d+)", (folder / "model.h").read_text())
    assert found, name
    return int(found[1])


def output_rooms(folder: Path) -> list[int]:
    """The most elements that each output can have."""
    pattern = r"(?s)// Output .*?_COUNT(?:_MAX)? (\d+)"
    return [int(room) for room in re.findall(pattern, (folder / "model.h").read_text())]


def set_sizes(context: Any, folder: Path, sizes: dict[str, int]) -> None:
    """Fills in the context's run-time sizes, which follow its two pointers."""
    fields = re.findall(r"size_t dim_(\w+);.*set it before", (folder / "model.h").read_text())
    context.view(np.uintp)[2 : 2 + len(fields)] = [sizes[field] for field in fields]


def graphcc_runner(
    library: Path, inputs: Arrays, like_outputs: Arrays, sizes: dict[str, int] | None = None
) -> Runner:
    code = ctypes.CDLL(str(library))
    workspace = aligned_empty([header_constant(library.parent, "WORKSPACE_BYTES")], np.uint8)
    context = aligned_empty([4096], np.uint8)
    rooms = output_rooms(library.parent)
    outputs = [
        aligned_empty([room], x.dtype)[: x.size].reshape(x.shape)
        for room, x in zip(rooms, like_outputs, strict=True)
    ]
    buffers = [context, workspace, *inputs, *outputs]
    pointers = [ctypes.c_void_p(x.ctypes.data) for x in buffers]
    code.model_init(*pointers[:2])
    if sizes:
        set_sizes(context, library.parent, sizes)
    arguments, call = [pointers[0], *pointers[2:]], code.model_run

    def run() -> Sequence[Any]:
        if call(*arguments):
            raise RuntimeError(f"{library} failed on {len(buffers)} buffers")
        return outputs

    return run


def onnxruntime_runner(model: Path, inputs: Arrays, threads: int) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = {info.name: x for info, x in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)


def openvino_runner(model: Path, inputs: Arrays, threads: int) -> Runner:
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "NUM_STREAMS": 1,
        "ENABLE_CPU_PINNING": threads > 1,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
    }
    compiled = openvino.Core().compile_model(model, "CPU", settings)
    request = compiled.create_infer_request()
    request.infer(inputs)
    return lambda: request.infer(share_outputs=True).to_tuple()  # no copies in or out


def thread_ids() -> set[int]:
    return {int(name) for name in os.listdir("/proc/self/task")}


def with_pinned_workers(start: Callable[[], Runner]) -> Runner:
    """Gives each thread that a runner starts a CPU of its own, other than the first.

    OpenVINO does so by itself. Without it, some kernels leave both threads on one CPU for seconds.
    """
    before = thread_ids()
    run = start()
    run()
    cpus = sorted(os.sched_getaffinity(0))
    for number, thread in enumerate(sorted(thread_ids() - before)):
        os.sched_setaffinity(thread, {cpus[1 + number % (len(cpus) - 1)]})
    return run


@contextmanager
def on_first_cpu() -> Iterator[None]:
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cpus)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cpus)


def time_rounds(runners: dict[str, Runner], rounds: int, rest: float = 0) -> dict[str, list[float]]:
    """Seconds for one call of each runner: the median within each round.

    Each round gives every runner a turn, which starts with an untimed call that warms the caches.
    `rest` lets the last runner's threads stop spinning before the next turn.
    """
    turn_seconds, least_calls = 0.05, 3
    medians: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            time.sleep(rest)
            run()
            times: list[float] = []
            deadline = time.perf_counter() + turn_seconds
            while len(times) < least_calls or time.perf_counter() < deadline:
                start = time.perf_counter()
                run()
                times.append(time.perf_counter() - start)
            medians[name].append(statistics.median(times))
    return medians


def time_interleaved(runners: dict[str, Runner], rounds: int, rest: float = 0) -> dict[str, float]:
    """The median round of each runner."""
    return {k: statistics.median(times) for k, times in time_rounds(runners, rounds, rest).items()}
