"""Writes models of one operator each, as FOLDER/CASE_TYPE_SEED.tflite.

They have the operators, options and scales that the converter seldom or never writes.
"""

import argparse
import contextlib
import math
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from flatbuffers import flexbuffers
from references import TYPE_CODES, load_litert, pack, schema

Shape = Sequence[int]


class Writer:
    """Tensors are their positions. Levels get a random scale unless they are given one."""

    def __init__(self, seed: str, dtype: str):
        self.r, self.dtype = random.Random(seed), dtype
        self.numbers = np.random.default_rng(self.r.getrandbits(32))
        self.graph = schema.SubGraphT([], [], [], [])
        self.model = schema.ModelT(3, [], [self.graph], buffers=[schema.BufferT()])
        self.is_real = dtype == "float32"

    def encoding(self, reach: float = 0, dtype: str = "") -> tuple[float, int] | None:
        """For values of up to about `reach`."""
        dtype = dtype or self.dtype
        if dtype not in ("int8", "uint8", "int16"):
            return None
        limits = np.iinfo(dtype)
        scale = (reach or 3) * math.exp(self.r.uniform(-1.5, 1.5)) / 2 ** (limits.bits - 1)
        middle = limits.min + 2 ** (limits.bits - 1)
        return scale, 0 if dtype == "int16" else middle + self.r.randint(-100, 100)

    def tensor(self, shape: Shape, dtype: str = "", encoding: tuple | None = None) -> int:
        name = f"t{len(self.graph.tensors)}".encode()
        tensor = schema.TensorT(list(shape), TYPE_CODES[dtype or self.dtype], name=name)
        if encoding := encoding or self.encoding(dtype=dtype):
            scales, zeros = np.broadcast_arrays(*np.atleast_1d(*encoding))
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales.tolist(), zeroPoint=zeros.tolist()
            )
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def encoding_of(self, tensor: int) -> tuple[float, int] | None:
        given = self.graph.tensors[tensor].quantization
        return given and (given.scale[0], given.zeroPoint[0])

    def input(self, shape: Shape, dtype: str = "", encoding: tuple | None = None) -> int:
        self.graph.inputs.append(self.tensor(shape, dtype, encoding))
        return self.graph.inputs[-1]

    def variable(self, shape: Shape, dtype: str = "", encoding: tuple | None = None) -> int:
        tensor = self.tensor(shape, dtype, encoding)
        self.graph.tensors[tensor].isVariable = True
        return tensor

    def constant(self, values: object, dtype: str = "int32", encoding: tuple | None = None) -> int:
        data = np.array(values, "int8" if dtype == "int4" else dtype)
        tensor, raw = self.tensor(data.shape, dtype, encoding), data.ravel().view(np.uint8)
        if dtype == "int4":
            raw = np.append(raw & 15, np.zeros(raw.size % 2, np.uint8))
            raw = raw[::2] | raw[1::2] << 4
        self.graph.tensors[tensor].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(raw))
        return tensor

    def weights(self, shape: Shape, dtype: str = "", axis: int | None = None) -> int:
        """With a scale for each slice along `axis`, if there is one."""
        dtype = dtype or {"int16": "int8"}.get(self.dtype, self.dtype)
        reach = math.sqrt(shape[axis or 0] / math.prod(shape))
        if dtype == "float32":
            return self.constant(self.numbers.normal(0, reach, shape), dtype)
        top = {"int4": 7, "int16": 32767}.get(dtype, 127)
        zero = self.r.randint(100, 150) if dtype == "uint8" else 0
        levels = self.numbers.integers(-top, top + 1, shape) + 128 * (dtype == "uint8")
        scales = reach / top * self.numbers.uniform(0.5, 2, 1 if axis is None else shape[axis])
        tensor = self.constant(levels, dtype, (scales, zero))
        self.graph.tensors[tensor].quantization.quantizedDimension = axis or 0
        return tensor

    def bias(self, count: int, x: int, w: int, dtype: str = "") -> int:
        if self.is_real:
            return self.constant(self.numbers.normal(0, 0.5, count), "float32")
        scales = self.encoding_of(x)[0] * np.array(self.graph.tensors[w].quantization.scale)
        dtype = dtype or ("int64" if self.dtype == "int16" else "int32")
        return self.constant(self.numbers.normal(0, 0.5, count) / scales, dtype, (scales, 0))

    def operator(self, name: str, inputs: Shape, outputs: Shape, options: object = None) -> None:
        code, version = getattr(schema.BuiltinOperator, name), 1 + (name == "BROADCAST_TO")
        self.model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), None, version, code))
        kind = getattr(schema.BuiltinOptions, type(options).__name__[:-1]) if options else 0
        number = len(self.graph.operators)
        self.graph.operators.append(schema.OperatorT(number, inputs, outputs, kind, options))
        self.graph.outputs += outputs

    def apply(self, name: str, inputs: Shape, options: object = None, **result: object) -> None:
        """The result has the type and the shape of the first input, until LiteRT corrects it."""
        result.setdefault("shape", self.graph.tensors[inputs[0]].shape)
        self.operator(name, inputs, [self.tensor(**result)], options)

    def move(self, name: str, inputs: Shape, options: object = None, count: int = 1) -> None:
        encoding = self.encoding_of(self.graph.inputs[0])
        self.operator(name, inputs, [self.tensor([1], "", encoding) for _ in range(count)], options)

    def finish(self) -> bytes:
        with contextlib.suppress(RuntimeError, ValueError):  # it lacks a few of Micro's types
            for details in load_litert(self.model).get_output_details():
                self.graph.tensors[details["index"]].shape = details["shape"].tolist()
        return pack(self.model)


Case = Callable[[Writer, str], None]
CASES: list[tuple[str, str, Case]] = []
REAL, BYTES, LEVELS = "float32", "float32 int8", "float32 int8 int16"
ALL = LEVELS + " uint8"


def case(**types_by_name: str) -> Callable[[Case], Case]:
    def register(function: Case) -> Case:
        for name, types in types_by_name.items():
            CASES.extend((name, dtype, function) for dtype in types.split())
        return function

    return register


def fused(w: Writer) -> int:
    return w.r.choice([0, 0, 1, 2, 3])


@case(ABS=LEVELS, RELU=ALL, RELU6=ALL, RELU_N1_TO_1=BYTES, RELU_0_TO_1=BYTES, ELU=BYTES)
@case(EXP=LEVELS, GELU=BYTES, LEAKY_RELU=ALL, HARD_SWISH=BYTES + " uint8", ZEROS_LIKE=BYTES)
@case(CEIL=REAL, FLOOR=REAL, ROUND=REAL, SIGN=REAL, NEG=REAL, SQUARE=REAL, SIN=REAL, COS=REAL)
def function(w: Writer, name: str) -> None:
    options = {
        "GELU": schema.GeluOptionsT(w.r.random() < 0.5),
        "LEAKY_RELU": schema.LeakyReluOptionsT(w.r.uniform(0, 2)),
    }
    w.apply(name, [w.input([256])], options.get(name))


@case(RSQRT=BYTES, LOG=BYTES, SQRT=REAL)
def positive_function(w: Writer, name: str) -> None:
    w.apply(name, [w.input([256], "", w.encoding() and (w.encoding()[0], -128))])
    w.graph.tensors[0].name = b"positive"


@case(LOGISTIC=LEVELS, TANH=LEVELS, L2_NORMALIZATION=BYTES + " uint8", LOG_SOFTMAX=BYTES)
@case(SOFTMAX=ALL)
def bounded_function(w: Writer, name: str) -> None:
    encoding = w.encoding(w.r.choice([0.5, 3, 20]))
    if w.dtype == "int16" and w.r.random() < 0.3:
        encoding = (2.0 ** -w.r.randint(11, 13), 0)
    x = w.input([12, w.r.choice([1, 2, 10, 21])], "", encoding)
    shift = 128 * (w.dtype == "uint8")
    result = {
        "LOG_SOFTMAX": (1 / 16, 127),
        "TANH": (1 / 128, 0),
        "L2_NORMALIZATION": (1 / 128, shift),
    }
    dtype, encoding = w.dtype, result.get(name, (1 / 256, shift - 128))
    if w.dtype == "int16":
        encoding = (2**-15, 0)
    if (name, w.dtype) == ("SOFTMAX", "int8") and w.r.random() < 0.4:
        dtype, encoding = "int16", (2**-16, -32768)
    options = {
        "SOFTMAX": schema.SoftmaxOptionsT(w.r.choice([1, 0.7, 2.5])),
        "L2_NORMALIZATION": schema.L2NormOptionsT(),
    }
    w.apply(name, [x], options.get(name), dtype=dtype, encoding=None if w.is_real else encoding)


@case(QUANTIZE=ALL + " int32", DEQUANTIZE="int8 uint8 int16", CAST="float32 int32 bool")
def conversion(w: Writer, name: str) -> None:
    targets = {"int8": "int8 uint8 int16 int32", "int16": "int8 int16 int32", "uint8": "int8"}
    choices = {"DEQUANTIZE": REAL, "CAST": "float32 int32"}
    dtype = w.r.choice(choices.get(name, targets.get(w.dtype, "int8 int16")).split())
    wide = (0.003, 0) if name == "QUANTIZE" else None
    x = w.input([256], "", (0.3, 0) if wide and w.dtype == "int32" else None)
    w.apply(name, [x], dtype=dtype, encoding=wide if dtype == "int32" else None)


@case(ADD=ALL + " int32", SUB=ALL + " int32", MUL=ALL + " int32", DIV=BYTES + " int32")
@case(SQUARED_DIFFERENCE=LEVELS, PRELU=LEVELS, FLOOR_DIV="float32 int32", FLOOR_MOD="float32 int32")
@case(BITWISE_XOR="int32", RIGHT_SHIFT="int32")
def binary(w: Writer, name: str) -> None:
    a = w.input([2, 6, 10])
    b = w.input(
        w.r.choice([[2, 6, 10], [10], [6, 1]]), "int8" * (name == "PRELU" and not w.is_real)
    )
    w.graph.tensors[b].name = b"divisor"
    options = getattr(schema, f"{name.title()}OptionsT")() if len(name) == 3 else None
    if options and w.dtype != "int32":
        options.fusedActivationFunction = fused(w)
    encoding = w.encoding(8)
    if (name, w.dtype) == ("DIV", "int8"):  # with a larger scale, Micro shifts by over 31 bits
        encoding = (w.encoding_of(a)[0] / w.encoding_of(b)[0] / w.r.uniform(65, 300), encoding[1])
    w.apply(name, [a, b], options, encoding=encoding)


@case(EQUAL=BYTES, NOT_EQUAL=BYTES, LESS=BYTES, LESS_EQUAL=BYTES, GREATER=BYTES)
@case(GREATER_EQUAL=BYTES + " int32", LOGICAL_AND="bool", LOGICAL_OR="bool", LOGICAL_NOT="bool")
def comparison(w: Writer, name: str) -> None:
    shapes = [[12, 12]] if name == "LOGICAL_NOT" else [[12, 12], [12, 1]]
    w.apply(name, [w.input(shape, "", w.encoding(0.1)) for shape in shapes], dtype="bool")


@case(ADD_N=BYTES, CUMSUM=BYTES)
def sums(w: Writer, name: str) -> None:
    x = w.input([3, 20])
    if name == "ADD_N":
        others = [w.input([3, 20], "", w.encoding_of(x)) for _ in range(2)]
        w.apply(name, [x, *others], encoding=w.encoding(8))
    else:
        options = schema.CumsumOptionsT(w.r.random() < 0.5, w.r.random() < 0.5)
        w.apply(name, [x, w.constant(w.r.randint(-1, 1))], options, encoding=w.encoding(12))


@case(MEAN=LEVELS, SUM=LEVELS, REDUCE_MAX=BYTES, REDUCE_MIN=BYTES, REDUCE_PROD=REAL)
@case(REDUCE_ALL="bool", REDUCE_ANY="bool")
def reduction(w: Writer, name: str) -> None:
    inputs = [w.input([2, 7, 3, 5]), w.constant(w.r.choice([[1, 2], [-1], [0, 2, 2], [0]]))]
    options = schema.ReducerOptionsT(w.r.random() < 0.5)
    (w.move if "_" in name else w.apply)(name, inputs, options)


@case(ARG_MAX=BYTES, ARG_MIN=BYTES)
def position(w: Writer, name: str) -> None:
    options = (schema.ArgMaxOptionsT if name == "ARG_MAX" else schema.ArgMinOptionsT)(2)
    w.apply(name, [w.input([6, 30]), w.constant(w.r.randint(-1, 1))], options, dtype="int32")


@case(CONV_2D=ALL, DEPTHWISE_CONV_2D=ALL, FULLY_CONNECTED=ALL, TRANSPOSE_CONV=LEVELS, CONV_3D=REAL)
@case(CONV_2D_int4=BYTES, DEPTHWISE_CONV_2D_int4="int8", FULLY_CONNECTED_int4=BYTES)
@case(CONV_2D_int8=REAL, DEPTHWISE_CONV_2D_int8=REAL, FULLY_CONNECTED_int8=REAL)
def product(w: Writer, name: str) -> None:
    name, _, bits = name.partition("_int")
    r, depth = w.r, w.r.choice([1, 3, 8])
    count, kernel = depth * r.randint(1, 2), [r.randint(1, 3), r.randint(1, 3)]
    window = {"padding": r.randrange(2), "strideW": r.randint(1, 2), "strideH": r.randint(1, 3)}
    window["fusedActivationFunction"] = fused(w)
    dilations = {"dilationWFactor": r.randint(1, 2), "dilationHFactor": r.randint(1, 2)}
    shape, axis, options = {
        "CONV_2D": ([count, *kernel, depth], 0, schema.Conv2DOptionsT(**window, **dilations)),
        "DEPTHWISE_CONV_2D": (
            [1, *kernel, count],
            3,
            schema.DepthwiseConv2DOptionsT(depthMultiplier=count // depth, **window, **dilations),
        ),
        "TRANSPOSE_CONV": ([count, *kernel, depth], 0, schema.TransposeConvOptionsT(**window)),
        "CONV_3D": ([2, *kernel, depth, count], 4, schema.Conv3DOptionsT(strideD=1, **window)),
        "FULLY_CONNECTED": ([9, 30 * depth], 0, schema.FullyConnectedOptionsT(fused(w))),
    }[name]
    x = w.input([1] + [3] * (name == "CONV_3D") + [6, 5, depth])
    is_whole = w.dtype == "uint8" or r.random() < 0.3 or (name, bits) == ("FULLY_CONNECTED", "4")
    weights = w.weights(shape, bits and f"int{bits}", None if is_whole else axis)
    narrow = w.dtype == "int16" and name in ("CONV_2D", "FULLY_CONNECTED") and r.random() < 0.5
    inputs = [x, weights, w.bias(shape[axis], x, weights, "int32" * narrow)]
    if name != "TRANSPOSE_CONV":
        return w.apply(name, inputs, options)
    sizes = [
        (size - 1) * stride + (k if options.padding else 1) + r.randrange(stride)
        for size, stride, k in zip([6, 5], [options.strideH, options.strideW], kernel, strict=True)
    ]
    w.apply(name, [w.constant([1, *sizes, count]), weights, x, inputs[2]], options)


@case(FULLY_CONNECTED_blocks=REAL)
def blocks(w: Writer, _: str) -> None:
    x, weights = w.input([w.r.randint(1, 3), 64]), w.weights([16, 64], "int4")
    scales = w.constant(w.numbers.uniform(0.01, 0.05, [16, 2]), "float16")
    w.graph.tensors[weights].quantization = schema.QuantizationParametersT(
        detailsType=2, details=schema.BlockwiseQuantizationT(scales, -1, 32)
    )
    shape = [w.graph.tensors[x].shape[0], 16]
    w.apply("FULLY_CONNECTED", [x, weights, -1], schema.FullyConnectedOptionsT(), shape=shape)


@case(BATCH_MATMUL=LEVELS)
def batch_matmul(w: Writer, name: str) -> None:
    options = schema.BatchMatMulOptionsT(w.r.random() < 0.5, w.r.random() < 0.5)
    a = w.input([2, 1, 7, 3] if options.adjX else [2, 1, 3, 7])
    b = w.input([2, 5, 7] if options.adjY else [2, 7, 5])
    w.apply(name, [a, b], options, encoding=w.encoding(12))


@case(AVERAGE_POOL_2D=ALL, MAX_POOL_2D=ALL, L2_POOL_2D=REAL)
def pool(w: Writer, name: str) -> None:
    sizes = [w.r.randint(1, 4) for _ in range(4)]
    w.move(name, [w.input([1, 7, 6, 3])], schema.Pool2DOptionsT(w.r.randrange(2), *sizes, fused(w)))


@case(RESIZE_BILINEAR=BYTES, RESIZE_NEAREST_NEIGHBOR=LEVELS)
def resize(w: Writer, name: str) -> None:
    kind = getattr(schema, name.title().replace("_", "") + "OptionsT")
    mode, size = w.r.randrange(3), [w.r.randint(1, 15), w.r.choice([4, 7, 8, 12])]
    options = kind(alignCorners=mode == 1, halfPixelCenters=mode == 2)
    w.move(name, [w.input([1, 5, 4, 2]), w.constant(size)], options)


@case(SPACE_TO_BATCH_ND=BYTES, BATCH_TO_SPACE_ND=BYTES, SQUEEZE=BYTES, EXPAND_DIMS=BYTES)
@case(BROADCAST_TO=BYTES, GATHER_ND=BYTES, GATHER=BYTES, UNPACK=BYTES, SPLIT=BYTES, TILE=REAL)
@case(STRIDED_SLICE=BYTES, MIRROR_PAD=BYTES, PAD=LEVELS, RESHAPE=BYTES, DEPTH_TO_SPACE=BYTES)
def movement(w: Writer, name: str) -> None:
    r, x = w.r, w.input([4, 3, 1, 8])
    margins = [[r.randint(0, 2), r.randint(0, 2)], [2, 1], [0, 0], [r.randint(0, 3), 0]]
    bounds = [
        [r.randint(-3, 2), r.randint(-3, 2), 0, 1],
        [9, -9, 1, -1],
        [r.randint(1, 2), -1, 1, 2],
    ]
    masks = schema.StridedSliceOptionsT(r.randrange(16), r.randrange(16), 0, 0, 4 * r.randrange(2))
    constants, options = {
        "SPACE_TO_BATCH_ND": ([[2, 3], [[1, 0], [0, 2]]], None),
        "BATCH_TO_SPACE_ND": ([[2, 2], [[1, 2], [0, 1]]], None),
        "SQUEEZE": ([], schema.SqueezeOptionsT(r.choice([[], [-2]]))),
        "EXPAND_DIMS": ([[r.randint(-2, 2)]], None),
        "BROADCAST_TO": ([[2, 4, 3, 2, 8]], None),
        "GATHER_ND": ([[[3, 0], [1, 2], [1, 1]]], None),
        "GATHER": ([[[7, 0], [1, 2], [3, 3], [5, 4]]], schema.GatherOptionsT(3, r.randrange(2))),
        "UNPACK": ([], schema.UnpackOptionsT(3, -3)),
        "SPLIT": ([3], schema.SplitOptionsT(2)),
        "TILE": ([[1, 2, 3, 1]], None),
        "STRIDED_SLICE": (bounds, masks),
        "MIRROR_PAD": ([margins], schema.MirrorPadOptionsT(r.randrange(2))),
        "PAD": ([margins], None),
        "RESHAPE": ([], schema.ReshapeOptionsT([6, -1])),
        "DEPTH_TO_SPACE": ([], schema.DepthToSpaceOptionsT(2)),
    }[name]
    inputs = [x, *map(w.constant, constants)]
    count = {"UNPACK": 3, "SPLIT": 2}.get(name, 1)
    w.move(name, inputs[::-1] if name == "SPLIT" else inputs, options, count)


@case(STRIDED_SLICE_masks=REAL)
def masks(w: Writer, _: str) -> None:
    options = schema.StridedSliceOptionsT(0, 0, 2, w.r.choice([1, 4]), 8)
    bounds = [[1, 0, 2, -2], [3, 0, 0, 0], [1, 1, -1, 1]]
    w.move("STRIDED_SLICE", [w.input([4, 3, 5, 6]), *map(w.constant, bounds)], options)


@case(CONCATENATION="uint8")
def rescaled_parts(w: Writer, name: str) -> None:
    w.apply(name, [w.input([4, 20]), w.input([4, 9])], schema.ConcatenationOptionsT(-1))


@case(SELECT=REAL, SELECT_V2=LEVELS, EMBEDDING_LOOKUP=BYTES, DYNAMIC_UPDATE_SLICE=BYTES)
@case(SCATTER_ND=REAL, ONE_HOT=REAL)
def choice(w: Writer, name: str) -> None:
    x = w.input([10, 4] if name != "ONE_HOT" else [])
    same = w.encoding_of(x)
    if name.startswith("SELECT"):
        condition = w.input([10] if name == "SELECT" else [10, 1], "bool")
        w.move(name, [condition, x, w.input([10, 4], "", same)])
    elif name == "EMBEDDING_LOOKUP":
        w.graph.tensors[x].quantization = same and schema.QuantizationParametersT(
            None, None, [1], [0]
        )
        w.move(name, [w.input([5], "int32"), x])
    elif name == "DYNAMIC_UPDATE_SLICE":
        w.move(name, [x, w.input([3, 2], "", same), w.input([2], "int32")])
    elif name == "SCATTER_ND":
        w.move(name, [w.input([10, 1], "int32"), x, w.constant([12, 4])])
    else:
        inputs = [w.input([2, 3], "int32"), w.constant(7), x, w.constant(-1, REAL)]
        w.move(name, inputs, schema.OneHotOptionsT(w.r.randint(-1, 1)))


@case(SHAPE="int32", RANK="int32", BROADCAST_ARGS="int32", FILL="int32", RANGE="int32")
def sizes(w: Writer, name: str) -> None:
    x = w.input([] if name == "FILL" else [2, 1, 3])
    inputs = {
        "BROADCAST_ARGS": lambda: [w.constant([2, 1, 3]), w.constant([5, 1])],
        "FILL": lambda: [w.constant([2, 3]), x],
        "RANGE": lambda: [w.constant(value) for value in (9, -2, -3)],
    }.get(name, lambda: [x])()
    w.move(name, inputs, schema.ShapeOptionsT(2) if name == "SHAPE" else None)


@case(WHERE="bool")
def where(w: Writer, name: str) -> None:
    w.apply(name, [w.input([3, 4])], dtype="int64")


@case(SVDF=BYTES)
def svdf(w: Writer, name: str) -> None:
    batch, rank, units, memory = (w.r.randint(1, most) for most in (2, 3, 6, 5))
    kept = REAL if w.is_real else w.r.choice(["int8", "int16"])
    x, state = w.input([batch, 7]), w.variable([batch, rank * units * memory], kept)
    over_time = w.weights([rank * units, memory], kept)
    inputs = [x, w.weights([rank * units, 7]), over_time, w.bias(units, state, over_time), state]
    w.apply(name, inputs, schema.SVDFOptionsT(rank, 1), shape=[batch, units])


@case(UNIDIRECTIONAL_SEQUENCE_LSTM=LEVELS, UNIDIRECTIONAL_SEQUENCE_LSTM_extras=REAL, LSTM=REAL)
def lstm(w: Writer, name: str) -> None:
    r, has_extras, name = w.r, name != "UNIDIRECTIONAL_SEQUENCE_LSTM", name.removesuffix("_extras")
    coupled, peeps, projects, norms = (has_extras and r.random() < 0.5 for _ in range(4))
    batch, units, is_time_major = r.randint(1, 2), r.randint(2, 6), r.random() < 0.5
    front = [batch] if name == "LSTM" else [3, batch] if is_time_major else [batch, 3]
    x, width = w.input([*front, 5]), 3 if projects else units

    def for_gates(make: Callable[[int], int], is_wanted: bool = True, count: int = 4) -> list[int]:
        return [make(k) if is_wanted and (k or not coupled) else -1 for k in range(count)]

    weights = for_gates(lambda _: w.weights([units, 5]))
    hidden = w.variable([batch, width], "", w.encoding(1))
    cell = None if w.is_real else (2.0 ** -r.randint(10, 15), 0)
    inputs = [x, *weights, *for_gates(lambda _: w.weights([units, width]))]
    inputs += for_gates(lambda _: w.weights([units]), peeps, 3)
    inputs += for_gates(lambda gate: w.bias(units, x, weights[gate]))
    inputs += [w.weights([width, units]), w.weights([width])] if projects else [-1, -1]
    inputs += [hidden, w.variable([batch, units], REAL if w.is_real else "int16", cell)]
    inputs += for_gates(lambda _: w.weights([units]), norms)
    limits = (4, r.choice([0, 0.7, 10]), 0.5 * projects)
    options = schema.UnidirectionalSequenceLSTMOptionsT(*limits, is_time_major)
    options = schema.LSTMOptionsT(*limits) if name == "LSTM" else options
    w.apply(name, inputs, options, shape=[*front, width], encoding=w.encoding_of(hidden))


@case(DETECTION=BYTES, DETECTION_regular=BYTES)
def detection(w: Writer, name: str) -> None:
    count, classes, most = 60, w.r.randint(2, 4), w.r.randint(3, 8)
    anchors = w.numbers.uniform([0, 0, 0.3, 0.3], [1, 1, 0.6, 0.6], [count, 4])
    levels = None if w.is_real else (0.02, 0)
    inputs = [w.input([1, count, 4], "", levels), w.input([1, count, classes + 1], "", levels)]
    if levels:  # whose scores tie
        for x in inputs:
            w.apply("DEQUANTIZE", [x], dtype=REAL)
        inputs, w.graph.outputs = w.graph.outputs, []
    inputs.append(w.constant(anchors, REAL))
    shapes = [[1, most, 4], [1, most], [1, most], [1]]
    w.operator("CUSTOM", inputs, [w.tensor(shape, REAL) for shape in shapes])
    is_regular = name.endswith("regular")
    options = {
        **{"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0},
        **{"max_detections": most, "max_classes_per_detection": 1, "num_classes": classes},
        "nms_score_threshold": w.r.choice([0.3, 2.2]) if is_regular else 0.1,
        "nms_iou_threshold": w.r.uniform(0.2, 0.5),
        "use_regular_nms": is_regular,
        "detections_per_class": w.r.randint(1, most),
    }
    w.model.operatorCodes[-1].customCode = b"TFLite_Detection_PostProcess"
    w.graph.operators[-1].customOptions = np.frombuffer(flexbuffers.Dumps(options), np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=10, help="of each case and type")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, dtype, write in CASES:
        for seed in range(options.count):
            title = f"{name.lower()}_{dtype}_{seed}"
            writer = Writer(title, dtype)
            write(writer, name)
            (options.folder / f"{title}.tflite").write_bytes(writer.finish())


if __name__ == "__main__":
    main()
