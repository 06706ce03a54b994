"""What graphcc.h declares, for ctypes."""

from __future__ import annotations

import ctypes
import itertools
import os
from collections.abc import Callable, Iterator
from ctypes import POINTER, Structure, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np

MAX_RANK, BAD_USAGE, NOT_DENSE, OTHER_SHAPES = 32, 2, -1, -2
ENGINES = ["tcc", "cc", "opencl", "cuda"]
SUFFIXES = {
    "float4_e2m1": "fn",
    "float6_e2m3": "fn",
    "float6_e3m2": "fn",
    "float8_e8m0": "fnu",
}  # in ml_dtypes
Message = ctypes.c_char * 4096


class Error(RuntimeError):
    """Any failure of graphcc's."""


class InputError(Error, ValueError):
    """A model, a file or the data of a call is wrong."""


class UsageError(Error, ValueError):
    """An option or an argument is wrong."""


class DeviceError(Error):
    """There is no GPU, or its driver gave an error."""


def fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class Tensor(Structure):
    _fields_ = fields(
        (c_char_p, "name dtype"),
        (c_int, "rank"),
        (c_int64 * MAX_RANK, "shape"),
        (c_void_p, "data"),
        (c_size_t, "bytes"),
    )


class Declaration(Structure):
    _fields_ = fields(
        (c_char_p, "name dtype"),
        (c_int, "rank"),
        (c_int64 * MAX_RANK, "shape"),
        (c_char_p * MAX_RANK, "size_names"),
        (c_int, "is_state"),
    )


class Value(Structure):
    _fields_ = fields(
        (Tensor, "largest"),
        (c_char_p, "type"),
        (c_int, "id is_constant"),
        (ctypes.c_float, "scale"),
        (c_int, "zero_point"),
    )


class Summary(Structure):
    _fields_ = fields(
        (c_int, "input_count output_count step_count threads"),
        (c_double, "flops"),
        (c_int64, "weight_bytes workspace_bytes live_bytes"),
        (c_char_p, "dump"),
        (c_int, "state_count"),
    )


class Origin(Structure):
    _fields_ = fields((c_char_p, "name op"))


class Step(Structure):
    _fields_ = fields(
        (c_char_p, "kind"),
        (c_double, "flops bytes"),
        (c_int, "origin_count read_count write_count"),
        (POINTER(Origin), "origins"),
        (POINTER(POINTER(Value)), "reads writes"),
    )


class Pace(Structure):
    _fields_ = fields((c_int, "axis"), (c_int64, "rate delay"))


class Calibration(Structure):
    _fields_ = fields(
        (POINTER(Tensor), "samples"),
        (c_int, "input_count float_count"),
        (POINTER(c_char_p), "float_names"),
        (c_int, "keeps_float_outputs"),
        (c_void_p, "progress target"),
    )


class Loss(Structure):
    _fields_ = fields(
        (c_char_p, "name op"), (c_int, "stays_float"), (c_double, "own_error total_error")
    )


class Call(Structure):
    """As in call.c."""

    _fields_ = fields(
        (c_void_p, "run context"),
        (c_int, "input_count output_count"),
        (POINTER(Tensor), "tensors"),
        (Message, "error"),
    )


Observer = ctypes.CFUNCTYPE(None, c_void_p, c_int)

lib = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libgraphcc.so.0"))
for function, kind in fields(
    (c_char_p, "version model_file"),
    (Declaration, "model_input model_output"),
    (POINTER(Value), "program_input program_output program_state"),
    (POINTER(Summary), "program_summary"),
    (POINTER(Tensor), "context_state"),
    (POINTER(Loss), "model_loss"),
    (Pace, "program_pace"),
):
    getattr(lib, f"graphcc_{function}").restype = kind
glue = ctypes.PyDLL(os.path.join(os.path.dirname(__file__), "libcall.so"))
run_call = ctypes.PYFUNCTYPE(ctypes.py_object)(("graphcc_python_function", glue))()


def text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def encoded(name: object) -> bytes:
    return str(name).encode(errors="surrogateescape")


def failure(status: int, message: bytes) -> Exception:
    kinds = {1: InputError, BAD_USAGE: UsageError, 3: MemoryError, 5: DeviceError}
    return kinds.get(status, Error)(message.decode(errors="replace"))


def call(function: str, *arguments: Any) -> None:
    message = Message()
    if status := getattr(lib, f"graphcc_{function}")(*arguments, message):
        raise failure(status, message.value)


def each(query: Callable[[Any, int], Any], handle: Handle) -> Iterator[Any]:
    """The results for each position, up to a null."""
    return itertools.takewhile(bool, (query(handle, k) for k in itertools.count()))


class Handle:
    """A model, options, a program or a context, which `function` makes."""

    def __init__(self, kind: str, function: str, *arguments: Any) -> None:
        self._as_parameter_, self.free = c_void_p(), getattr(lib, f"graphcc_{kind}_free")
        call(function, *arguments, ctypes.byref(self._as_parameter_))

    def __del__(self) -> None:
        self.free(self._as_parameter_)


def numpy_type(name: bytes) -> np.dtype[Any]:
    if name.startswith((b"bfloat", b"float8", b"float6_", b"float4")) or name[-2:] in (
        b"t4",
        b"t2",
    ):
        import ml_dtypes  # which has the types that numpy lacks

        return np.dtype(getattr(ml_dtypes, name.decode() + SUFFIXES.get(name.decode(), "")))
    return np.dtype(name.decode())


def type_name(dtype: np.dtype[Any]) -> str:
    return next((name for name, end in SUFFIXES.items() if name + end == dtype.name), dtype.name)


def dense(array: Any) -> Any:
    return np.require(array, array.dtype.newbyteorder("="), "CA")


def as_tensor(name: str, array: Any) -> Tensor:
    if array.ndim > MAX_RANK:
        raise InputError(f'"{name}" has more than {MAX_RANK} axes')
    array = dense(array)
    tensor = Tensor(encoded(name), type_name(array.dtype).encode(), array.ndim, array.shape)
    tensor.data, tensor.bytes, tensor.owner = array.ctypes.data, array.nbytes, array
    return tensor


def converted(name: str, data: Any, dtype: np.dtype[Any] | None) -> Any:
    """Floats may round, and any other change of a value is an error."""
    array = np.asarray(data)
    if dtype is None or array.dtype == dtype:
        return dense(array)
    is_whole = dtype.kind in "biu"
    if array.dtype.kind not in ("biu" if is_whole and array.size else "biufV"):
        raise InputError(f'input "{name}" must be {dtype.name}, but the data is {array.dtype.name}')
    result = array.astype(dtype, order="C")
    if is_whole and not np.array_equal(result, array):
        raise InputError(f'input "{name}" has a value that {dtype.name} cannot hold')
    return result
