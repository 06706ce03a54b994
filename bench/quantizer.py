"""What trained models lose to graphcc quantize, and to ONNX Runtime's on the same samples.

Losses are taken on other samples than those that calibrate. ONNX Runtime's figure is the best of
its calibration methods, with a scale for each channel. It fails if graphcc loses more.
"""

import argparse
import logging
import re
import runpy
import subprocess
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import figures
import numpy as np
import onnx
import onnxruntime
import timm
import torch
from harness import GRAPHCC, ROOT, WORK
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from onnxruntime.quantization import CalibrationMethod
from PIL import Image
from safetensors.torch import load_file
from tokenizers import Tokenizer
from trained_inputs import package_file, photographs

FOLDER = WORK / "quantizer"
METHODS = [CalibrationMethod.MinMax, CalibrationMethod.Percentile, CalibrationMethod.Entropy]
Feeds = dict[str, Any]


@dataclass
class Case:
    model: Path  # as ONNX, with a batch of any size
    calibration: Feeds
    test: Feeds
    operators: list[str] | None = None  # ONNX Runtime is also tried with just these


def export(net: torch.nn.Module, name: str, example: Any, path: Path) -> Path:
    axes = {name: {0: "batch"}}
    torch.onnx.export(
        net.eval(),
        (torch.tensor(example),),
        path,
        dynamo=False,
        input_names=[name],
        dynamic_axes=axes,
    )
    return path


def digits() -> list[Case]:
    """A few doubtful images decide the error, so it is taken over eight calibrations."""
    folder = ROOT / "samples" / "digits"
    training = runpy.run_path(str(folder / "train.py"))
    net, weights = training["make_network"](), load_file(folder / "digits.safetensors")
    weights["dense.weight"], weights["conv1.weight"] = (
        weights["dense.weight"].T,
        weights["conv1.weight"] / 16,
    )
    net.load_state_dict(weights, strict=False)
    lines = (folder / "images.txt").read_text().splitlines()
    x = np.array([[int(c, 17) for c in line[2:]] for line in lines], np.float32).reshape(
        -1, 1, 8, 8
    )
    path = export(net.append(torch.nn.Softmax(1)), "image", x[:1], FOLDER / "digits.onnx")
    parts = [np.s_[first : first + 200] for first in range(0, 1600, 200)]
    return [Case(path, {"image": x[part]}, {"image": np.delete(x, part, 0)}) for part in parts]


def resnet18() -> list[Case]:
    random, crops = np.random.default_rng(0), []
    for photograph in photographs() * 48:
        image = Image.open(photograph)
        side = random.integers(120, image.height)
        left, top = random.integers(0, [image.width - side, image.height - side])
        crops.append(
            np.asarray(image.crop((left, top, left + side, top + side)).resize((224, 224)))
        )
    x = (np.stack(crops) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    x = np.ascontiguousarray(x.transpose(0, 3, 1, 2), np.float32)
    net = timm.create_model("resnet18.a1_in1k", pretrained=True)
    path = export(net, "x", x[:1], FOLDER / "resnet18.onnx")
    return [Case(path, {"x": x[:32]}, {"x": x[32:]})]


def minilm() -> list[Case]:
    repository, length = "Xenova/all-MiniLM-L6-v2", 32
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_padding(length=length)
    tokenizer.enable_truncation(length)
    pages = sorted(package_file("scikit-learn", "sklearn/datasets/descr").glob("*.rst"))
    text = " ".join(" ".join(page.read_text().split()) for page in pages)
    sentences = np.random.default_rng(0).permutation(re.findall(r"[A-Z][A-Za-z ,'-]{40,}\.", text))
    encodings = tokenizer.encode_batch(list(map(str, sentences[:96])))
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    x = {name: np.array([getattr(e, field) for e in encodings]) for name, field in fields.items()}
    path = FOLDER / "minilm.onnx"
    source = Path(hf_hub_download(repository, "onnx/model.onnx"))
    onnx.save(onnx.version_converter.convert_version(onnx.load(source), 13), path)  # for channels
    calibration, test = ({name: x[name][part] for name in x} for part in np.s_[:32, 32:])
    return [Case(path, calibration, test, operators=["MatMul"])]


CASES = {"digits": digits, "resnet18": resnet18, "minilm": minilm}


def one_by_one(feeds: Feeds) -> Iterator[Feeds]:
    for values in zip(*feeds.values(), strict=True):
        yield {name: x[None] for name, x in zip(feeds, values, strict=True)}


class Reader:
    def __init__(self, feeds: Feeds) -> None:
        self.feeds = one_by_one(feeds)

    def get_next(self) -> Feeds | None:
        return next(self.feeds, None)


def run_peer(model: Path, feeds: Feeds) -> Any:
    """By the operators' definitions, so that no kernel saturates."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options).run(None, feeds)[0]


def peer_results(case: Case, number: int) -> Iterator[Any]:
    """They take minutes, and so are kept."""
    for operators in [None, case.operators][: 1 + bool(case.operators)]:
        # Its histograms fail on an attention mask.
        for method in METHODS[: 1 if operators != case.operators else None]:
            kept = case.model.with_suffix(f".{number}.{method.name}.{bool(operators)}.npy")
            if not kept.exists():
                quantization.quantize_static(
                    case.model, FOLDER / "peer.onnx", Reader(case.calibration), per_channel=True,
                    op_types_to_quantize=operators, calibrate_method=method,
                    extra_options={"MatMulConstBOnly": bool(operators)},
                )  # fmt: skip
                np.save(kept, run_peer(FOLDER / "peer.onnx", case.test))
            yield np.load(kept)


def operands(feeds: Feeds) -> list[str]:
    for name, x in feeds.items():
        np.save(FOLDER / f"{name}.npy", x)
    return [f"{name}={FOLDER / name}.npy" for name in feeds]


def our_result(case: Case) -> Any:
    model, result = case.model.with_suffix(".json"), FOLDER / "result.npy"
    samples = operands(case.calibration)
    subprocess.run([GRAPHCC, "quantize", case.model, *samples, "-o", model], check=True)
    subprocess.run([GRAPHCC, "run", model, *operands(case.test), "-o", result], check=True)
    return np.load(result)


def losses(case: Case, actual: Any, expected: Any) -> tuple[float, float]:
    """The relative error, and the share of answers that change: a classifier's class, or the
    sentence that is nearest to each."""
    if mask := [x[..., None] for name, x in case.test.items() if "mask" in name]:
        actual, expected = ((y * mask[0]).sum(1) for y in (actual, expected))
        actual, expected = (
            y / np.linalg.norm(y, axis=1, keepdims=True) for y in (actual, expected)
        )
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    if mask:
        actual, expected = (y @ y.T - 2 * np.eye(len(y)) for y in (actual, expected))
    return float(error), float(np.mean(actual.argmax(1) != expected.argmax(1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(CASES))
    names = parser.parse_args().models
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    FOLDER.mkdir(parents=True, exist_ok=True)
    rows, worse = [], []
    for name in names:
        trials = []
        for number, case in enumerate(CASES[name]()):
            expected = run_peer(case.model, case.test)
            results = [our_result(case), *peer_results(case, number)]
            trials.append([losses(case, y, expected) for y in results])
        means = np.mean(trials, 0)
        ours, theirs = means[0], means[1:].min(0)
        counts = " and ".join(
            str(len(next(iter(x.values())))) for x in (case.calibration, case.test)
        )
        rows.append(
            [
                name,
                counts,
                *(f"{figures.number(100 * x[k])}%" for k in range(2) for x in (ours, theirs)),
            ]
        )
        worse += [name] * bool(ours[0] > theirs[0])
    titles = ["Model", "Samples", "Error", "ONNX Runtime's", "Answers changed", "ONNX Runtime's"]
    print(text := figures.table(titles, rows, 2))
    if names == list(CASES):
        figures.publish("bench/quantizer.py", text, ["ONNX Runtime"])
    if worse:
        sys.exit(f"graphcc loses more on {', '.join(worse)}")


if __name__ == "__main__":
    main()
