"""Chooses what to compile, so that sizes follow the inputs."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from . import _sizes
from ._library import Error, Handle, InputError, UsageError, type_name
from ._program import Program, option_values
from ._sizes import Declared, Ranges

FIRST_MAX_SIZE, LAST_MAX_SIZE, MOST_GUESSED_BYTES = 2**10, 2**22, 2**32
MOST_KEPT, MOST_ASSUMED_ELEMENTS, USUAL_BLOCK = 16, 64, 4096


class Compiler:
    """Its caller holds a lock."""

    def __init__(self, model: Handle, inputs: list[Declared], options: Mapping[str, Any]) -> None:
        self.model, self.inputs, self.options = model, inputs, options
        self.bounded = {str(item).rpartition("=")[0] for item in option_values(options.get("dim"))}
        self.max_size: int | None = None  # our own guess, for sizes that come from data
        self.ranges: Ranges = {}
        self.kept: list[tuple[Any, Ranges, Program]] = []  # with what each takes for granted
        self.assumes_values = False
        self.compiles_once = bool(options.get("state") or options.get("stream"))
        self.count = 0

    def is_settled(self) -> bool:
        return all(
            x.dtype and x.shape is not None and {n for _, n in x.open_sizes()} <= self.bounded
            for x in self.inputs
        )

    def compile(self, ranges: Ranges, feed: Mapping[str, Any]) -> Program:
        options = dict(self.options)
        options["dim"] = option_values(options.get("dim")) + option_values(ranges)
        if self.max_size:
            options["max_size"] = self.max_size
        if not options.get("input"):
            options["input"] = {
                x.name: f"{type_name(feed[x.name].dtype)}{list(feed[x.name].shape)}"
                for x in self.inputs
                if x.name in feed and (x.shape is None or not x.dtype)
            }
        program = Program(self.model, options, self.assumed(feed))
        self.count += 1
        return program

    def assumed(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        small = {name: x for name, x in feed.items() if x.size <= MOST_ASSUMED_ELEMENTS}
        return small if self.assumes_values else {}

    def key(self, feed: Mapping[str, Any]) -> Any:
        unknown = [
            x.name for x in self.inputs if x.name in feed and (x.shape is None or not x.dtype)
        ]
        return (
            [(feed[name].dtype, feed[name].shape) for name in unknown],
            [(x.shape, x.tobytes()) for x in self.assumed(feed).values()],
        )

    def compile_somehow(self, ranges: Ranges, feed: Mapping[str, Any]) -> Program:
        """Sizes from data get a bound. Failing that, small inputs are taken as constants."""
        if not self.max_size:
            try:
                return self.compile(ranges, feed)
            except (InputError, UsageError) as error:
                needs_bound = "--max-size" in str(error) and "max_size" not in self.options
                needs_value = "--const" in str(error) or "only the run knows" in str(error)
                if self.assumes_values or not (needs_bound or needs_value):
                    raise
                self.max_size = FIRST_MAX_SIZE if needs_bound else None
        if self.max_size and self.max_size <= LAST_MAX_SIZE:
            with contextlib.suppress(InputError):
                program = self.compile(ranges, feed)
                outputs = sum(y.largest.bytes for y in program.outputs)
                if outputs + program.summary.workspace_bytes <= MOST_GUESSED_BYTES:
                    return program
        self.max_size, self.assumes_values = None, True
        return self.compile(ranges, feed)

    def program_for(self, feed: Mapping[str, Any]) -> Program:
        sizes = _sizes.sizes_of([x for x in self.inputs if x.name in feed], feed)
        sizes = {name: size for name, size in sizes.items() if name not in self.bounded}
        for key, ranges, program in self.kept:
            if self.compiles_once or (key == self.key(feed) and _sizes.covers(ranges, sizes)):
                return program
        exact = _sizes.widened({}, sizes)
        ranges = exact if self.assumes_values else _sizes.widened(self.ranges, sizes)
        if (time := self.options.get("stream")) in sizes:
            ranges = ranges | {time: (1, max(sizes[time], USUAL_BLOCK))}
        try:
            program = self.compile_somehow(ranges, feed)
            self.ranges = ranges
        except Error:
            if ranges == exact or time:
                raise
            ranges, program = exact, self.compile_somehow(exact, feed)
        if program.has_state:  # the file's own, which moves on to this one
            self.kept = []
        elif ranges != exact:  # it supersedes those of narrower ranges
            self.kept = [x for x in self.kept if all(low == high for low, high in x[1].values())]
        self.kept = [*self.kept[1 - MOST_KEPT :], (self.key(feed), ranges, program)]
        return program

    def makes_room_after(self, error: Exception, program: Program) -> bool:
        """Whether a run may have failed on our own bound, which is then raised."""
        if not self.max_size or self.compiles_once or "out of bounds" not in str(error):
            return False
        if any(program is x[2] for x in self.kept):  # or another thread has seen to it
            self.max_size, self.kept = 8 * self.max_size, []
        return True
