"""A model, which is called like a function."""

from __future__ import annotations

import copy
import ctypes
import itertools
import operator
import os
import re
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Union

import numpy as np

from . import _library as c
from ._compiler import Compiler
from ._files import Files, files_of, read, saved
from ._library import Handle, InputError, UsageError, call, lib, text
from ._program import Kernel, Program, Types, make_options, option_values
from ._sizes import Declared, declarations

Path = Union[str, os.PathLike[str]]
MOST_PLANS = 4096
type_of = operator.attrgetter("shape", "dtype")
living: weakref.WeakSet[Model] = weakref.WeakSet()


class Loss(NamedTuple):
    """Root mean squares, as fractions of that of the float result."""

    name: str
    stays_float: bool
    own_error: float
    total_error: float


class Model:
    """From `load`. Calls may come from several threads; those of a model with state take turns."""

    def __init__(
        self, source: Path | bytes | Files, engine: str | None, options: dict[str, Any]
    ) -> None:
        target = options.get("target", "cpu")
        self._engine = engine or ("tcc" if target == "cpu" else target)
        if self._engine in ("opencl", "cuda"):
            options = {"target": self._engine} | options
        make_options({name: x for name, x in options.items() if name != "const"}, {})
        if self._engine not in c.ENGINES:
            raise UsageError(f'there is no engine "{engine}"; there are {", ".join(c.ENGINES)}')
        self._source = source if isinstance(source, (bytes, dict)) else os.path.abspath(source)
        self._handle = read(self._source)
        inputs = declarations(lib.graphcc_model_input, self._handle)
        if isinstance(constants := options.get("const"), Mapping):
            types = {x.name: input_type(x) for x in inputs}
            arrays = {name: c.converted(name, x, types.get(name)) for name, x in constants.items()}
            options = options | {"const": arrays}
        self._options = options
        self.inputs = without(without(inputs, options.get("state"), 0), constants, 0)
        outputs = declarations(lib.graphcc_model_output, self._handle)
        self.outputs = without(outputs, options.get("state"), 1)
        self.losses: list[Loss] = []  # of a model from `quantize`
        self._compiler = Compiler(self._handle, self.inputs, options)
        self._plans: dict[Any, tuple[Program, Types]] = {}
        self._holder: Program | None = None  # of the state
        self._names = [x.name for x in self.inputs]
        self._lock = threading.RLock()
        living.add(self)
        if self._compiler.is_settled():
            try:
                self._names = self._compiler.program_for({}).input_names
            except c.Error:
                if not self._compiler.assumes_values:
                    raise

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Gives an array, or a tuple of them for several outputs."""
        outputs = self.run(self._in_order(inputs, named) if named else inputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        """The same, with sequences on both sides."""
        try:
            program, expected = self._plans[tuple(map(type_of, inputs))]
            return program.run(inputs, expected)
        except (AttributeError, KeyError, TypeError, InputError):
            pass
        before = copy.copy(self._compiler)
        try:
            while True:
                program, arrays = self._prepare(inputs)
                try:
                    return self._run_planning(program, arrays)
                except InputError as error:
                    with self._lock:
                        if not self._compiler.makes_room_after(error, program):
                            raise
        except c.Error:
            if (before.max_size, before.assumes_values) != (
                self._compiler.max_size,
                self._compiler.assumes_values,
            ) and before.kept:
                with self._lock:  # the fault was the data's, and not that of our guesses
                    self._compiler, self._plans = before, {}
            raise

    def grouped(self, outputs: list[Any]) -> list[Any]:
        """One item for each output that the file declares: a sequence becomes a list."""
        named = dict(zip(self.output_names, outputs))
        items = (
            itertools.takewhile(named.__contains__, (f"{y.name}_{k}" for k in itertools.count()))
            for y in self.outputs
        )
        return [
            named[y.name] if y.name in named else [named[name] for name in own]
            for y, own in zip(self.outputs, items)
        ]

    def _in_order(self, inputs: Sequence[Any], named: dict[str, Any]) -> list[Any]:
        rest = self._names[len(inputs) :]
        if named.keys() != set(rest):
            raise InputError(f"the inputs to name are {rest}, but the call has {list(named)}")
        return [*inputs, *(named[name] for name in rest)]

    def _prepare(self, inputs: Sequence[Any]) -> tuple[Program, list[Any]]:
        if len(inputs) < len(self.inputs):
            raise InputError(f"the inputs are {self._names}, but the call has {len(inputs)}")
        # The types of a quantized boundary and of gradients are known only once it is compiled.
        feed = {x.name: c.converted(x.name, data, None) for x, data in zip(self.inputs, inputs)}
        if not self._options.get("quantized_io"):
            feed = {x.name: c.converted(x.name, feed[x.name], input_type(x)) for x in self.inputs}
        for x in self.inputs:
            if x.shape is not None and feed[x.name].ndim != len(x.shape):
                raise InputError(
                    f"input {x} must be given that many axes, not {feed[x.name].shape}"
                )
        with self._lock:
            count = self._compiler.count
            program = self._compiler.program_for(feed)
            self._start(program)
            self._names = program.input_names
            if count != self._compiler.count or len(self._plans) > MOST_PLANS:
                self._plans.clear()
        if len(inputs) != len(program.inputs):
            raise InputError(f"the inputs are {self._names}, but the call has {len(inputs)}")
        return program, [
            c.converted(name, feed.get(name, data), c.numpy_type(x.largest.dtype))
            for name, x, data in zip(program.input_names, program.inputs, inputs)
        ]

    def _run_planning(self, program: Program, arrays: list[Any]) -> list[Any]:
        key = tuple(map(type_of, arrays))
        plan = self._plans.get(key)
        expected = plan[1] if plan and plan[0] is program else list(program.largest)
        outputs = program.run(arrays, expected)
        if not self._compiler.assumes_values:
            self._plans[key] = (program, expected)
        return outputs

    def _current(self) -> Program:
        """The latest program, or the one that the options alone give."""
        with self._lock:
            return (
                self._compiler.kept[-1][2]
                if self._compiler.kept
                else self._compiler.program_for({})
            )

    @property
    def compilations(self) -> int:
        return self._compiler.count

    @property
    def output_names(self) -> list[str]:
        """Of the compiled model, and so with any gradients."""
        return [text(y.largest.name) for y in self._current().outputs]

    @property
    def state(self) -> dict[str, Any]:
        """Views of the states that do not grow, which may be read and written between calls."""
        return self._started().state()

    @property
    def delays(self) -> list[int]:
        """For each output of a stream, how many zeros come before the whole signal's result."""
        program = self._current()
        return [
            lib.graphcc_program_pace(program.handle, ctypes.byref(y)).delay for y in program.outputs
        ]

    def _started(self) -> Program:
        with self._lock:
            program = self._current()
            self._start(program)
            return program

    def _start(self, program: Program) -> None:
        program.start(self._engine)
        if program.has_state and self._holder is not program:
            before = self._holder.state() if self._holder else {}
            for name, view in program.state().items():
                if name in before and before[name].shape == view.shape:
                    view[...] = before[name]
            self._holder = program

    def reset(self) -> None:
        """Zeroes the state, and takes a stream back to its start."""
        if self._compiler.kept:
            with self._started().context() as context:
                lib.graphcc_context_reset(context.handle)

    def rewind(self, length: int) -> None:
        """Keeps just that many rows of each growing state."""
        program = self._started()
        with program.context() as context:
            growing = [(x, axis) for x, axis in program.states_in(context) if axis >= 0]
            if not all(0 <= length <= x.shape[axis] for x, axis in growing):
                raise UsageError(f"the state does not have {length} rows")
            for x, axis in growing:
                x.shape[axis] = length

    def profile(self, *inputs: Any, repeat: int = 10) -> list[Kernel]:
        """Each kernel, with its median time."""
        program, arrays = self._prepare(inputs)
        return program.profile(arrays, repeat)

    def emit(self, path: Path) -> None:
        """Writes a C file and its header. Every size needs a value or a bound from the options."""
        Program(self._handle, self._options, {}).emit(path)

    def save(self, path: Path) -> None:
        """Writes a JSON graph, with large constants in a .safetensors file beside it."""
        call("model_save", self._handle, os.fsencode(path))

    def quantize(
        self,
        *samples: Any,
        keep_float: int = 0,
        float_layers: Sequence[str] = (),
        float_outputs: bool = False,
    ) -> Model:
        """An int8 model, from an array of samples for each input. See its `losses`."""
        if len(samples) != len(self.inputs):
            raise InputError(f"the inputs are {self._names}, but the call has {len(samples)}")
        tensors = [
            c.as_tensor(x.name, c.converted(x.name, data, input_type(x)))
            for x, data in zip(self.inputs, samples)
        ]
        names = (ctypes.c_char_p * (len(float_layers) + 1))(*map(c.encoded, float_layers))
        given = (c.Tensor * len(tensors))(*tensors)
        calibration = c.Calibration(given, len(tensors), keep_float, names, float_outputs)
        options = make_options(self._options, {})
        made = Handle("model", "quantize", self._handle, options, ctypes.byref(calibration))
        model = Model(saved(made), self._engine, self._options)
        model.losses = [
            Loss(text(x.name), bool(x.stays_float), x.own_error, x.total_error)
            for x in (loss[0] for loss in c.each(lib.graphcc_model_loss, made))
        ]
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        source = self._source
        files = files_of(self._handle, source) if isinstance(source, str) else source
        return Model, (files, self._engine, self._options), {"losses": self.losses}

    def __repr__(self) -> str:
        if not self._compiler.kept:
            lines = [f"input  {x}" for x in self.inputs] + [f"output {y}" for y in self.outputs]
            lines.append("not compiled yet: its sizes follow the inputs")
        else:
            program = self._current()
            roles = {"input ": program.inputs, "output": program.outputs, "state ": program.states}
            lines = [
                f"{role} {text(x.largest.name)}: {text(x.type)}"
                for role, values in roles.items()
                for x in values
            ]
            total = program.summary
            lines.append(
                f"{total.step_count} kernels, {total.weight_bytes:,} bytes of weights, "
                f"{total.workspace_bytes:,} of workspace"
            )
        return "\n  ".join(["graphcc.Model", *lines])

    def _repr_svg_(self) -> str | None:
        from ._picture import draw

        return draw(self._current()) if self._compiler.kept else None


def load(model: Path | bytes, *, engine: str | None = None, **options: Any) -> Model:
    """Reads a file of any format, or its contents.

    The options are the command line's: `threads=2`, `dim={"batch": (1, 8)}`, `state={"h": "next"}`,
    `grad=["w"]`, `no_winograd=True`. `const` maps names to arrays.
    """
    return Model(model, engine, options)


def from_torch(
    net: Any, inputs: Sequence[Any], *, dynamic_shapes: Any = None, **options: Any
) -> Model:
    """Compiles a torch.nn.Module as it is now. `dynamic_shapes` is as for torch.export."""
    from .pytorch import onnx_bytes

    return load(onnx_bytes(net, tuple(inputs), dynamic_shapes), **options)


def input_type(declared: Declared) -> np.dtype[Any] | None:
    return c.numpy_type(declared.dtype.encode()) if declared.dtype else None


def without(values: list[Declared], option: Any, side: int) -> list[Declared]:
    """Those that no IN=OUT of the option names: side 0 is IN, and 1 is OUT."""
    pairs = (
        option.items()
        if isinstance(option, Mapping)
        else (str(x).partition("=")[::2] for x in option_values(option))
    )
    patterns = [re.escape(pair[side]).replace(r"\*", ".*") for pair in pairs]
    return [x for x in values if not any(re.fullmatch(pattern, x.name) for pattern in patterns)]


def unlock_in_child() -> None:
    for model in living:
        model._lock = threading.RLock()


os.register_at_fork(after_in_child=unlock_in_child)
