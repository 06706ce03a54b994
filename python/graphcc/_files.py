"""A model's files, as they go into a pickle and come out of it."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator

from ._library import Handle, call, each, lib

Files = dict[str, bytes]  # by their paths from the folder of the first, which is the model


@contextlib.contextmanager
def temporary_folder() -> Iterator[str]:
    import tempfile  # which is slow to import

    with tempfile.TemporaryDirectory(prefix="graphcc") as folder:
        yield folder


def read(source: str | bytes | Files) -> Handle:
    if isinstance(source, str):
        return Handle("model", "model_load", os.fsencode(source))
    if isinstance(source, bytes):
        return Handle("model", "model_load_memory", source, ctypes.c_size_t(len(source)), None)
    with temporary_folder() as folder:  # the library maps the files, and so outlives their names
        paths = [os.path.join(folder, name) for name in source]
        for path, data in zip(paths, source.values()):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(data)
        return read(paths[0])


def files_of(model: Handle, path: str) -> Files:
    files = {}
    for name in [path, *map(os.fsdecode, each(lib.graphcc_model_file, model))]:
        with open(name, "rb") as file:
            files[os.path.relpath(name, os.path.dirname(path))] = file.read()
    return files


def saved(model: Handle) -> Files:
    with temporary_folder() as folder:
        path = os.path.join(folder, "model.json")
        call("model_save", model, os.fsencode(path))
        return files_of(read(path), path)
