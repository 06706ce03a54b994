"""Checks the trained models against ONNX Runtime, and times them beside it on one thread."""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import figures
import harness
import onnx
import pieces

MODELS = harness.ROOT / "build" / "trained"
NAMES = [
    "minilm", "resnet18", "whisper_encoder", "distilgpt2", "silero_vad",
    "magika", "random_forest", "pipeline", "keras_cnn", "keras_lstm",
]  # fmt: skip
UNTIMED = [
    "piper_ljspeech", "piper_john", "piper_cori", "kokoro", "kokoro_quantized",
    "faster_rcnn", "mask_rcnn", "minilm_saved", "minilm_fused", "minilm_fused_quantized", "smollm2",
]  # fmt: skip
FIXED_LENGTHS = {128: 0, 16: 1}  # MiniLM's, and the data set that has each
# The manual's rows, by model and data set.
PUBLISHED = {
    ("minilm", 1): ["all-MiniLM-L6-v2", "16 tokens"],
    ("minilm", 0): ["", "128 tokens"],
    ("minilm", 2): ["", "512 tokens"],
    ("resnet18", 0): ["resnet18.a1_in1k", ""],
    ("whisper_encoder", 0): ["whisper-tiny encoder", ""],
    ("distilgpt2", 1): ["distilgpt2 with a cache", "1 token after 64"],
    ("distilgpt2", 2): ["", "1 token after 512"],
    ("distilgpt2", 0): ["", "a prompt of 64"],
    ("distilgpt2", 3): ["", "63 tokens after 65"],
    ("silero_vad", 0): ["silero-vad", ""],
    ("magika", 0): ["magika", "1 file"],
    ("random_forest", 1): ["Random forest", "128 rows"],
    ("pipeline", 1): ["scikit-learn pipeline", "128 rows"],
    ("keras_cnn", 0): ["Keras CNN", "1 image"],
    ("keras_lstm", 1): ["Keras LSTM", "32 sequences"],
}


def options_for(name: str) -> list[str]:
    return (MODELS / name / "options").read_text().split()


def split_options(name: str) -> tuple[list[str], float]:
    """The options that compile it, and the absolute tolerance that ends them, or 0."""
    options, _, tolerance = " ".join(options_for(name)).partition("--atol")
    return options.split(), float(tolerance or 0)


def build(name: str, variant: str, options: Sequence[str]) -> Path:
    model, folder = MODELS / name / "model.onnx", harness.WORK / f"trained-{name}-{variant}"
    library = folder / "model.so"
    newest = max(harness.GRAPHCC.stat().st_mtime, model.stat().st_mtime)
    if not library.exists() or library.stat().st_mtime < newest:
        harness.build_library(model, folder, options)
    return library


def named_sizes(name: str, inputs: harness.Arrays) -> dict[str, int]:
    """The value of each size in this data, under the name that --dim knows it by."""
    graph = onnx.load(MODELS / name / "model.onnx", load_external_data=False).graph
    return {
        dimension.dim_param or f"{info.name}_{axis}": value.shape[axis]
        for info, value in zip(graph.input, inputs, strict=True)
        for axis, dimension in enumerate(info.type.tensor_type.shape.dim)
        if not dimension.dim_value
    }


def checked_runner(name: str, library: Path, data_set: int) -> tuple[harness.Runner, float]:
    inputs = harness.load_tensors(MODELS / name, "input", data_set)
    expected = harness.load_tensors(MODELS / name, "output", data_set)
    run = harness.graphcc_runner(library, inputs, expected, named_sizes(name, inputs))
    error, absolute = harness.relative_error(run(), expected), split_options(name)[1]
    if error > (absolute / max(abs(y).max() for y in expected) or harness.TOLERANCE):
        sys.exit(f"{name}: data set {data_set} is off by {error:.2g} of the largest output")
    return run, error


def count_data_sets(name: str) -> int:
    return len(list((MODELS / name).glob("test_data_set_*")))


def check(name: str, library: Path) -> None:
    """Checks the emitted C, and then the engine that runs in process."""
    error = max(checked_runner(name, library, k)[1] for k in range(count_data_sets(name)))
    print(f"PASS {name} as C (error {error:.1e})", flush=True)
    subprocess.run([harness.GRAPHCC, "verify", name, *options_for(name)], cwd=MODELS, check=True)
    if (MODELS / name / "cuts").exists() and not pieces.check_pieces(MODELS / name, "cc"):
        sys.exit(1)


def measure(name: str, library: Path, rounds: int) -> dict[int, figures.Row]:
    """The figures of the first data set of each shape."""
    timed_shapes = []
    results: dict[int, figures.Row] = {}
    for data_set in range(count_data_sets(name)):
        inputs = harness.load_tensors(MODELS / name, "input", data_set)
        shapes = [x.shape for x in inputs]
        if shapes in timed_shapes:
            continue
        timed_shapes.append(shapes)
        run, error = checked_runner(name, library, data_set)
        peer = harness.onnxruntime_runner(MODELS / name / "model.onnx", inputs, 1)
        ours, theirs = harness.time_interleaved({"graphcc": run, "peer": peer}, rounds).values()
        sizes = " ".join(f"{k}={size}" for k, size in named_sizes(name, inputs).items())
        cells = f"{ours * 1e3:12.4g}{theirs * 1e3:12.4g}{theirs / ours:11.2f}x{error:12.1e}"
        print(f"{name:18}{sizes:40}{cells}", flush=True)
        results[data_set] = [
            *map(figures.milliseconds, [ours, theirs]),
            f"{figures.number(theirs / ours)}×",
            f"{error:.1g}",
        ]
    return results


def measure_run_time_length(library: Path, fixed: dict[int, Path], rounds: int) -> dict[int, float]:
    """At each length, MiniLM's time as a multiple of that of a build for just that length."""
    ratios = {}
    for length, data_set in FIXED_LENGTHS.items():
        builds = {"open": library, "fixed": fixed[length]}
        runners = {k: checked_runner("minilm", path, data_set)[0] for k, path in builds.items()}
        times = harness.time_interleaved(runners, rounds)
        ratios[length] = times["open"] / times["fixed"]
        print(
            f"minilm at {length} tokens: {times['open'] * 1e3:.4g} ms with run-time sizes, "
            f"{times['fixed'] * 1e3:.4g} ms with fixed ones ({ratios[length]:.2f}x)"
        )
    return ratios


def publish(results: dict[str, dict[int, figures.Row]], ratios: dict[int, float]) -> None:
    titles = ["Model", "Sizes in the call", "graphcc, ms", "ONNX Runtime, ms", "Speed-up", "Error"]
    rows = [[*labels, *results[name][data_set]] for (name, data_set), labels in PUBLISHED.items()]
    costs = " and ".join(f"{ratios[length]:.2f}× at {length} tokens" for length in sorted(ratios))
    text = (
        f"{figures.table(titles, rows, 2)}\n\nMiniLM's time over a fixed-length build's is {costs}."
    )
    figures.publish("bench/trained.py", text, [figures.CC, "ONNX Runtime"])


def build_fixed_length(length: int) -> Path:
    options = ["--dim", "batch_size=1", "--dim", f"sequence_length={length}"]
    return build("minilm", str(length), options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--check", action="store_true", help="check all the data; time nothing")
    parser.add_argument("--build-only", action="store_true")
    arguments = parser.parse_args()
    names = arguments.models or NAMES + (UNTIMED if arguments.check else [])
    lengths = list(FIXED_LENGTHS) if "minilm" in names and not arguments.check else []
    with ThreadPoolExecutor(2) as pool:
        built = pool.map(lambda name: build(name, "open", split_options(name)[0]), names)
        libraries = dict(zip(names, built, strict=True))
        fixed = dict(zip(lengths, pool.map(build_fixed_length, lengths), strict=True))
    if arguments.check:
        for name, library in libraries.items():
            check(name, library)
    elif not arguments.build_only:
        titles = ["graphcc ms", "peer ms", "speed-up", "error"]
        print(f"{'model':18}{'sizes':40}" + "".join(f"{title:>12}" for title in titles))
        results = {name: measure(name, path, arguments.rounds) for name, path in libraries.items()}
        if fixed:
            ratios = measure_run_time_length(libraries["minilm"], fixed, arguments.rounds)
            if names == NAMES:
                publish(results, ratios)


if __name__ == "__main__":
    main()
