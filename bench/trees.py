"""Times boosted trees beside the predictors of the libraries that trained them."""

import sys
from collections.abc import Callable
from typing import Any

import figures
import harness
import lightgbm
import numpy as np
import onnx
import onnxmltools
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.datasets import make_friedman1

TREES, FEATURES, BATCHES = 500, 40, [1, 1024]
INPUTS = [("x", FloatTensorType(["rows", FEATURES]))]
Predictor = Callable[[Any], Any]


def train_xgboost(x: Any, y: Any) -> tuple[onnx.ModelProto, Predictor]:
    model = xgboost.XGBRegressor(n_estimators=TREES, n_jobs=1).fit(x, y)
    booster = model.get_booster()
    return onnxmltools.convert_xgboost(model, initial_types=INPUTS), booster.inplace_predict


def train_lightgbm(x: Any, y: Any) -> tuple[onnx.ModelProto, Predictor]:
    booster = lightgbm.train({"num_threads": 1, "verbose": -1}, lightgbm.Dataset(x, y), TREES)
    model = onnxmltools.convert_lightgbm(booster, initial_types=INPUTS)
    return model, lambda rows: booster.predict(rows, num_threads=1)


def measure(name: str, model: onnx.ModelProto, predict: Predictor, x: Any) -> list[figures.Row]:
    folder = harness.WORK / f"trees-{name}"
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    options = ["--dim", f"rows=1..{max(BATCHES)}"]
    library = harness.build_library(folder / "model.onnx", folder, options)

    def measure_batch(rows: Any) -> figures.Row:
        expected = [predict(rows).astype(np.float32).reshape(-1, 1)]
        run = harness.graphcc_runner(library, [rows], expected, {"rows": len(rows)})
        if harness.relative_error(run(), expected) > harness.ZOO_TOLERANCE:
            sys.exit(f"{name}: the predictions differ")
        runners = {"graphcc": run, "peer": lambda: [predict(rows)]}
        ours, theirs = harness.time_interleaved(runners, 9).values()
        times = map(figures.milliseconds, [ours, theirs])
        return [name, str(len(rows)), *times, f"{figures.number(theirs / ours)}×"]

    return [measure_batch(x[:count]) for count in BATCHES]


def main() -> None:
    x, y = make_friedman1(20000, FEATURES, noise=1, random_state=0)
    x = x.astype(np.float32)
    trainers = {"XGBoost": train_xgboost, "LightGBM": train_lightgbm}
    rows = [row for name, train in trainers.items() for row in measure(name, *train(x, y), x)]
    text = figures.table(["Trained by", "Rows", "graphcc, ms", "Its own, ms", "Speed-up"], rows)
    print(text)
    figures.publish("bench/trees.py", text, [figures.CC, *trainers])


if __name__ == "__main__":
    main()
