"""The sizes that a model leaves open, and the ranges to compile for as inputs come."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ._library import Declaration, Handle, text

Ranges = dict[str, tuple[int, int]]


class Declared(NamedTuple):
    """An input or an output, as the file has it. None stands for what it leaves open."""

    name: str
    dtype: str | None
    shape: list[int | str | None] | None

    def open_sizes(self) -> Iterator[tuple[int, str]]:
        """The axes, each with the name that --dim knows it by."""
        for axis, size in enumerate(self.shape or []):
            if not isinstance(size, int):
                is_named = size and size.strip("?*") and size not in ("-1", "None")
                yield axis, str(size) if is_named else f"{self.name}_{axis}"

    def __str__(self) -> str:
        sizes = "..." if self.shape is None else ", ".join(str(x or "?") for x in self.shape)
        return f"{self.name}: {self.dtype or ''}[{sizes}]"


def declarations(query: Callable[[Handle, int], Declaration], model: Handle) -> list[Declared]:
    found = []
    for value in itertools.takewhile(
        lambda x: x.name, (query(model, k) for k in itertools.count())
    ):
        pairs = list(zip(value.shape, value.size_names))[: value.rank]
        shape = [size if size >= 0 else name and text(name) for size, name in pairs]
        if not value.is_state:
            dtype = value.dtype and text(value.dtype)
            found.append(Declared(text(value.name), dtype, shape if value.rank >= 0 else None))
    return found


def sizes_of(inputs: list[Declared], feed: Mapping[str, Any]) -> dict[str, int]:
    return {
        name: feed[x.name].shape[axis]
        for x in inputs
        if x.shape and feed[x.name].ndim == len(x.shape)
        for axis, name in x.open_sizes()
    }


def covers(ranges: Ranges, sizes: Mapping[str, int]) -> bool:
    return all(low <= sizes.get(name, low) <= high for name, (low, high) in ranges.items())


def bound_above(size: int) -> int:
    bound = 16
    while bound < size:
        bound *= 4 if bound < 1024 else 2
    return bound


def widened(ranges: Ranges, sizes: Mapping[str, int]) -> Ranges:
    """A size is fixed until it changes. Then its bound grows in steps, so that those are few."""
    wider = {name: (size, size) for name, size in sizes.items()} | ranges
    for name, size in sizes.items():
        low, high = wider[name]
        if not low <= size <= high:
            wider[name] = (min(low, size, 1), bound_above(max(high, size)))
    return wider
