"""Scores a folder of Parquet files on a Dask cluster, and writes each again with its scores.

The model's one input is [rows, features]. Each worker gets the model once, and compiles it once.
All workers must see both folders.
"""

import argparse
from pathlib import Path

import distributed
import graphcc
import numpy as np
import pyarrow
from pyarrow import parquet

ROWS_AT_ONCE = 4096


def score(model: graphcc.Model, source: Path, target: Path, columns: list[str] | None) -> int:
    """Takes the rows in batches, so a file may be larger than memory. Returns how many it has."""
    file, names = parquet.ParquetFile(source), [y.name for y in model.outputs]

    def scored(table: pyarrow.Table) -> pyarrow.Table:
        features = np.column_stack(
            [x.to_numpy() for x in table.select(columns or table.column_names)]
        )
        for name, y in zip(names, model.run([features]), strict=True):
            values = pyarrow.array(y.reshape(-1))
            width = int(np.prod(y.shape[1:]))
            lists = pyarrow.FixedSizeListArray.from_arrays(values, width)
            table = table.append_column(name, values if width == 1 else lists)
        return table

    partial = target.with_suffix(".partial")
    target.parent.mkdir(parents=True, exist_ok=True)
    with parquet.ParquetWriter(partial, scored(file.schema_arrow.empty_table()).schema) as writer:
        for batch in file.iter_batches(ROWS_AT_ONCE):
            writer.write_table(scored(pyarrow.Table.from_batches([batch])))
    partial.replace(target)
    return int(file.metadata.num_rows)


def compilations(model: graphcc.Model) -> int:
    return model.compilations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--columns", nargs="+", help="the features, in order (default: all)")
    parser.add_argument("--scheduler", help="its address (default: a cluster on this machine)")
    parser.add_argument("--workers", type=int, default=2, help="of that local cluster")
    options = parser.parse_args()
    source, target = options.source.resolve(), options.target.resolve()
    files = sorted(source.rglob("*.parquet"))
    if not files or target.is_relative_to(source):
        parser.error(f"{source} must have .parquet files, and must not hold {target}")
    rows = next(graphcc.load(options.model).inputs[0].open_sizes(), None)
    if not rows:
        parser.error("the model's first axis must be open")
    model = graphcc.load(options.model, dim={rows[1]: (0, ROWS_AT_ONCE)})

    cluster = options.scheduler or distributed.LocalCluster(
        n_workers=options.workers, dashboard_address=None
    )
    with distributed.Client(cluster) as client:
        shared = client.scatter(model, broadcast=True, hash=False)
        jobs = [
            client.submit(score, shared, path, target / path.relative_to(source), options.columns)
            for path in files
        ]
        print(f"{sum(client.gather(jobs))} rows in {len(files)} files")
        for worker in client.nthreads():
            count = client.submit(compilations, shared, workers=[worker], pure=False).result()
            print(f"{worker}: {count} compilation(s)")
    if not options.scheduler:
        cluster.close()


if __name__ == "__main__":
    main()
