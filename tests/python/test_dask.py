import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("distributed")
pyarrow = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")
SAMPLE = Path(__file__).parents[2] / "samples/dask/score.py"


def test_workers_score_a_folder(dense, w, tmp_path):
    (tmp_path / "in").mkdir()
    parts = [np.random.default_rng(rows).standard_normal((rows, 48)) for rows in (5000, 0, 1, 77)]
    for k, x in enumerate(parts):
        table = pyarrow.table({f"f{n}": column for n, column in enumerate(x.T)})
        parquet.write_table(table, tmp_path / f"in/{k}.parquet")
    command = [sys.executable, SAMPLE, dense, tmp_path / "in", tmp_path / "out"]
    report = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert "5078 rows in 4 files" in report and report.count(": 1 compilation") == 2
    for k, x in enumerate(parts):
        y = np.reshape(parquet.read_table(tmp_path / f"out/{k}.parquet")["y"].to_pylist(), (-1, 64))
        np.testing.assert_allclose(y, np.maximum(x @ w, 0), atol=1e-4)
