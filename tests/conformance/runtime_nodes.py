"""Single nodes of ONNX Runtime's own operators, with random shapes, attributes and inputs.

Its CPU provider defines them, and judges them all.
"""

from collections.abc import Callable
from dataclasses import replace

import ml_dtypes
import numpy as np
import onnx
from cases import Case
from onnx import helper
from random_nodes import Draw, Fixed, node

MAKERS: list[Callable[[Draw], Case]] = []


def maker(function: Callable[[Draw], Case]) -> Callable[[Draw], Case]:
    MAKERS.append(function)
    return function


def own(op: str, *inputs: object, **attributes: object) -> Case:
    """An attribute that is None is left out."""
    while inputs[-1] is None:
        inputs = inputs[:-1]
    return node(f"com.microsoft.{op}", 1, *inputs, **attributes)


def maybe(d: Draw, value):
    return value if d.flag() else None


def rarely(d: Draw, value):
    return None if d.number(0, 3) else value


def halved(value: object) -> object:
    if isinstance(value, Fixed):
        return Fixed(halved(value.array))
    is_float = isinstance(value, np.ndarray) and value.dtype == np.float32
    return value.astype(np.float16) if is_float else value


def any_float(d: Draw, op: str, *inputs: object, **attributes: object) -> Case:
    """One in four is in float16. The default domain then gives ONNX Runtime its casts."""
    if d.number(0, 3):
        return own(op, *inputs, **attributes)
    case = own(op, *map(halved, inputs), **attributes)
    case.model.opset_import.append(helper.make_opsetid("", 21))
    return case


def without_outputs(case: Case, *positions: int) -> Case:
    graph = case.model.graph
    for position in sorted(positions, reverse=True):
        graph.node[0].output[position] = ""
        del graph.output[position]
    return case


def weights(d: Draw, *shape: int) -> Fixed:
    return Fixed(d.floats(*shape) / 2)


def scales(d: Draw, *shape: int) -> Fixed:
    return Fixed(np.asarray(d.random.uniform(0.005, 0.02, shape), np.float32))


def octets(d: Draw, *shape: int) -> Fixed:
    return Fixed(d.whole(shape, 0, 255, np.uint8))


def levels(d: Draw, dtype, *shape: int) -> Fixed:
    """Of 7 bits, since ONNX Runtime's sums of pairs saturate on some CPUs."""
    low = -64 if dtype == np.int8 else 0
    return Fixed(d.whole(shape, low, low + 127, dtype))


@maker
def own_activation(d: Draw) -> Case:
    x = np.clip(2 * d.tensor(), -3, None)  # further out, 1 + tanh cancels
    bias = weights(d, x.shape[-1])
    op = d.pick("Gelu", "BiasGelu", "FastGelu", "QuickGelu")
    if op == "QuickGelu":
        return any_float(d, op, x, alpha=d.pick(None, 1.0, -0.5))
    if op == "Gelu":  # in float16 it rounds several times
        x = halved(x) if d.flag() else x
        return own(op, x).like(own(op, x.astype(np.float32)), lambda y: [y.astype(x.dtype)])
    return any_float(d, op, x, bias if op == "BiasGelu" else maybe(d, bias))


@maker
def fused_convolution(d: Draw) -> Case:
    spatial, group, into, out = d.number(1, 3), *d.numbers(3, 1, 3)
    window = d.window(spatial) | {"group": group}
    x = d.floats(d.number(1, 2), group * into, *d.numbers(spatial, 5, 8))
    w, bias = weights(d, group * out, into, *window["kernel_shape"]), weights(d, group * out)
    shape = node("Conv", 19, x, w, **window).expected()[0].shape
    name, parameters = d.pick(
        *[(name, None) for name in (None, "Relu", "Tanh", "Sigmoid", "HardSwish")],
        ("LeakyRelu", [0.3]), ("Clip", [-0.5, 1.0]), ("HardSigmoid", [0.3, 0.4]),
    )  # fmt: skip
    inputs = x, w, maybe(d, bias), maybe(d, d.floats(*shape))
    return own("FusedConv", *inputs, activation=name, activation_params=parameters, **window)


@maker
def fused_gemm(d: Draw) -> Case:
    m, k, n = d.numbers(3, 1, 7)
    flags = {"transA": d.flag(), "transB": d.flag(), "alpha": maybe(d, 0.5), "beta": maybe(d, 2.0)}
    a = d.floats(*((k, m) if flags["transA"] else (m, k)))
    b = weights(d, *((n, k) if flags["transB"] else (k, n)))
    name, *parameters = d.pick(
        *[[name] for name in ("Relu", "Tanh", "Sigmoid", "Softplus", "Softsign")],
        *[[name, "alpha"] for name in ("LeakyRelu", "Elu", "Celu", "ThresholdedRelu")],
        ["HardSigmoid", "alpha", "beta"], ["Selu", "alpha", "gamma"],
    )  # fmt: skip
    flags |= {f"activation_{key}": d.number(1, 9) / 10 for key in parameters}
    c = maybe(d, weights(d, *d.pick((n,), (m, 1), (m, n), ())))
    return own("FusedGemm", a, b, c, activation=name, **flags)


@maker
def fused_matmul(d: Draw) -> Case:
    m, k, n = d.numbers(3, 1, 6)
    batch = d.numbers(d.number(0, 2), 1, 3)
    flags, operands = {"alpha": maybe(d, 0.25)}, []
    for side, sizes in [("A", [m, k]), ("B", [k, n])]:
        flags[f"trans{side}"] = d.flag()
        rows, columns = sizes[::-1] if flags[f"trans{side}"] else sizes
        if batch and d.flag():
            flags[f"transBatch{side}"] = 1
            operands.append(d.floats(rows, *batch, columns))
        else:
            operands.append(d.floats(*batch, rows, columns))
    is_old = len(flags) == 3 and d.flag()
    return any_float(d, "TransposeMatMul" if is_old else "FusedMatMul", *operands, **flags)


@maker
def simplified_norm(d: Draw) -> Case:
    x = d.tensor()
    axis = d.axis(x)
    op, outputs = d.pick(("SimplifiedLayerNormalization", 2), ("LayerNormalization", 3))
    inputs = [x, weights(d, *x.shape[axis:])]
    inputs = inputs if d.number(0, 3) else map(halved, inputs)
    return node(op, 14, *inputs, outputs=d.number(1, outputs), axis=axis, epsilon=maybe(d, 0.1))


@maker
def skip_norm(d: Draw) -> Case:
    x = d.floats(*d.numbers(d.number(1, 2), 1, 4), d.number(4, 20))
    skip = d.floats(*d.pick(x.shape, x.shape[-2:], (1,) * (x.ndim - 2) + x.shape[-2:]))
    gamma, beta, bias = (weights(d, x.shape[-1]) for _ in range(3))
    op, *rest = d.pick(
        ("SkipLayerNormalization", maybe(d, beta)), ["SkipSimplifiedLayerNormalization"]
    )
    outputs = d.pick(1, 4, 4)
    inputs = x, skip, gamma, *rest, maybe(d, bias)
    case = any_float(d, op, *inputs, outputs=outputs, epsilon=maybe(d, 0.1))
    return without_outputs(case, 1, 2) if outputs == 4 and d.flag() else case


@maker
def embed_norm(d: Draw) -> Case:
    batch, tokens, width = d.number(1, 3), d.number(1, 6), d.number(4, 12)
    ids, segments, positions = (d.whole((batch, tokens), 0, top, np.int32) for top in (10, 1, 9))
    mask = np.arange(tokens) < d.whole((batch, 1), 0, tokens)
    mask, segments, epsilon = maybe(d, mask.astype(np.int32)), maybe(d, segments), maybe(d, 0.1)
    shapes = [(11, width), (10, width), segments is not None and (2, width), (width,), (width,)]

    def each(make):
        return [make(shape) if shape else None for shape in shapes]

    if not d.number(0, 2):
        inputs = *each(lambda shape: octets(d, *shape)), mask
        parameters = *each(lambda _: scales(d)), *each(lambda _: octets(d))
        op = "QEmbedLayerNormalization"
        return own(op, ids, segments, *inputs, *parameters, outputs=2, epsilon=epsilon)
    positions = d.pick(None, positions, positions[:1])
    inputs = ids, segments, *each(lambda shape: weights(d, *shape)), mask, positions
    return any_float(d, "EmbedLayerNormalization", *inputs, outputs=d.number(2, 3), epsilon=epsilon)


def in_float32(case: Case) -> Case:
    """The model with no accuracy_level, which lets ONNX Runtime round activations to 8 bits."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for attribute in model.graph.node[0].attribute:
        if attribute.name == "accuracy_level":
            attribute.i = 0
    return replace(case, model=model)


@maker
def n_bit_product(d: Draw) -> Case:
    bits, block, n = d.pick(2, 4, 4, 8), d.pick(16, 32, 64), d.number(1, 20)
    k = d.pick(block * d.number(1, 3), d.number(1, 3 * block))
    count = -(-k // block)
    shaped = (lambda columns: (n, columns)) if d.flag() else (lambda columns: (n * columns,))
    zeros = d.pick(None, octets(d, *shaped(-(-count * bits // 8))))
    owners = None
    if bits == 4:  # its only width with these
        zeros = d.pick(zeros, zeros, Fixed(8 + 3 * d.floats(*shaped(count))))
        owners = rarely(d, Fixed(d.random.permutation(np.arange(k, dtype=np.int32) // block)))
    a = d.floats(*d.numbers(d.number(0, 2), 1, 4), k)
    b = (
        octets(d, n, count, block * bits // 8)
        if d.number(0, 15)
        else octets(d, n, 0, block * bits // 8)
    )
    inputs = a, b, scales(d, *shaped(count)), zeros, owners, maybe(d, weights(d, n))
    sizes = {"K": k, "N": n, "bits": bits, "block_size": block}
    case = any_float(d, "MatMulNBits", *inputs, accuracy_level=maybe(d, d.number(0, 4)), **sizes)
    judge = in_float32(case)
    if owners and zeros and zeros.array.dtype == np.uint8:  # with g_idx, it ignores packed ones
        packed = zeros.array.reshape(n, -1)
        unpacked = np.stack([packed & 15, packed >> 4], 2).reshape(n, -1)[:, :count]
        tensor = next(x for x in judge.model.graph.initializer if x.name == "x3")
        tensor.CopyFrom(onnx.numpy_helper.from_array(unpacked.astype(case.feeds["x0"].dtype), "x3"))
    return case.like(judge)


@maker
def bitsandbytes_product(d: Draw) -> Case:
    k, n, block, transposes = (
        d.number(1, 40),
        d.number(1, 9),
        d.pick(16, 32, 64),
        d.number(0, 3) > 0,
    )
    a = d.floats(*d.numbers(d.number(1, 2), 1, 4), k if transposes else n)
    inputs = a, octets(d, (k * n + 1) // 2), scales(d, -(-k * n // block))
    sizes = {"K": k, "N": n, "block_size": block, "quant_type": d.flag()}
    if transposes:
        return any_float(d, "MatMulBnb4", *inputs, **sizes)
    weight = own("MatMulBnb4", np.eye(k, dtype=np.float32), *inputs[1:], **sizes)
    # It reads beyond its buffers without transB.
    return own("MatMulBnb4", *inputs, transB=0, **sizes).like(weight, lambda w: [a @ w.T])


@maker
def block_gather(d: Draw) -> Case:
    shape, block, bits = d.numbers(d.number(2, 3), 1, 5), d.pick(16, 32), d.pick(2, 4, 8)
    dtype = d.pick(
        np.uint8,
        np.uint8,
        ml_dtypes.int4,
        ml_dtypes.uint4,
        ml_dtypes.float8_e4m3fn,
        ml_dtypes.float4_e2m1fn,
    )
    is_packed = dtype == np.uint8
    along, axis = (len(shape) - 1, 0) if is_packed else d.numbers(2, 0, len(shape) - 1)
    shape[along] = 4 * d.number(1, 20)
    grid = [*shape[:along], -(-shape[along] // block), *shape[along + 1 :]]
    if is_packed:
        data, zeros = (octets(d, *s[:-1], -(-s[-1] * bits // 8)) for s in (shape, grid))
    elif "int" in dtype.__name__:
        data, zeros = (Fixed(d.whole(s, 0, 15).astype(dtype)) for s in (shape, grid))
    else:
        data, zeros = Fixed(d.floats(*shape).astype(dtype)), None
        grid = [size if at == along or d.flag() else 1 for at, size in enumerate(grid)]
        if d.flag():
            block, grid[along] = 0, 1
    indices = d.whole(
        d.numbers(d.number(0, 2), 1, 4), -shape[axis], shape[axis] - 1, d.pick(np.int32, np.int64)
    )
    return any_float(
        d, "GatherBlockQuantized", data, indices, scales(d, *grid), maybe(d, zeros),
        bits=bits if is_packed else None, block_size=block, gather_axis=axis, quantize_axis=along,
    )  # fmt: skip


@maker
def dynamic_product(d: Draw) -> Case:
    k, n, dtype = d.number(1, 20), d.number(1, 9), d.pick(np.int8, np.uint8)
    batch = d.numbers(d.number(0, 2), 1, 3)
    a = d.floats(*batch, d.number(1, 5), k) * min(d.number(0, 9), 1)
    stack = batch if d.flag() else []
    each = d.pick((), (1,), (*stack, 1, n) if stack else (n,))
    b, zero = levels(d, dtype, *stack, k, n), maybe(d, levels(d, dtype, *each))
    scale, bias = scales(d, *each), maybe(d, weights(d, n))
    if d.flag():
        return own("DynamicQuantizeMatMul", a, b, scale, zero, bias)
    signed = d.pick(np.uint8, dtype)
    a, a_zero = levels(d, signed, *a.shape).array, maybe(d, levels(d, signed))
    return own("MatMulIntegerToFloat", a, b, scales(d).array, scale, a_zero, zero, bias)


@maker
def dynamic_lstm(d: Draw) -> Case:
    steps, batch, width, units = d.numbers(4, 1, 5)
    direction = d.pick("forward", "reverse", "bidirectional")
    count, dtype = 1 + (direction == "bidirectional"), d.pick(np.int8, np.uint8)
    each = d.pick((count,), (count, 4 * units))
    zero = Fixed(np.full(each, 0 if dtype == np.int8 else d.number(50, 70), dtype))
    # Backwards, it lines sequences up by their ends, so other states share a scale than here.
    lengths = d.whole(batch if direction == "forward" else 1, 1, steps, np.int32)
    return own(
        "DynamicQuantizeLSTM", d.floats(steps, batch, width),
        *(levels(d, dtype, count, size, 4 * units) for size in (width, units)),
        maybe(d, weights(d, count, 8 * units)), maybe(d, np.resize(lengths, batch)),
        *(maybe(d, d.floats(count, batch, units)) for _ in "hc"),
        maybe(d, weights(d, count, 3 * units)), scales(d, *each), zero, scales(d, *each), zero,
        outputs=3, hidden_size=units, direction=direction, input_forget=rarely(d, 1),
        clip=rarely(d, 0.8), activations=rarely(d, ["Sigmoid", "Relu", "Softsign"] * count),
    )  # fmt: skip


@maker
def channels_last(d: Draw) -> Case:
    window, into, out = d.window(2), *d.numbers(2, 1, 4)
    x = levels(d, np.uint8, d.number(1, 2), *d.numbers(2, 5, 8), into).array
    if d.flag():
        return own("NhwcMaxPool", x, **window)
    w = levels(d, np.int8, out, into, *window["kernel_shape"])
    operands = x, scales(d), levels(d, np.uint8), w, scales(d, out), Fixed(np.zeros(out, np.int8))
    result = Fixed(np.array(0.03, np.float32)), octets(d), Fixed(d.whole(out, -99, 99, np.int32))
    return own("QLinearConv", *operands, *result, channels_last=1, **window)


def padding_mask(d: Draw, batch: int, queries: int, keys: int, is_causal: object):
    """Every query keeps a key: were all lowered by 10000, their scores would lose three digits."""
    ends = d.whole(batch, 1, keys, np.int32)
    starts = d.whole(batch, 0, 0 if is_causal else ends - 1, np.int32)
    flags = d.whole((batch, queries, keys), 0, 1, np.int32)
    flags[..., 0] = 1
    offsets = np.concatenate([ends, *[np.cumsum([0, *ends], dtype=np.int32)] * 2])
    return d.pick(ends, offsets), np.concatenate([ends, starts]), flags[:, 0], flags


def score_bias(d: Draw, batch: int, heads: int, queries: int, keys: int):
    return rarely(d, d.floats(d.pick(1, batch), d.pick(1, heads), queries, keys))


def attention_options(d: Draw, heads: int) -> dict:
    options = {"scale": maybe(d, 0.3), "mask_filter_value": rarely(d, -2.0)}
    return options | {"num_heads": heads, "unidirectional": d.flag()}


@maker
def projecting_attention(d: Draw) -> Case:
    batch, heads, tokens, size, width = *d.numbers(2, 1, 3), *d.numbers(3, 1, 6)
    options = attention_options(d, heads)
    past = maybe(d, d.floats(2, batch, heads, d.number(0, 4), size))
    keys = tokens + (0 if past is None else past.shape[3])
    mask = d.pick(None, *padding_mask(d, batch, tokens, keys, options["unidirectional"]))
    widths, options["outputs"] = [heads * size] * 3, 1 if past is None else 2
    if not d.number(0, 2):
        dtype, each = d.pick(np.int8, np.uint8), d.pick((), (sum(widths),))
        return own(
            "QAttention", levels(d, np.uint8, batch, tokens, width).array,
            levels(d, dtype, width, sum(widths)), weights(d, sum(widths)), scales(d).array,
            scales(d, *each), mask, maybe(d, levels(d, np.uint8).array),
            maybe(d, levels(d, dtype, *each)), past, **options,
        )  # fmt: skip
    if past is None and d.flag():
        options["qkv_hidden_sizes"] = widths = [*widths[:2], heads * d.number(1, 6)]
    projection = weights(d, width, sum(widths)), weights(d, sum(widths))
    inputs = (
        *projection,
        mask,
        past,
        score_bias(d, batch, heads, tokens, keys) if past is None else None,
    )
    return any_float(d, "Attention", d.floats(batch, tokens, width), *inputs, **options)


@maker
def multi_head_attention(d: Draw) -> Case:
    batch, heads, queries, size = *d.numbers(2, 1, 3), *d.numbers(2, 1, 6)
    options = attention_options(d, heads)
    keys, past = d.pick(queries, d.number(1, 6)), [None, None]
    sizes = [size, d.pick(size, d.number(1, 6))]
    k, v = (d.floats(batch, keys, heads * each) for each in sizes)
    if sizes[1] == size and not d.number(0, 2):
        k, v = d.floats(2, batch, heads, keys, size)
    elif sizes[1] == size and d.flag():
        past = d.floats(2, batch, heads, d.number(0, 4), size)
        keys, options["outputs"] = keys + past.shape[3], d.number(3, 4)
    ends, _, *flags = padding_mask(d, batch, queries, keys, True)
    case = any_float(
        d, "MultiHeadAttention", d.floats(batch, queries, heads * size), k, v,
        maybe(d, weights(d, heads * (size + sum(sizes)))), d.pick(None, ends, *flags),
        score_bias(d, batch, heads, queries, keys), *past, **options,
    )  # fmt: skip
    for output in case.model.graph.output[3:]:  # it does not infer this one's type
        output.type.tensor_type.elem_type = case.model.graph.input[0].type.tensor_type.elem_type
    return case


@maker
def attention_in_buffer(d: Draw) -> Case:
    """A past that has room to spare, and may be shared by the beams of a search."""
    batch, beams, heads, size, used = *d.numbers(3, 1, 3), *d.numbers(2, 1, 5)
    tokens, rows = d.pick(1, d.number(1, 3)), used + d.number(3, 5)
    sources = (
        maybe(d, d.whole((batch, beams, rows), 0, beams - 1, np.int32)) if tokens == 1 else None
    )
    return own(
        "MultiHeadAttention", *d.floats(3, batch * beams, tokens, heads * size),
        maybe(d, weights(d, 3 * heads * size)), None, None,
        *d.floats(2, batch * beams, heads, rows, size),
        np.array([used], np.int32), sources, outputs=3, num_heads=heads, unidirectional=d.flag(),
    )  # fmt: skip


def angle_caches(d: Draw, rows: int, pairs: int) -> list[Fixed]:
    angles = 3 * d.floats(rows, pairs)
    return [Fixed(np.cos(angles)), Fixed(np.sin(angles))]


@maker
def own_rotary_embedding(d: Draw) -> Case:
    batch, heads, tokens, pairs = d.numbers(4, 1, 4)
    turned = maybe(d, 2 * d.number(1, pairs))
    x = d.floats(*d.pick((batch, tokens, heads * 2 * pairs), (batch, heads, tokens, 2 * pairs)))
    positions = d.whole(d.pick((1,), (batch, tokens)), 0, 8)
    caches = angle_caches(d, 16, turned // 2 if turned else pairs)
    options = {"rotary_embedding_dim": turned, "num_heads": heads if turned or d.flag() else None}
    options |= {"scale": rarely(d, 2.0), "is_packed_batching": rarely(d, 1)}
    return any_float(d, "RotaryEmbedding", x, positions, *caches, interleaved=d.flag(), **options)


@maker
def group_query_attention(d: Draw) -> Case:
    """A prompt with padding, a step of several sequences, or more tokens of one."""
    shared, size = d.number(1, 2), d.pick(16, 32)
    heads = shared * d.number(1, 3)
    batch, tokens, before = d.pick(
        (d.number(1, 3), d.number(1, 5), 0),
        (d.number(1, 3), 1, d.number(1, 6)),
        (1, *d.numbers(2, 1, 5)),
    )
    total = before + tokens
    lengths = d.whole(batch, 1, total, np.int32)
    lengths[d.number(0, batch - 1)] = total
    q, k, v = (d.floats(batch, tokens, count * size) for count in (heads, shared, shared))
    past = list(d.floats(2, batch, shared, d.pick(before, before, total + d.number(0, 2)), size))
    options = {"num_heads": heads, "kv_num_heads": shared, "outputs": 3, "scale": maybe(d, 0.3)}
    options |= {"softcap": rarely(d, 1.5), "smooth_softmax": rarely(d, d.flag())}
    options |= d.pick({}, {}, {"causal": 0}, {"local_window_size": d.number(1, 5)})
    if "local_window_size" in options and not before:  # its kernels disagree on such padding
        lengths[:] = total
    if not d.number(0, 2):
        q, k, v = np.concatenate([q, k, v], 2), None, None
    elif past[0].shape[2] >= total and not d.number(0, 2):
        k, v = k[:, :0], v[:, :0]
    if not before and (k is None or k.size) and d.flag():
        past = [None, None]
    rotary = [None] * 3
    if d.flag():
        options |= {"do_rotary": 1, "rotary_interleaved": d.flag()}
        positions = rarely(d, d.whole((batch, tokens + (batch == 1) * d.flag()), 0, 9))
        rotary = [*angle_caches(d, 20, d.pick(8, size // 2)), positions]
    if not d.number(0, 3):
        options |= {"outputs": 4, "qk_output": d.number(1, 2)}
    counts = lengths - 1, d.pick(np.array(total, np.int32), Fixed(np.array([total], np.int32)))
    extras = score_bias(d, batch, heads, tokens, total), rarely(d, weights(d, heads))
    return any_float(d, "GroupQueryAttention", q, k, v, *past, *counts, *rotary, *extras, **options)


def specified_rows(case: Case, tokens: np.ndarray, cached: np.ndarray) -> Case:
    """Zeroes the rows of the result and of the presents that lie beyond these counts."""
    graph = case.model.graph
    case.model.opset_import.append(helper.make_opsetid("", 21))
    for k, (output, value) in enumerate(zip(graph.output, case.expected(), strict=True)):
        counts = (cached if k else tokens).reshape(-1, *[1] * (value.ndim - 1))
        is_specified = np.arange(value.shape[-2])[:, None] < counts
        graph.initializer.extend([
            onnx.numpy_helper.from_array(is_specified, f"keep{k}"),
            onnx.numpy_helper.from_array(np.zeros((), value.dtype), f"zero{k}"),
        ])  # fmt: skip
        graph.node.append(
            helper.make_node("Where", [f"keep{k}", output.name, f"zero{k}"], [f"z{k}"])
        )
        output.name = f"z{k}"
    return case


@maker
def group_query_cache(d: Draw) -> Case:
    """Caches that slide, that take padded chunks, or that are quantized."""
    batch, tokens, shared, size = d.number(1, 3), d.number(1, 5), d.number(1, 2), 16
    heads, slides, is_padded, bits = 2 * shared, d.flag(), d.flag(), 0
    if not slides and not is_padded:
        bits = d.pick(4, 8)
    batch = batch if is_padded or tokens == 1 else 1
    fresh = d.whole(batch, 0 if is_padded else tokens, tokens, np.int32)
    after = d.whole(batch, 1, 9, np.int32) + fresh
    options = {"num_heads": heads, "kv_num_heads": shared, "outputs": 3, "do_rotary": d.flag()}
    rows, cached = int((after - fresh).max()) + tokens, after
    total = rows if is_padded else after.max()
    if slides:
        window = d.number(1, 4)
        rows = window + d.number(0, 3)
        run = rows - window + 1
        cached = after + run * (np.minimum(rows - after, 0) // run)
        options |= {"sliding_window_cache": 1, "local_window_size": window}
    past, scaling = list(d.floats(2, batch, shared, rows, size)), [None, None]
    if bits:
        kind, each = d.pick(("PER_TENSOR", (1,)), ("PER_CHANNEL", (1, shared, 1, size)))
        options |= {"kv_cache_bit_width": bits, "k_quant_type": kind, "v_quant_type": kind}
        past = octets(d, 2, batch, shared, rows, size * bits // 8).array
        past = past.view(np.int8 if bits == 8 else np.uint8)
        scaling = [Fixed(scales(d, *each).array * (20 if bits == 4 else 1)) for _ in "kv"]
    case = own(
        "GroupQueryAttention",
        *(d.floats(batch, tokens, count * size) for count in (heads, shared, shared)), *past,
        after - 1, np.array(total, np.int32),
        *(angle_caches(d, 24, 8) if options["do_rotary"] else [None, None]), None,
        score_bias(d, batch, heads, tokens, total), None, *scaling, None, None,
        fresh if is_padded else None, **options,
    )  # fmt: skip
    return case if bits else specified_rows(case, fresh, cached)


@maker
def mixture_of_experts(d: Draw) -> Case:
    experts, width, units = d.number(2, 5), d.pick(32, 64), d.pick(32, 64)
    x = d.floats(*d.numbers(d.number(1, 2), 1, 3), width) / 4
    scores = d.floats(x.size // width, experts)
    kind = d.pick("swiglu", "swiglu", "relu", "gelu", "silu", "identity")
    options = {
        "k": d.number(1, experts),
        "normalize_routing_weights": d.flag(),
        "activation_type": kind,
    }
    if kind == "swiglu":
        options |= {"swiglu_fusion": 1, "swiglu_limit": maybe(d, 0.5)}
        options |= {"activation_alpha": maybe(d, 1.7), "activation_beta": maybe(d, 1.0)}
    shapes = (experts, units * (1 + (kind == "swiglu")), width), (experts, width, units)
    biases = [maybe(d, weights(d, *shape[:2])) for shape in shapes]
    if kind != "swiglu" or not d.number(0, 2):
        first, second = (weights(d, *shape) for shape in shapes)
        return own("MoE", x, scores, first, biases[0], second, biases[1], **options)
    bits, block = d.pick((4, None), (8, None), (4, 16), (4, 32), (2, 16))
    layers, zeros, has_zeros = [], [], d.flag()
    for (*rows, depth), bias in zip(shapes, biases, strict=True):
        grid = [*rows, depth // block] if block else rows
        layers += [octets(d, *rows, depth * bits // 8), scales(d, *grid), bias]
        zeros.append(octets(d, *grid[:-1], -(-grid[-1] * bits // 8)) if has_zeros else None)
    inputs = x, scores, *layers, *[None] * 3, *zeros, None, rarely(d, abs(d.floats(*scores.shape)))
    return own("QMoE", *inputs, expert_weight_bits=bits, block_size=block, **options)


@maker
def gates(d: Draw) -> Case:
    batch, tokens, heads, size = d.numbers(4, 1, 4)
    x, y, z = d.floats(3, batch, tokens, heads * size)
    a, b = d.floats(2, batch, tokens, heads)
    op = d.pick(
        "GatedRMSNorm", "GatedAdd", "LinearAttentionGate", "LinearAttention", "CausalConvWithState"
    )
    if op == "GatedRMSNorm":
        function = d.pick(None, "sigmoid", "swish")
        return any_float(d, op, x, weights(d, size), y, activation=function, epsilon=maybe(d, 0.1))
    if op == "GatedAdd":
        return own(op, x, y, z[..., :1])
    if op == "LinearAttentionGate":
        b = maybe(d, b)
        return own(op, a, weights(d, heads), weights(d, heads), b, outputs=1 + (b is not None))
    if op == "LinearAttention":
        rule = d.pick("linear", "gated", "delta", "gated_delta")
        inputs = x, y, z, maybe(d, d.floats(batch, heads, size, size))
        inputs += Fixed(-abs(a)) if "gated" in rule else None, Fixed(b) if "delta" in rule else None
        counts = {"q_num_heads": heads, "kv_num_heads": heads}
        return own(op, *inputs, outputs=2, update_rule=rule, scale=maybe(d, 0.3), **counts)
    taps, dilation = d.number(2, 4), d.number(1, 2)
    past = maybe(d, d.floats(batch, tokens, (taps - 1) * dilation))
    inputs = x, weights(d, tokens, 1, taps), maybe(d, weights(d, tokens)), past
    return own(op, *inputs, outputs=2, dilation=dilation, activation=maybe(d, "silu"))


@maker
def multimodal_rotary_embedding(d: Draw) -> Case:
    batch, heads, tokens, *sections = d.numbers(6, 1, 3)
    pairs = sum(sections)
    size = 2 * pairs + d.pick(0, 4)
    x = d.floats(*d.pick((batch, tokens, heads * size), (batch, heads, tokens, size)))
    options = {"num_heads": heads, "rotary_embedding_dim": 2 * pairs, "interleaved": d.flag()}
    options |= {"mrope_section": sections, "mrope_layout": d.flag()}
    inputs = x, d.whole((3, batch, tokens), 0, 8), *angle_caches(d, 16, pairs)
    return any_float(d, "MRotaryEmbedding", *inputs, scale=rarely(d, 2.0), **options)
