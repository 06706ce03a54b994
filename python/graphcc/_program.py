"""One compilation of a model, and the contexts that run it."""

from __future__ import annotations

import contextlib
import ctypes
import math
import os
import queue
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from . import _library as c
from ._library import Handle, call, encoded, lib, run_call, text

Types = list[tuple[tuple[int, ...], np.dtype[Any]]]


class Kernel(NamedTuple):
    kind: str
    nodes: list[str]
    flops: float  # at the largest sizes
    seconds: float


def option_values(value: Any) -> list[str | None]:
    """As the command line has them: {"batch": (1, 8)} is batch=1..8."""
    if value is None or isinstance(value, bool):
        return [None] if value else []
    if isinstance(value, Mapping):
        return [
            f"{key}={'..'.join(map(str, item)) if isinstance(item, (tuple, list)) else item}"
            for key, item in value.items()
        ]
    return list(map(str, value)) if isinstance(value, (tuple, list)) else [str(value)]


def make_options(options: Mapping[str, Any], examples: Mapping[str, Any]) -> Handle:
    handle = Handle("options", "options_new")
    for name, value in options.items():
        if name == "const" and isinstance(value, Mapping):
            for key, data in value.items():
                call("options_add_constant", handle, ctypes.byref(c.as_tensor(key, data)))
        else:
            for item in option_values(value):
                flag = encoded(name.replace("_", "-"))
                call("options_set", handle, flag, None if item is None else encoded(item))
    for name, data in examples.items():
        call("options_add_example", handle, ctypes.byref(c.as_tensor(name, data)))
    return handle


class Context:
    def __init__(self, program: Program) -> None:
        self.handle = Handle("context", "context_new", program.handle)
        counts = len(program.inputs), len(program.outputs)
        tensors = (c.Tensor * (counts[0] + 2 * counts[1]))(*(x.largest for x in program.inputs))
        run = ctypes.cast(lib.graphcc_run, ctypes.c_void_p)
        self.call = c.Call(run, self.handle._as_parameter_, *counts, tensors)
        self.address = ctypes.addressof(self.call)

    def trimmed(self, outputs: Sequence[Any]) -> list[Any]:
        """The last run's results, from arrays that may have more room."""
        made = self.call.tensors[self.call.input_count : self.call.input_count + len(outputs)]
        shapes = [tensor.shape[: tensor.rank] for tensor in made]
        return [
            room.reshape(-1)[: math.prod(shape)].reshape(shape).copy()
            for room, shape in zip(outputs, shapes)
        ]


class Program:
    def __init__(
        self, model: Handle, options: Mapping[str, Any], examples: Mapping[str, Any]
    ) -> None:
        self.handle = Handle("program", "compile", model, make_options(options, examples))
        self.summary = lib.graphcc_program_summary(self.handle)[0]
        self.inputs, self.outputs, self.states = (
            [value[0] for value in c.each(getattr(lib, f"graphcc_program_{role}"), self.handle)]
            for role in ("input", "output", "state")
        )
        self.input_names = [text(x.largest.name) for x in self.inputs]
        self.has_state = bool(self.states or options.get("stream"))
        self.idle: queue.SimpleQueue[Context] = queue.SimpleQueue()  # with state, just one
        self.largest: Types = []

    def start(self, engine: str) -> None:
        if not self.largest:
            call("jit", self.handle, c.ENGINES.index(engine))
            self.idle.put(Context(self))
            rooms = (y.largest for y in self.outputs)
            self.largest = [(tuple(y.shape[: y.rank]), c.numpy_type(y.dtype)) for y in rooms]

    def take(self) -> Context:
        try:
            return self.idle.get(self.has_state)
        except queue.Empty:
            return Context(self)

    @contextlib.contextmanager
    def context(self) -> Iterator[Context]:
        context = self.take()
        try:
            yield context
        finally:
            self.idle.put(context)

    def states_in(self, context: Context) -> list[tuple[c.Tensor, int]]:
        """Each with the axis along which it grows, or -1."""
        states = enumerate(c.each(lib.graphcc_context_state, context.handle))
        return [(x[0], lib.graphcc_program_state_axis(self.handle, k)) for k, x in states]

    def state(self) -> dict[str, Any]:
        views = {}
        with self.context() as context:
            for x, axis in self.states_in(context):
                if axis < 0:
                    room: Any = (ctypes.c_char * x.bytes).from_address(x.data)
                    room.owner = context
                    views[text(x.name)] = np.ndarray(x.shape[: x.rank], c.numpy_type(x.dtype), room)
        return views

    def run(self, inputs: Sequence[Any], expected: Types) -> list[Any]:
        """`expected` guesses the outputs' types, and is corrected for the next time."""
        context = self.take()
        try:
            outputs = [*starmap(np.empty, expected)]
            status = run_call(context.address, *inputs, *outputs)
            return self.recover(context, status, inputs, outputs, expected) if status else outputs
        finally:
            self.idle.put(context)

    def recover(
        self, context: Context, status: int, inputs: Any, outputs: list[Any], expected: Types
    ) -> list[Any]:
        if status in (c.NOT_DENSE, c.BAD_USAGE):  # or the outputs have too little room
            outputs = [*starmap(np.empty, self.largest)]
            status = run_call(context.address, *map(c.dense, inputs), *outputs)
        if status not in (0, c.OTHER_SHAPES):
            raise c.failure(status, context.call.error)
        outputs = context.trimmed(outputs)
        expected[:] = [(y.shape, y.dtype) for y in outputs]
        return outputs

    def steps(self) -> list[c.Step]:
        steps = ctypes.POINTER(c.Step)()
        call("program_steps", self.handle, ctypes.byref(steps))
        return steps[: self.summary.step_count]

    def profile(self, inputs: Sequence[Any], repeat: int) -> list[Kernel]:
        """On a context of its own, so that no state moves."""
        steps, context = self.steps(), Context(self)
        seconds, marks = np.zeros((repeat, len(steps))), []
        observer = c.Observer(lambda _, step: marks.append((step, time.perf_counter())))
        lib.graphcc_context_observe(context.handle, observer, None)
        for times in seconds:
            marks[:] = [(0, time.perf_counter())]
            self.recover(context, c.BAD_USAGE, inputs, [], [])
            for (_, start), (number, end) in zip(marks, marks[1:]):
                times[number] += end - start
        return [
            Kernel(text(step.kind), node_names(step), step.flops, float(median))
            for step, median in zip(steps, np.median(seconds, axis=0))
        ]

    def emit(self, path: str | os.PathLike[str]) -> None:
        call("emit_files", self.handle, os.fsencode(path))


def node_names(step: c.Step) -> list[str]:
    return [text(node.name or node.op) for node in step.origins[: step.origin_count]]
