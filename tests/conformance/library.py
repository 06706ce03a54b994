"""Calls libgraphcc, so that a model is compiled once and run many times."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ENGINES = ["tcc", "cc", "opencl", "cuda"]
BAD_INPUT = 1
GUARD = np.full(64, 0xA5, np.uint8)  # follows each output


class Tensor(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("dtype", c_char_p),
        ("rank", c_int),
        ("shape", c_int64 * 32),
        ("data", c_void_p),
        ("bytes", c_size_t),
    ]


class Failure(Exception):
    def __init__(self, message: str, status: int = -1):
        super().__init__(message)
        self.status = status


class Pace(ctypes.Structure):
    _fields_ = [("axis", c_int), ("rate", c_int64), ("delay", c_int64)]


@dataclass
class Runner:
    call: Callable[[Sequence[np.ndarray]], list[np.ndarray]]
    paces: list[Pace]  # of the outputs

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self.call(inputs)


def stream_through(
    run: Runner, inputs: Sequence[np.ndarray], next_block: Callable[[], int], axis: int = -1
) -> list[np.ndarray]:
    """Feeds the first input in blocks, and joins the pieces of each output."""
    signal, pieces = inputs[0], []
    while signal.shape[axis]:
        block, signal = np.split(signal, [next_block()], axis)
        pieces.append(run([block, *inputs[1:]]))
    return [np.concatenate([y[k] for y in pieces], pace.axis) for k, pace in enumerate(run.paces)]


class Library:
    def __init__(self, path: Path):
        self.code = ctypes.CDLL(str(path.resolve()))
        self.code.graphcc_program_output.restype = ctypes.POINTER(Tensor)  # which comes first
        self.code.graphcc_program_pace.restype = Pace

    def call(self, name: str, *arguments: object) -> None:
        error = ctypes.create_string_buffer(4096)
        if status := self.code[f"graphcc_{name}"](*arguments, error):
            raise Failure(f"{name}: {error.value.decode()}", status)

    def run(self, context: c_void_p, inputs: Sequence[np.ndarray], rooms: list[int]) -> list:
        arrays = [np.array(x, order="C") for x in inputs]
        given = (Tensor * len(arrays))()
        for tensor, x in zip(given, arrays, strict=True):
            tensor.dtype, tensor.rank, tensor.shape[: x.ndim] = (
                x.dtype.name.encode(),
                x.ndim,
                x.shape,
            )
            tensor.data, tensor.bytes = x.ctypes.data, x.nbytes
        buffers = [np.empty(room + GUARD.size, np.uint8) for room in rooms]
        results = (Tensor * len(rooms))()
        for tensor, buffer, room in zip(results, buffers, rooms, strict=True):
            buffer[room:] = GUARD
            tensor.data, tensor.bytes = buffer.ctypes.data, room
        try:
            self.call("run", context, given, len(given), results, len(results))
        finally:
            if any((buffer[-GUARD.size :] != GUARD).any() for buffer in buffers):
                raise Failure("run: it wrote past the end of an output")
        return [
            np.ndarray(y.shape[: y.rank], y.dtype.decode(), buffer)
            for y, buffer in zip(results, buffers, strict=True)
        ]

    @contextmanager
    def compile(self, model: bytes, options: list[str], engine: str) -> Iterator[Runner]:
        """The options are like --dim=n=1..8."""
        with ExitStack() as stack:

            def make(kind: str, function: str, *arguments: object) -> c_void_p:
                handle = c_void_p()
                self.call(function, *arguments, byref(handle))
                stack.callback(self.code[f"graphcc_{kind}_free"], handle)
                return handle

            loaded = make("model", "model_load_memory", model, c_size_t(len(model)), b"model.onnx")
            settings = make("options", "options_new")
            for option in options + [f"--target={engine}"] * (engine in ("opencl", "cuda")):
                name, _, value = option[2:].encode().partition(b"=")
                self.call("options_set", settings, name, value or None)
            program = make("program", "compile", loaded, settings)
            self.call("jit", program, ENGINES.index(engine))
            context = make("context", "context_new", program)
            rooms: list[int] = []
            paces = []
            while output := self.code.graphcc_program_output(program, len(rooms)):
                rooms.append(output.contents.bytes)
                paces.append(self.code.graphcc_program_pace(program, output))
            yield Runner(lambda inputs: self.run(context, inputs, rooms), paces)
