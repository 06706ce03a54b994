"""Single ONNX nodes with random shapes and attributes, beyond those of the backend tests.

ONNX Runtime judges them, except where it departs from the specification or refuses a valid node.
There a comment says how, and ONNX's reference evaluator or an equivalent node is the judge.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx
from cases import Case
from onnx import helper, numpy_helper
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS


@dataclass
class Fixed:
    """An input that is an initializer."""

    array: np.ndarray


def ints(values: object) -> Fixed:
    return Fixed(np.array(values, np.int64))


def reals(values: object) -> Fixed:
    return Fixed(np.array(values, np.float32))


def declare(name: str, value: np.ndarray, has_names: bool) -> onnx.ValueInfoProto:
    """Sizes above 1 may be named after their values, so that a run can leave them open."""
    shape = [f"n{size}" if has_names and size > 1 else size for size in value.shape]
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)


def node(op: str, opset: int, *inputs: object, outputs: int = 1, **attributes: object) -> Case:
    names = ["" if value is None else f"x{k}" for k, value in enumerate(inputs)]
    pairs = list(zip(names, inputs, strict=True))
    feeds = {name: value for name, value in pairs if isinstance(value, np.ndarray)}
    results = [f"y{k}" for k in range(outputs)]
    domain, _, op = op.rpartition(".")
    graph = helper.make_graph(
        [helper.make_node(op, names, results, domain=domain, **attributes)],
        op,
        [declare(name, value, True) for name, value in feeds.items()],
        [onnx.ValueInfoProto(name=name) for name in results],
        [numpy_helper.from_array(v.array, name) for name, v in pairs if isinstance(v, Fixed)],
    )
    opsets = [helper.make_opsetid(domain, opset)]
    return Case(helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds)


class Draw:
    def __init__(self, seed: list[int]):
        self.random = np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def flag(self) -> int:
        return self.pick(0, 1)

    def number(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def numbers(self, count: int, low: int, high: int) -> list[int]:
        return [self.number(low, high) for _ in range(count)]

    def floats(self, *shape: int) -> np.ndarray:
        return self.random.standard_normal(shape).astype(np.float32)

    def whole(self, shape, low: int, high: int, dtype=np.int64) -> np.ndarray:
        return np.asarray(self.random.integers(low, high + 1, shape)).astype(dtype)

    def tensor(self, least_rank: int = 1) -> np.ndarray:
        return self.floats(*self.numbers(self.number(least_rank, 4), 1, 6))

    def axis(self, x: np.ndarray) -> int:
        return self.number(-x.ndim, x.ndim - 1)

    def axes(self, x: np.ndarray) -> list[int]:
        chosen = self.random.permutation(x.ndim)[: self.number(1, x.ndim)]
        return [int(axis) - self.flag() * x.ndim for axis in chosen]

    def window(self, spatial: int) -> dict:
        kernel = self.numbers(spatial, 1, 3)
        common = {"kernel_shape": kernel, "strides": self.numbers(spatial, 1, 3)}
        pads = [self.number(0, size - 1) for size in kernel * 2]
        if self.number(0, 3):
            return common | {"pads": pads, "dilations": self.numbers(spatial, 1, 2)}
        common["strides"] = [self.number(1, size) for size in kernel]
        return common | {"auto_pad": self.pick("VALID", "SAME_UPPER", "SAME_LOWER")}


MAKERS: list[Callable[[Draw], Case]] = []


def maker(function: Callable[[Draw], Case]) -> Callable[[Draw], Case]:
    MAKERS.append(function)
    return function


@maker
def convolution(d: Draw) -> Case:
    spatial, group, into, out = d.number(1, 3), *d.numbers(3, 1, 4)
    window = d.window(spatial)
    x = d.floats(d.number(1, 2), group * into, *d.numbers(spatial, 5, 9))
    op = d.pick("Conv", "ConvTranspose")
    channels = (group * out, into) if op == "Conv" else (group * into, out)
    w = Fixed(d.floats(*channels, *window["kernel_shape"]))
    return node(op, 19, x, w, Fixed(d.floats(group * out)), group=group, **window)


@maker
def pool(d: Draw) -> Case:
    spatial = d.number(1, 3)
    x = d.floats(*d.numbers(2, 1, 3), *d.numbers(spatial, 5, 9))
    window = d.window(spatial)
    if "pads" in window:
        window["ceil_mode"] = d.flag()
    if d.flag():
        return node("MaxPool", 19, x, outputs=2, storage_order=d.flag(), **window)
    if d.flag():
        return node("LpPool", 19, x, p=d.number(1, 3), **window)
    counts_pads = d.flag()  # it miscounts pads that differ
    case = node("AveragePool", 19, x, count_include_pad=counts_pads, **window)
    if not (counts_pads and window.get("ceil_mode")):  # there the reference shifts the windows
        return case.by_reference(counts_pads)
    pads = window.pop("pads")
    padded = np.pad(x, [(0, 0), (0, 0), *zip(pads[:spatial], pads[spatial:], strict=True)])
    kept = tuple(map(slice, case.expected()[0].shape))
    return case.like(node("AveragePool", 19, padded, **window), lambda y: [y[kept]])


@maker
def overhanging_pool(d: Draw) -> Case:
    sizes, strides = np.array(d.numbers(2, 1, 4)), np.array(d.numbers(2, 2, 4))
    kernel = sizes + [d.number(0, stride - 1) for stride in strides]
    window = {"kernel_shape": kernel.tolist(), "strides": strides.tolist(), "ceil_mode": 1}
    x = d.floats(2, d.number(1, 20), *sizes)
    return node(d.pick("MaxPool", "AveragePool", "LpPool"), 19, x, **window)


@maker
def same_padding(d: Draw) -> Case:
    """ONNX Runtime refuses dilations here, and the reference miscounts the pads."""
    sizes, kernel, strides, dilations = (np.array(d.numbers(2, 1, most)) for most in [9, 3, 4, 2])
    x, w = d.floats(1, 2, *sizes), Fixed(d.floats(3, 2, *kernel))
    window = {"strides": strides.tolist(), "dilations": dilations.tolist()}
    total = np.maximum((sizes - 1) // strides * strides + (kernel - 1) * dilations + 1 - sizes, 0)
    is_lower = d.flag()
    before = (total + is_lower) // 2
    case = node("Conv", 19, x, w, auto_pad="SAME_LOWER" if is_lower else "SAME_UPPER", **window)
    return case.like(
        node("Conv", 19, x, w, pads=[*before.tolist(), *(total - before).tolist()], **window)
    )


@maker
def quantized_product(d: Draw) -> Case:
    def scale(*shape: int) -> Fixed:
        return reals(2.0 ** -d.whole(shape, 4, 6))

    def zero(*shape: int) -> Fixed:
        return Fixed(d.whole(shape, 0, 255, np.uint8))

    rows, depth, out = d.numbers(3, 1, 9)
    if d.flag():
        a, b = d.whole((2, rows, depth), 0, 255, np.uint8), zero(depth, out)
        if d.flag():
            return node("MatMulInteger", 13, a, b, zero(), zero(out))
        return node(
            "QLinearMatMul", 13, a, scale(), zero(), b, scale(out), zero(out), reals(1), zero()
        )
    window = d.window(2)
    x, w = d.whole((1, depth, 6, 7), 0, 255, np.uint8), zero(out, depth, *window["kernel_shape"])
    bias = Fixed(d.whole(out, -999, 999, np.int32))
    operands = x, scale(), zero(), w, scale(out), zero(), reals(1), zero(), bias
    return node("QLinearConv", 13, *operands, **window)


@maker
def quantize(d: Draw) -> Case:
    x = d.tensor()
    axis, block = d.axis(x), d.number(0, 3)
    shape = list(x.shape)
    shape[axis] = -(-shape[axis] // max(block, 1))
    is_single = block and np.prod(shape) == 1  # it refuses a single block
    shape = shape if block else x.shape[axis]
    scale = reals(2.0 ** -d.whole(shape, 2, 8))
    zero = Fixed(d.whole(shape, 0, 99, d.pick(np.int8, np.uint8, np.int16)))
    op, x = d.pick(
        ("QuantizeLinear", x), ("DequantizeLinear", d.whole(x.shape, 0, 127, zero.array.dtype))
    )
    return node(op, 21, x, scale, zero, axis=axis, block_size=block).by_reference(is_single)


@maker
def resize(d: Draw) -> Case:
    x = d.floats(1, 2, *d.pick([4, 8], [8, 6], [6, 6]))
    scales = [1, 1, d.pick(0.5, 1.5, 2, 4), d.pick(0.5, 1, 2, 2.5)]
    mode = d.pick("nearest", "linear", "cubic")
    if mode != "cubic" and not d.number(0, 4):
        return node("Resize", 10, x, reals(scales), mode=mode)
    mappings = ["half_pixel", "asymmetric", "pytorch_half_pixel", "half_pixel_symmetric"]
    options = {"mode": mode, "coordinate_transformation_mode": d.pick(*mappings)}
    if mode == "nearest":
        options["nearest_mode"] = d.pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
        return node("Resize", 19, x, None, reals(scales), **options)
    options["coordinate_transformation_mode"] = d.pick(*mappings, "align_corners")
    options["exclude_outside"] = d.flag() if mode == "cubic" else 0
    return node("Resize", 19, x, None, None, ints([1, 2, *d.numbers(2, 2, 13)]), **options)


@maker
def resize_unevenly(d: Draw) -> Case:
    """ONNX Runtime copies an axis whose size stays."""
    x = d.floats(1, 2, *d.numbers(2, 3, 7))
    scales = reals([1, 1, *(d.pick(0.75, 1.125, 1.25, 1.75, 2.5) for _ in range(2))])
    mode = d.pick("nearest", "linear", "cubic")
    mapping = d.pick("half_pixel", "asymmetric", "align_corners")
    options = {"mode": mode, "coordinate_transformation_mode": mapping}
    if mode != "nearest":
        options |= {"antialias": d.flag(), "exclude_outside": d.flag() if mode == "cubic" else 0}
    return node("Resize", 19, x, None, scales, **options).by_reference()


@maker
def grid_sample(d: Draw) -> Case:
    mode = d.pick("nearest", "linear", "cubic")
    spatial = 2 if mode == "cubic" else d.number(2, 3)
    x = d.floats(2, 3, *d.numbers(spatial, 2, 6))
    grid = d.floats(2, *d.numbers(spatial, 1, 5), spatial)
    padding, corners = d.pick("zeros", "reflection", "border"), d.flag()
    case = node("GridSample", 20, x, grid, mode=mode, padding_mode=padding, align_corners=corners)
    if mode != "cubic" or padding != "border":
        return case
    # Both clamp the coordinate, each in its own way. PyTorch clamps each cell that is read.
    margin, sizes = 32, np.array(x.shape[:1:-1], np.float32) - corners
    padded = np.pad(x, [(0, 0), (0, 0), (margin, margin), (margin, margin)], "edge")
    shrunk = grid * sizes / (sizes + 2 * margin)
    return case.like(node("GridSample", 20, padded, shrunk, mode=mode, align_corners=corners))


@maker
def regions(d: Draw) -> Case:
    x, corners = d.floats(2, 3, 9, 8), np.sort(d.floats(5, 2, 2) * 5 + 6, axis=1).reshape(5, 4)
    images, height, width = d.whole(5, 0, 1), d.number(1, 4), d.number(1, 4)
    if d.flag():
        rois = np.column_stack([images, corners]).astype(np.float32)
        return node("MaxRoiPool", 16, x, rois, pooled_shape=[height, width], spatial_scale=0.5)
    options = {"output_height": height, "output_width": width, "sampling_ratio": d.number(0, 2)}
    options["mode"] = d.pick("avg", "max")
    return node("RoiAlign", d.pick(10, 16), x, corners, images, spatial_scale=0.5, **options)


@maker
def reduce(d: Draw) -> Case:
    x = d.tensor()
    kind = d.pick("Sum", "Prod", "Max", "Min", "Mean", "L1", "L2", "SumSquare", "LogSumExp")
    if kind != "LogSumExp" and d.flag():
        x = d.whole(x.shape, -1, 1 if kind == "Prod" else 9, np.int32)
    if d.flag():
        return node("Reduce" + kind, 11, x, axes=d.axes(x), keepdims=d.flag())
    return node("Reduce" + kind, 18, x, d.pick(None, ints(d.axes(x))), keepdims=d.flag())


@maker
def along_axis(d: Draw) -> Case:
    x = d.tensor()
    op = d.pick("Softmax", "LogSoftmax", "Hardmax", "ArgMax", "ArgMin", "Flatten", "CumSum")
    if op == "CumSum":
        return node(op, 14, x, ints(d.axis(x)), exclusive=d.flag(), reverse=d.flag())
    return node(op, d.pick(11, 13), x.round(), axis=d.axis(x))


@maker
def normalize(d: Draw) -> Case:
    x = d.floats(d.number(1, 3), 6, *d.numbers(2, 2, 5))
    scale, bias, mean = (Fixed(d.floats(6)) for _ in range(3))
    return d.pick(
        node("BatchNormalization", d.pick(7, 9, 15), x, scale, bias, mean, reals(range(1, 7))),
        node("InstanceNormalization", 13, x, scale, bias),
        node("GroupNormalization", 21, x, scale, bias, num_groups=d.pick(1, 2, 3)),
        node("LayerNormalization", 17, x, d.floats(*x.shape[2:]), axis=2, outputs=3),
        node("RMSNormalization", 23, x, d.floats(x.shape[3])),
        node("LpNormalization", 13, x, axis=d.axis(x), p=d.number(1, 2)),
        node("LRN", 13, x, size=d.pick(1, 3, 5), alpha=0.3),
    )


@maker
def slices(d: Draw) -> Case:
    x = d.tensor()
    axes = d.axes(x)
    starts = d.numbers(len(axes), -8, 7)
    ends = [d.pick(d.number(-8, 8), -(2**63), 2**40) for _ in axes]
    steps = [d.pick(1, 2, 3, -1, -2) for _ in axes]
    return node("Slice", 13, x, ints(starts), ints(ends), ints(axes), ints(steps))


@maker
def pad(d: Draw) -> Case:
    x, mode = d.tensor(), d.pick("constant", "reflect", "edge", "wrap")
    axes = d.axes(x)
    is_wide = d.flag()  # it reflects and wraps just once, and the reference reflects just once
    pads = [d.number(0, 13 if is_wide else x.shape[axis] - 1) for axis in axes * 2]
    case = node("Pad", 19, x, ints(pads), d.floats(), ints(axes), mode=mode)
    if not is_wide or mode != "reflect":
        return case.by_reference(is_wide)
    widths = np.zeros((x.ndim, 2), int)
    widths[axes] = np.reshape(pads, (2, -1)).T
    return case.like(node("Identity", 19, np.pad(x, widths, mode)))


@maker
def crop_and_pad(d: Draw) -> Case:
    """The crop comes first. ONNX Runtime wraps around the cells that it removes."""
    x, mode = d.floats(*d.numbers(2, 5, 8)), d.pick("constant", "reflect", "edge", "wrap")
    pads = d.numbers(2, -2, 0) + d.numbers(2, -1, 2)
    return node("Pad", 19, x, ints(d.pick(pads, pads[::-1])), mode=mode).by_reference()


@maker
def index(d: Draw) -> Case:
    x = d.tensor()
    axis, width = d.axis(x), d.number(1, x.ndim)
    size, reduction = x.shape[axis], d.pick("add", "mul", "max", "min")
    picks = d.whole([d.number(1, n) for n in x.shape], -size, size - 1)
    rows = np.stack([d.whole((2, 3), -n, n - 1) for n in x.shape[:width]], -1)
    updates = d.floats(*picks.shape)
    return d.pick(
        node("Gather", 13, x, d.whole(d.numbers(d.number(0, 2), 1, 3), -size, size - 1), axis=axis),
        node("GatherElements", 13, x, picks, axis=axis),
        node("ScatterElements", 18, x, picks, updates, axis=axis, reduction=reduction),
        node("GatherND", 13, x, rows),
        node("ScatterND", 18, x, rows, d.floats(2, 3, *x.shape[width:]), reduction=reduction),
        node("OneHot", 11, picks, ints(size), d.floats(2), axis=axis),
    )


@maker
def select(d: Draw) -> Case:
    x = (d.tensor() * d.pick(0.2, 1, 5)).round() + 0
    axis = d.axis(x)
    size, along = x.shape[axis], d.pick({}, {"axis": axis})
    return d.pick(
        node("NonZero", 13, x),
        node("Compress", 13, x, d.floats(d.number(1, size)) > 0, **along),
        node("Unique", 13, x, outputs=4, sorted=d.flag(), **along),
        node("TopK", 13, x, ints([d.number(1, size)]), outputs=2, axis=axis, largest=d.flag()),
    )


@maker
def suppress(d: Draw) -> Case:
    images, classes, count = d.number(1, 2), d.number(1, 3), d.number(1, 30)
    boxes, scores = abs(d.floats(images, count, 4)), d.floats(images, classes, count).round(1)
    most = d.whole(1, 0, 12)
    limits = d.pick(most, Fixed(most)), reals([d.pick(0, 0.2, 0.5)]), d.pick(None, reals([0]))
    return node("NonMaxSuppression", 13, boxes, scores, *limits, center_point_box=d.flag())


@maker
def fourier(d: Draw) -> Case:
    x = d.floats(2, d.number(8, 40), d.number(1, 2))
    onesided, length = d.flag() if x.shape[2] == 1 else 0, d.number(2, 8)
    if d.flag():
        inverse = 0 if onesided else d.flag()
        change = d.pick(0, length, 1 - length)  # it mistakes a signal that is cut short
        size = ints(x.shape[1] + change) if change else None
        return node("DFT", 17, x, size, inverse=inverse, onesided=onesided).by_reference(change < 0)
    real = x[..., :1].copy()
    return node("STFT", 17, real, ints(d.number(1, 3)), d.floats(length), onesided=onesided)


@maker
def algebra(d: Draw) -> Case:
    m, k, n = d.numbers(3, 1, 20)
    flip_a, flip_b = d.flag(), d.flag()
    a, b = d.floats(*[m, k][:: 1 - 2 * flip_a]), d.floats(*[k, n][:: 1 - 2 * flip_b])
    c = d.pick(None, d.floats(), d.floats(n), d.floats(m, 1), d.floats(m, n))
    return d.pick(
        node(
            "Gemm",
            13,
            a,
            d.pick(b, Fixed(b)),
            c,
            alpha=0.5,
            beta=-2.0,
            transA=flip_a,
            transB=flip_b,
        ),
        node("MatMul", 13, d.floats(*d.pick([k], [3, 1, m, k])), d.floats(*d.pick([k], [2, k, n]))),
        node("Det", 13, d.floats(2, *[d.number(1, 6)] * 2)),
        node("Trilu", 14, a, d.whole((), -4, 4), upper=d.flag()),
    )


@maker
def attention(d: Draw) -> Case:
    heads, share, queries, keys, width = d.numbers(5, 1, 4)
    q, is_causal = d.floats(2, heads * share, queries, width), d.flag()
    k, v, past_k, past_v = (d.floats(2, heads, size, width) for size in [keys, keys, 3, 3])
    mask = d.pick(None, d.floats(queries, keys + 3), d.floats(2, 1, queries, keys + 3))
    case = node("Attention", 23, q, k, v, mask, past_k, past_v, outputs=3, is_causal=is_causal)
    return case.by_reference(is_causal and queries == 1)  # it lets a single query see every key


@maker
def hidden_keys(d: Draw) -> Case:
    """Every way to hide a key, at once. ONNX Runtime refuses a mask that is short."""
    heads, share, queries, keys, width = d.numbers(5, 1, 5)
    q = d.floats(2, heads * share, queries, width)
    k, v, past_k, past_v = (d.floats(2, heads, size, width) for size in [keys, keys, 3, 3])
    cache = d.pick([], [past_k, past_v], [None, None, d.whole([2], 0, keys)])
    bias = d.floats(*d.pick([], [2, 1], [heads * share]), queries, d.number(1, keys))
    mask = d.pick(None, bias > 0, np.where(bias > 0, bias, -np.inf).astype(np.float32))
    options = {"is_causal": d.flag(), "softcap": d.pick(0.0, 1.5)}
    options |= {f"{side}_window_size": d.number(-1, 2) for side in ["left", "right"]}
    options["qk_matmul_output_mode"] = d.number(1 if options["softcap"] else 0, 3)
    return node("Attention", 25, q, k, v, mask, *cache, outputs=4, **options).by_reference()


@maker
def with_state(d: Draw) -> Case:
    """ONNX Runtime lacks opset 29, here and in the next three."""
    batch, tokens, heads, share, rows, columns = d.numbers(6, 1, 4)
    if d.flag():
        dilation = d.number(1, 3)
        x, w = d.floats(batch, rows, tokens), Fixed(d.floats(rows, 1, columns))
        past = d.pick(None, d.floats(batch, rows, (columns - 1) * dilation))
        options = {"dilation": dilation, "activation": d.pick("none", "silu")}
        operands = x, w, d.pick(None, d.floats(rows)), past
        return node("CausalConvWithState", 29, *operands, outputs=2, **options).by_reference()
    queries, values = d.pick((heads * share, 0), (heads, heads * share))
    states, rule = values or heads, d.pick("linear", "gated", "delta", "gated_delta")
    q, k, v, decay, beta = (
        d.floats(batch, tokens, size) / 2
        for size in [queries * rows, heads * rows, states * columns]
        + [states * d.pick(1, rows), d.pick(1, states)]
    )
    past = d.pick(None, d.floats(batch, states, rows, columns))
    operands = q, k, v, past, decay if "gated" in rule else None, beta if "delta" in rule else None
    options = {"q_num_heads": queries, "kv_num_heads": heads, "v_num_heads": values}
    case = node("LinearAttention", 29, *operands, outputs=3, update_rule=rule, **options)
    return case.by_reference()


@maker
def packing(d: Draw) -> Case:
    radix, bits = d.number(2, 256), d.number(1, 8)
    longest = int(62 / np.log2(radix))
    code = d.pick({"bits": bits}, {"radix": radix, "group_size": d.number(1, longest)})
    x = d.whole(d.numbers(d.number(1, 3), 1, 19), 0, code.get("radix", 2**bits) - 1, np.uint8)
    axis = d.axis(x)
    case = node("Pack", 29, x, axis=axis, output_type=d.pick(2, 12), **code).by_reference()
    if d.flag():
        return case
    return node(
        "Unpack", 29, *case.expected(), ints(x.shape[axis]), axis=axis, **code
    ).by_reference()


@maker
def gguf(d: Draw) -> Case:
    name = d.pick(*GGUF_FORMATS)
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    x = d.whole([6 * size], 0, 255, np.uint8)
    case = node("DequantizePacked", 29, d.pick(x, Fixed(x)), format=name, shape=[3, 2 * elements])
    return case.by_reference()


@maker
def newest(d: Draw) -> Case:
    x, (groups, rows, depth, width) = d.tensor(), d.numbers(4, 1, 9)
    axis, flip = d.axis(x), d.flag()
    data = d.pick(x, d.whole(x.shape, -99, 99, d.pick(np.int8, np.int64, np.uint8)))
    picks = d.whole([d.number(1, n) for n in x.shape], -x.shape[axis], x.shape[axis] - 1)
    updates = d.whole(picks.shape, -99, 99, data.dtype)
    w = d.floats(groups, *[depth, width][:: 1 - 2 * flip])
    grouped = d.floats(rows, depth), Fixed(w), d.whole((rows, 2), 0, groups - 1)
    return d.pick(
        node("LogCumSumExp", 29, d.floats(3, d.number(1, 300)) * 50, axis=1),
        node("ScatterElements", 29, data, picks, updates, axis=axis, reduction="mean"),
        node("GroupedMatMul", 29, *grouped, d.pick(None, d.floats(groups, width)), transB=flip),
        node("Gemm", 29, x, d.floats(x.shape[-1], width), d.floats(width), beta=0.5),
        node(d.pick("GeGLU", "SwiGLU"), 29, x * 3, d.floats(*x.shape)),
        node("Mod", 28, x.round(1), d.floats(x.shape[-1])),
    ).by_reference()


@maker
def elementwise(d: Draw) -> Case:
    dtype = d.pick(np.int32, np.int64, np.uint8, np.float16, np.float32, np.float64)
    shape = d.numbers(3, 1, 9)
    a = d.whole(shape, -99, 99, dtype)
    b = (d.whole([d.pick(1, size) for size in shape[1:]], 1, 9) * d.pick(1, -1)).astype(dtype)
    if d.flag():
        return node("Mod", 19, a, b, fmod=d.flag() if a.dtype.kind != "f" else 1)
    return node(d.pick("Add", "Sub", "Mul", "Div", "Min", "Max", "Less", "Equal"), 19, a, b)


@maker
def recurrent(d: Draw) -> Case:
    op, gates, functions = d.pick(("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))
    steps, batch, features = d.numbers(3, 1, 6)
    units = d.number(1, 20)
    direction = d.pick("forward", "reverse", "bidirectional")
    sides = 2 if direction == "bidirectional" else 1
    inputs = [
        d.floats(steps, batch, features),
        Fixed(d.floats(sides, gates * units, features) / 2),
        Fixed(d.floats(sides, gates * units, units) / 4),
        d.pick(None, Fixed(d.floats(sides, 2 * gates * units))),
        d.pick(None, d.whole([batch], 1, steps, np.int32)),
        d.pick(None, d.floats(sides, batch, units)),
    ]
    attributes = {"hidden_size": units, "direction": direction}
    if op == "LSTM":
        inputs += [d.floats(sides, batch, units), d.pick(None, d.floats(sides, 3 * units))]
        attributes["input_forget"] = d.flag()
    if op == "GRU":
        attributes["linear_before_reset"] = d.flag()
    if d.flag():
        attributes["clip"] = 0.75
    if d.flag():
        attributes["activations"] = ["HardSigmoid", "Softsign", "Tanh"][:functions] * sides
        attributes["activation_alpha"] = [0.25, 0.125][:sides]
        attributes["activation_beta"] = [0.5, 0.25][:sides]
    return node(op, 14, *inputs, outputs=3 if op == "LSTM" else 2, **attributes)


@maker
def batch_first(d: Draw) -> Case:
    """ONNX Runtime has no such layout, and the reference mistakes the shape of the state."""
    op, gates = d.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    batch, steps, features, units = d.numbers(4, 1, 6)
    w, r = (Fixed(d.floats(1, gates * units, size) / 2) for size in [features, units])
    x = d.floats(batch, steps, features)
    plain = node(op, 14, x.swapaxes(0, 1).copy(), w, r, outputs=2, hidden_size=units)
    case = node(op, 14, x, w, r, outputs=2, hidden_size=units, layout=1)
    return case.like(plain, lambda y, h: [y.transpose(2, 0, 1, 3), h.swapaxes(0, 1)])


@maker
def batched_scan(d: Draw) -> Case:
    batch, steps, width = d.numbers(3, 1, 4)
    total, item, result, copy = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [width]) for name in "tirc"
    )
    nodes = [helper.make_node("Sub", ["i", "t"], ["r"]), helper.make_node("Neg", ["r"], ["c"])]
    body = helper.make_graph(nodes, "body", [total, item], [result, copy])
    lengths = d.pick(None, d.whole([batch], 1, steps))
    operands = lengths, d.floats(batch, width), d.floats(batch, steps, width)
    options = {"body": body, "num_scan_inputs": 1, "directions": [d.flag()]}
    return node("Scan", 8, *operands, outputs=2, **options)
