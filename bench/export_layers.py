"""Exports single layers and small blocks that real models have, as ONNX test folders.

usage: export_layers.py FOLDER

Each case is FOLDER/NAME/{model.onnx,test_data_set_0/{input_N.pb,output_N.pb}}. Shapes are static,
the seed follows from the name, and the expected outputs are ONNX Runtime's.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from layer_graphs import ML_DOMAIN, Array, Graph, Shape
from numpy.typing import DTypeLike
from onnx import TensorProto, ValueInfoProto, helper

F16, F32, F64 = np.float16, np.float32, np.float64
I8, U8, I32, I64 = np.int8, np.uint8, np.int32, np.int64

Outputs = str | list[str]
CASES: dict[str, tuple[Callable[[Graph], Outputs], int]] = {}


def case(
    name: str, build: Callable[..., Outputs], *arguments: Any, opset: int = 20, **keywords: Any
) -> None:
    assert name not in CASES
    CASES[name] = (lambda g: build(g, *arguments, **keywords), opset)


def conv(
    g: Graph,
    shape: Shape,
    out: int,
    kernel: Shape,
    stride: int = 1,
    dilation: int = 1,
    group: int = 1,
    dtype: DTypeLike = F32,
) -> str:
    rank = len(kernel)
    pads = [(k - 1) * dilation // 2 if k > stride else 0 for k in kernel] * 2
    x = g.x(*shape, dtype=dtype)
    w, bias = g.w(out, shape[1] // group, *kernel, dtype=dtype), g.w(out, dtype=dtype)
    return g.Conv(
        x, w, bias, strides=[stride] * rank, dilations=[dilation] * rank, group=group, pads=pads
    )


def deconv(g: Graph, shape: Shape, out: int, kernel: Shape, stride: int, group: int = 1) -> str:
    pads = [(k - stride) // 2 for k in kernel] * 2
    x, w, bias = g.x(*shape), g.w(shape[1], out // group, *kernel), g.w(out)
    return g.ConvTranspose(x, w, bias, group=group, strides=[stride] * len(kernel), pads=pads)


def recurrent(
    g: Graph, op: str, steps: int, batch: int, features: int, hidden: int, **attributes: Any
) -> str:
    rows = hidden * {"LSTM": 4, "GRU": 3}[op]
    x, w = g.x(steps, batch, features), g.w(1, rows, features, terms=features)
    r, bias = g.w(1, rows, hidden, terms=2 * hidden), g.w(1, 2 * rows, terms=100)
    return getattr(g, op)(x, w, r, bias, hidden_size=hidden, direction="forward", **attributes)


def matmul(g: Graph, a: Shape, b: Shape, constant: bool = True, dtype: DTypeLike = F32) -> str:
    left = g.x(*a, dtype=dtype)
    return g.MatMul(left, g.w(*b, dtype=dtype) if constant else g.x(*b, dtype=dtype))


def attention(
    g: Graph, heads: int, queries: int, keys: int, width: int, causal: bool = False
) -> str:
    q, k = g.x(1, heads, queries, width), g.x(1, heads, keys, width)
    scores = g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), width**-0.5)
    if causal:
        scores = g.Add(scores, np.triu(np.full((queries, keys), -np.inf, F32), 1))
    return g.MatMul(g.Softmax(scores), g.x(1, heads, keys, width))


def resize(
    g: Graph, shape: Shape, size: Shape, mode: str, dtype: DTypeLike = F32, **attributes: Any
) -> str:
    return g.Resize(g.x(*shape, dtype=dtype), "", "", [*shape[:2], *size], mode=mode, **attributes)


def grid_sample(g: Graph, shape: Shape, mode: str) -> str:
    rows, columns = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape[2:]), indexing="ij")
    grid = np.stack([columns, rows], -1)[None] + 0.03 * g.random((1, *shape[2:], 2))
    return g.GridSample(g.x(*shape), g.given(grid.astype(F32)), mode=mode)


def group_norm_as_exported(g: Graph) -> str:
    x = g.Reshape(g.x(1, 320, 32, 32), [1, 32, -1])
    x = g.InstanceNormalization(x, np.ones(32, F32), np.zeros(32, F32))
    x = g.Add(g.Mul(g.Reshape(x, [1, 320, 32, 32]), g.w(320, 1, 1)), g.w(320, 1, 1))
    return g.Mul(x, g.Sigmoid(x))


def forest(g: Graph, trees: int, depth: int, rows: int, features: int = 32) -> str:
    size, inner = 2 ** (depth + 1) - 1, 2**depth - 1
    ids, tree = np.tile(np.arange(size), trees), np.repeat(np.arange(trees), size)
    leaf = ids >= inner
    return g.TreeEnsembleRegressor(
        g.x(rows, features),
        domain=ML_DOMAIN,
        n_targets=1,
        nodes_treeids=tree.tolist(),
        nodes_nodeids=ids.tolist(),
        nodes_featureids=g.rng.integers(0, features, ids.size).tolist(),
        nodes_values=g.random(ids.size).tolist(),
        nodes_modes=["LEAF" if is_leaf else "BRANCH_LEQ" for is_leaf in leaf],
        nodes_truenodeids=np.where(leaf, 0, 2 * ids + 1).tolist(),
        nodes_falsenodeids=np.where(leaf, 0, 2 * ids + 2).tolist(),
        target_treeids=tree[leaf].tolist(),
        target_nodeids=ids[leaf].tolist(),
        target_ids=[0] * int(leaf.sum()),
        target_weights=g.random(int(leaf.sum())).tolist(),
    )


def svm_rbf(g: Graph) -> str:
    return g.SVMRegressor(
        g.x(128, 32),
        domain=ML_DOMAIN,
        kernel_type="RBF",
        kernel_params=[0.03, 0.0, 3.0],
        n_supports=1000,
        support_vectors=g.random(32000).tolist(),
        coefficients=g.random(1000).tolist(),
        rho=[0.1],
    )


def hann(size: int) -> Array:
    return np.hanning(size + 1)[:-1].astype(F32)


def swin_windows(g: Graph) -> str:
    x = g.x(1, 56, 56, 96)
    for axis in (1, 2):
        x = g.Concat(g.Slice(x, [3], [56], [axis]), g.Slice(x, [0], [3], [axis]), axis=axis)
    x = g.Transpose(g.Reshape(x, [1, 8, 7, 8, 7, 96]), perm=[0, 1, 3, 2, 4, 5])
    return g.Reshape(x, [64, 49, 96])


def scatter_add_edges(g: Graph) -> str:
    targets = g.Expand(g.indices(2000, 10000, 1), [10000, 64])
    return g.ScatterElements(np.zeros((2000, 64), F32), targets, g.x(10000, 64), reduction="add")


def image_preprocess(g: Graph) -> str:
    planes = g.Transpose(g.x(1, 480, 640, 3, dtype=U8), perm=[0, 3, 1, 2])
    return g.Div(g.Sub(g.Cast(planes, to=TensorProto.FLOAT), g.w(3, 1, 1)), 255.0)


def snake(g: Graph) -> str:
    x, alpha = g.x(1, 64, 4096), np.abs(g.w(1, 64, 1, terms=1)) + F32(0.5)
    return g.Add(x, g.Div(g.Pow(g.Sin(g.Mul(x, alpha)), 2.0), alpha))


def elementwise(g: Graph, op: str) -> str:
    x = g.random(400000)
    return getattr(g, op)(g.given(np.abs(x) + F32(0.01) if op == "Log" else x))


def layer(
    g: Graph, x: str, channels: int, out: int, kernel: Shape = (1, 1), **attributes: Any
) -> str:
    return g.Relu(g.Conv(x, g.w(out, channels, *kernel), g.w(out), **attributes))


def between_convs(
    g: Graph, shape: Shape, middle: Callable[[Graph, str], str], out: int | None = None
) -> str:
    """The layer among pointwise convolutions, so that the compiler is free to choose its layout."""
    x = layer(g, g.x(shape[0], 4, *shape[2:]), 4, shape[1])
    return layer(g, middle(g, x), out or shape[1], 16)


def quantized(g: Graph, x: str) -> str:
    scale = 2.0**-5
    return g.DequantizeLinear(g.QuantizeLinear(x, scale, U8(128)), scale, U8(128))


def qdq_conv1d(g: Graph) -> str:
    x = quantized(g, g.x(1, 128, 1000))
    w = g.DequantizeLinear(g.random((128, 128, 5), I8) // 2, 2.0**-10, I8(0))
    return quantized(g, g.Conv(x, w, pads=[2, 2]))


def qdq_add_pool(g: Graph) -> str:
    a, b = (quantized(g, g.x(1, 64, 56, 56)) for _ in range(2))
    return quantized(g, g.MaxPool(quantized(g, g.Add(a, b)), kernel_shape=[3, 3], strides=[2, 2]))


def int4_blocks_matvec(g: Graph) -> str:
    x = g.x(1, 2048)
    int4 = helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
    levels = (g.random((2048, 2048), I8) // 16).astype(int4)
    return g.MatMul(x, g.DequantizeLinear(levels, np.abs(g.w(64, 2048)), axis=0, block_size=32))


def float16_mlp(g: Graph) -> str:
    x = g.Cast(g.x(64, 384), to=TensorProto.FLOAT16)
    hidden = g.Relu(g.Add(g.MatMul(x, g.w(384, 1536, dtype=F16)), g.w(1536, dtype=F16)))
    return g.Cast(g.Add(g.MatMul(hidden, g.w(1536, 384, dtype=F16)), x), to=TensorProto.FLOAT)


def cache_step(g: Graph) -> list[str]:
    keys, values = (g.Concat(g.x(1, 2, 2047, 64), g.x(1, 2, 1, 64), axis=2) for _ in range(2))
    repeated = [
        g.Reshape(g.Expand(g.Unsqueeze(x, [2]), [1, 2, 7, 2048, 64]), [1, 14, 2048, 64])
        for x in (keys, values)
    ]
    scores = g.MatMul(g.x(1, 14, 1, 64), g.Transpose(repeated[0], perm=[0, 1, 3, 2]))
    return [g.MatMul(g.Softmax(g.Mul(scores, 0.125)), repeated[1]), keys, values]


def selective_scan(g: Graph) -> list[str]:
    def values(*names: str) -> list[ValueInfoProto]:
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]

    steps = [
        helper.make_node("Mul", ["h", "a"], ["kept"]),
        helper.make_node("Add", ["kept", "b"], ["next"]),
        helper.make_node("MatMul", ["next", "c"], ["y"]),
    ]
    body = helper.make_graph(steps, "step", values("h", "a", "b", "c"), values("next", "y"))
    a, b, c = g.Sigmoid(g.x(64, 512, 16)), g.x(64, 512, 16), g.x(64, 16, 1)
    return g.Scan(np.zeros((512, 16), F32), a, b, c, body=body, num_scan_inputs=3, outputs=2)


def boxes(g: Graph, count: int, side: float, reach: float) -> Array:
    corners = g.rng.uniform(0, reach, (count, 2))
    return np.concatenate([corners, corners + g.rng.uniform(side, 4 * side, (count, 2))], 1).astype(
        F32
    )


def suppress(g: Graph, count: int, classes: int) -> str:
    scores = g.given(g.rng.random((1, classes, count), F32))
    return g.NonMaxSuppression(g.given(boxes(g, count, 30, 600)[None]), scores, [300], [0.5], [0.1])


def roi_align(g: Graph) -> str:
    regions = [g.given(boxes(g, 100, 5, 30)), g.indices(1, 100)]
    return g.RoiAlign(
        g.x(1, 128, 50, 50), *regions, output_height=7, output_width=7, sampling_ratio=2
    )


def grouped_block(g: Graph, channels: int) -> str:
    def middle(g: Graph, x: str) -> str:
        return layer(g, x, channels, 128, (3, 3), group=128 // channels, pads=[1] * 4)

    return between_convs(g, (1, 128, 28, 28), middle)


def box_decoder(g: Graph) -> str:
    bins, scores = g.Split(g.x(1, 144, 8400), [64, 80], axis=1, outputs=2)
    bins = g.Softmax(g.Transpose(g.Reshape(bins, [1, 4, 16, 8400]), perm=[0, 2, 1, 3]), axis=1)
    sides = g.Conv(bins, np.arange(16, dtype=F32).reshape(1, 16, 1, 1))
    return g.Concat(g.Reshape(sides, [1, 4, 8400]), g.Sigmoid(scores), axis=1)


# Blocks
case(
    "block_spp",
    between_convs,
    (1, 256, 20, 20),
    lambda g, x: g.MaxPool(x, kernel_shape=[13, 13], pads=[6] * 4),
)
case(
    "block_average_pool",
    between_convs,
    (1, 192, 35, 35),
    lambda g, x: g.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4),
)
case(
    "block_reflect_conv",
    between_convs,
    (1, 32, 96, 96),
    lambda g, x: layer(g, g.Pad(x, [0, 0, 1, 1] * 2, mode="reflect"), 32, 32, (3, 3)),
)
case(
    "block_nearest",
    between_convs,
    (1, 64, 48, 48),
    lambda g, x: g.Resize(x, "", [1.0, 1, 2, 2], mode="nearest"),
)
case(
    "block_deconv",
    between_convs,
    (1, 128, 48, 48),
    lambda g, x: g.ConvTranspose(x, g.w(128, 64, 2, 2), strides=[2, 2]),
    64,
)
case(
    "block_dilated",
    between_convs,
    (1, 128, 33, 33),
    lambda g, x: layer(g, x, 128, 128, (3, 3), dilations=[18, 18], pads=[18] * 4),
)
case(
    "block_grid_sample",
    between_convs,
    (1, 64, 64, 64),
    lambda g, x: g.GridSample(x, g.Tanh(g.x(1, 64, 64, 2))),
)
case(
    "block_instance_norm",
    between_convs,
    (1, 32, 128, 128),
    lambda g, x: g.InstanceNormalization(x, g.w(32), g.w(32)),
)
case("block_float16_mlp", float16_mlp)
case("block_cache_step", cache_step)
case("block_selective_scan", selective_scan)
case("block_box_decoder", box_decoder)
case(
    "block_upsample_argmax",
    lambda g: g.ArgMax(resize(g, (1, 19, 32, 64), (256, 512), "linear"), axis=1),
)
case("block_qdq_conv1d", qdq_conv1d)
case("block_qdq_add_pool", qdq_add_pool)

# Convolutions
case("deconv1d_k16_s8", deconv, (1, 256, 128), 128, [16], 8)
case("deconv1d_istft", deconv, (1, 514, 200), 1, [512], 128)
case("deconv1d_k16_s8_to1", deconv, (1, 512, 2000), 1, [16], 8)
case("deconv2d_k4_s2", deconv, (1, 128, 32, 32), 64, [4, 4], 2)
case("deconv2d_k4_s2_rgb", deconv, (1, 64, 64, 64), 3, [4, 4], 2)
case("deconv2d_depthwise", deconv, (1, 64, 40, 40), 64, [4, 4], 2, group=64)
case("deconv2d_k16_s8", deconv, (1, 21, 32, 32), 21, [16, 16], 8)
case("deconv3d_k2_s2", deconv, (1, 64, 12, 12, 12), 32, [2, 2, 2], 2)
case("conv1d_k11_d5", conv, (1, 64, 4096), 64, [11], dilation=5)
case("conv1d_k3_d512", conv, (1, 32, 8192), 64, [3], dilation=512)
case("conv1d_fir", conv, (1, 1, 48000), 1, [127])
case("conv1d_k7_to1", conv, (1, 32, 16384), 1, [7])
case("conv1d_k128_groups", conv, (1, 768, 50), 768, [128], group=16)
case("conv1d_depthwise_k31", conv, (1, 256, 500), 256, [31], group=256)
case("conv3d_stem", conv, (1, 3, 8, 56, 56), 64, [3, 7, 7], stride=2)
case("conv3d_depthwise", conv, (1, 96, 8, 28, 28), 96, [3, 3, 3], group=96)
case("conv2d_groups32_of4", conv, (1, 128, 56, 56), 128, [3, 3], group=32)
case("conv2d_groups32_of2", conv, (1, 64, 56, 56), 64, [3, 3], group=32)
case("conv2d_depthwise_k31", conv, (1, 64, 28, 28), 64, [31, 31], group=64)
case("conv2d_blur_rgb", conv, (1, 3, 256, 256), 3, [11, 11], group=3)
case("conv2d_sobel", conv, (1, 1, 512, 512), 2, [3, 3])
case("conv2d_dilated_12", conv, (1, 128, 33, 33), 128, [3, 3], dilation=12)
case("conv2d_batch16", conv, (16, 32, 16, 16), 64, [3, 3])
case("conv2d_pointwise_batch8", conv, (8, 64, 28, 28), 24, [1, 1])
case(
    "conv2d_runtime_weights", lambda g: g.Conv(g.x(1, 64, 32, 32), g.x(64, 64, 3, 3), pads=[1] * 4)
)
case(
    "deform_conv",
    lambda g: g.DeformConv(g.x(1, 32, 32, 32), g.w(32, 32, 3, 3), g.x(1, 18, 32, 32), pads=[1] * 4),
)

# Recurrent layers
case("lstm_256", recurrent, "LSTM", 100, 1, 128, 256)
case("lstm_20_long", recurrent, "LSTM", 2048, 1, 1, 20)
case("gru_256", recurrent, "GRU", 100, 1, 128, 256, linear_before_reset=1)
case("gru_batch32", recurrent, "GRU", 30, 32, 64, 128)

# Normalization
case("instance_norm", lambda g: g.InstanceNormalization(g.x(1, 32, 128, 128), g.w(32), g.w(32)))
case("group_norm_as_exported", group_norm_as_exported)
case("layer_norm_narrow", lambda g: g.LayerNormalization(g.x(16384, 12), g.w(12), g.w(12)))
case("l2_norm_channels", lambda g: g.LpNormalization(g.x(1, 256, 30, 40), axis=1))

# Resampling and pooling
case(
    "resize_nearest_2x",
    resize,
    (1, 64, 64, 64),
    (128, 128),
    "nearest",
    coordinate_transformation_mode="asymmetric",
    nearest_mode="floor",
)
case("resize_nearest_odd", resize, (1, 64, 38, 38), (75, 75), "nearest")
case("resize_linear_2x", resize, (1, 64, 64, 64), (128, 128), "linear")
case("resize_linear_down", resize, (1, 3, 720, 1280), (224, 224), "linear")
case("resize_linear_uint8", resize, (1, 3, 480, 640), (320, 320), "linear", dtype=U8)
case("resize_antialias", resize, (1, 3, 480, 640), (224, 224), "linear", antialias=1)
case("resize_cubic", resize, (1, 3, 128, 128), (256, 256), "cubic")
case("grid_sample_linear", grid_sample, (1, 32, 96, 96), "linear")
case("grid_sample_nearest", grid_sample, (1, 32, 96, 96), "nearest")
case("grid_sample_cubic", grid_sample, (1, 3, 128, 128), "cubic")
case(
    "max_pool_k3_s2",
    lambda g: g.MaxPool(g.x(1, 64, 112, 112), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
)
case("max_pool_k13", lambda g: g.MaxPool(g.x(1, 256, 20, 20), kernel_shape=[13, 13], pads=[6] * 4))
case(
    "max_pool_heat_map", lambda g: g.MaxPool(g.x(1, 1, 480, 640), kernel_shape=[9, 9], pads=[4] * 4)
)
case(
    "average_pool_k3",
    lambda g: g.AveragePool(g.x(1, 192, 35, 35), kernel_shape=[3, 3], pads=[1] * 4),
)
case(
    "average_pool_3d",
    lambda g: g.AveragePool(g.x(1, 32, 16, 32, 32), kernel_shape=[2] * 3, strides=[2] * 3),
)

# Selection and scans
case("top_50_of_vocabulary", lambda g: g.TopK(g.x(4, 50257), [50], outputs=2))
case("top_1_of_rows", lambda g: g.TopK(g.x(256, 1000), [1], outputs=2))
case("top_2_of_8_experts", lambda g: g.TopK(g.x(4096, 8), [2], outputs=2))
case("top_300_of_scores", lambda g: g.TopK(g.x(1, 672000), [300], outputs=2))
case("sort_vocabulary", lambda g: g.TopK(g.x(1, 32000), [32000], outputs=2))
case("argmax_vocabulary", lambda g: g.ArgMax(g.x(8, 50257), axis=1))
case("cumsum_last", lambda g: g.CumSum(g.x(8, 32000), I64(1)))
case("cumsum_first", lambda g: g.CumSum(g.x(1024, 1024), I64(0)))
case("cumsum_short", lambda g: g.CumSum(g.x(2048, 128), I64(1)))
case("non_zero", lambda g: g.NonZero(g.Greater(g.x(512, 512), 1.5)))

# Moving data
case(
    "scatter_nd_rows",
    lambda g: g.ScatterND(
        g.x(4096, 128), g.given(g.rng.permutation(4096)[:1024, None]), g.x(1024, 128)
    ),
)
case("scatter_add_edges", scatter_add_edges)
case("gather_rows", lambda g: g.Gather(g.w(8000, 256), g.indices(8000, 8, 512)))
case("gather_last_axis", lambda g: g.Gather(g.x(256, 2048), g.indices(2048, 1024), axis=1))
case(
    "gather_elements",
    lambda g: g.GatherElements(g.x(12, 128, 512), g.indices(512, 12, 128, 128), axis=2),
)
case("gather_nd", lambda g: g.GatherND(g.x(128, 128, 32), g.indices(128, 20000, 2)))
case("one_hot", lambda g: g.OneHot(g.indices(1000, 512), I64(1000), [0.0, 1.0]))
case("transpose_1024", lambda g: g.Transpose(g.x(1024, 1024)))
case("transpose_to_planes", lambda g: g.Transpose(g.x(1, 480, 640, 3), perm=[0, 3, 1, 2]))
case("transpose_to_channels_last", lambda g: g.Transpose(g.x(1, 64, 112, 112), perm=[0, 2, 3, 1]))
case("transpose_uint8", lambda g: g.Transpose(g.x(1024, 1024, dtype=U8)))
case("image_preprocess", image_preprocess)
case("swin_windows", swin_windows)
case("pad_reflect", lambda g: g.Pad(g.x(1, 32, 128, 128), [0, 0, 4, 4] * 2, mode="reflect"))
case("tile", lambda g: g.Tile(g.x(64, 100), [8, 16]))

# Signals
case("stft_400", lambda g: g.STFT(g.x(1, 16000, 1), I64(160), hann(400), I64(400)))
case("dft_65536", lambda g: g.DFT(g.x(1, 65536, 1), "", I64(1), onesided=1))
case("dft_prime", lambda g: g.DFT(g.x(4, 4099, 2), "", I64(1)))
case("snake", snake)

# Products
case(
    "einsum_heads",
    lambda g: g.Einsum(g.x(2, 128, 8, 64), g.x(2, 128, 8, 64), equation="bqhd,bkhd->bhqk"),
)
case(
    "einsum_masks",
    lambda g: g.Einsum(g.x(1, 100, 128), g.x(1, 128, 64, 64), equation="bqc,bchw->bqhw"),
)
case(
    "einsum_bilinear",
    lambda g: g.Einsum(g.x(64, 96), g.w(32, 96, 96), g.x(64, 96), equation="bi,oij,bj->bo"),
)
case("attention_2048", attention, 1, 2048, 2048, 64)
case("attention_causal_1024", attention, 4, 1024, 1024, 64, causal=True)
case("attention_decode_4096", attention, 8, 1, 4096, 64)
case(
    "attention_operator_gqa",
    lambda g: g.Attention(g.x(1, 8, 512, 64), g.x(1, 2, 512, 64), g.x(1, 2, 512, 64), is_causal=1),
    opset=23,
)
case("matmul_7_rows", matmul, (7, 1024), (1024, 2048))
case("matmul_1_column", matmul, (4096, 512), (512, 1))
case("matmul_3_columns", matmul, (100000, 3), (3, 3))
case("matmul_deep", matmul, (8, 65536), (65536, 8), constant=False)
case("matmul_outer", matmul, (1024, 2), (2, 1024), constant=False)
case("matmul_vector_runtime", matmul, (1, 2048), (2048, 2048), constant=False)
case("gram_matrix", lambda g: g.Gemm(*[g.x(4096, 128)] * 2, transA=1))
case("pairwise_distance", lambda g: g.ReduceSumSquare(g.Sub(g.x(512, 1, 3), g.x(1, 512, 3)), [2]))

# Reductions
case("sum_first_axis", lambda g: g.ReduceSum(g.x(2048, 1024), [0]))
case("sum_first_axis_of_3", lambda g: g.ReduceSum(g.x(200000, 3), [0]))
case("log_sum_exp", lambda g: g.ReduceLogSumExp(g.x(256, 1024), [1]))

# Elementwise functions
for op in ("Sin", "Log", "Softplus", "Mish", "Erf", "Atan", "Elu", "Round"):
    case(f"map_{op.lower()}", elementwise, op)
case("map_pow", lambda g: g.Pow(g.given(np.abs(g.random(400000))), 0.3))

# Other types
case("float16_conv", conv, (1, 64, 28, 28), 64, [3, 3], dtype=F16)
case(
    "float16_layer_norm",
    lambda g: g.LayerNormalization(
        g.x(512, 768, dtype=F16), g.w(768, dtype=F16), g.w(768, dtype=F16)
    ),
)
case("float16_matvec", matmul, (1, 1024), (1024, 2048), dtype=F16)
case("float64_matmul", matmul, (256, 256), (256, 256), dtype=F64)
case("float64_matvec", matmul, (1, 1024), (1024, 1024), dtype=F64)
case("float64_sum", lambda g: g.ReduceSum(g.x(1024, 1024, dtype=F64), [1]))
case("int32_matmul", lambda g: g.MatMul(g.x(128, 256, dtype=I32), g.x(256, 128, dtype=I32)))
case(
    "int8_matmul_runtime",
    lambda g: g.MatMulInteger(g.x(256, 512, dtype=U8), g.x(512, 256, dtype=U8), U8(120), U8(130)),
)
case(
    "int8_matvec",
    lambda g: g.MatMulInteger(g.x(1, 2048, dtype=U8), g.random((2048, 4096), I8) // 2, U8(120)),
)
case(
    "int8_max_pool",
    lambda g: g.MaxPool(g.x(1, 64, 112, 112, dtype=U8), kernel_shape=[2, 2], strides=[2, 2]),
)
case("int8_dynamic_quantize", lambda g: g.DynamicQuantizeLinear(g.x(512, 1024), outputs=3))
case("int4_blocks_matvec", int4_blocks_matvec, opset=21)

# Classic machine learning
case("trees_500_of_depth_6", forest, 500, 6, 256)
case("trees_30_of_depth_12", forest, 30, 12, 1000)
case("svm_rbf", svm_rbf)


# More of the same kinds
case("suppress_boxes", suppress, 4000, 4)
case("roi_align", roi_align)
case("fold_patches", lambda g: g.Col2Im(g.x(1, 288, 4096), [64, 64], [3, 3], pads=[1] * 4))
case("pixel_shuffle", lambda g: g.DepthToSpace(g.x(1, 64, 64, 64), blocksize=2, mode="CRD"))
case("space_to_depth", lambda g: g.SpaceToDepth(g.x(1, 16, 128, 128), blocksize=2))
case("pad_edge", lambda g: g.Pad(g.x(1, 32, 128, 128), [0, 0, 2, 2] * 2, mode="edge"))
case("pad_wrap", lambda g: g.Pad(g.x(1, 32, 128, 128), [0, 0, 2, 2] * 2, mode="wrap"))
case("transpose_heads", lambda g: g.Transpose(g.x(4, 197, 12, 64), perm=[0, 2, 3, 1]))
case("transpose_int64", lambda g: g.Transpose(g.x(512, 512, dtype=I64)))
case("max_pool_k2", lambda g: g.MaxPool(g.x(1, 64, 112, 112), kernel_shape=[2, 2], strides=[2, 2]))
case(
    "max_pool_indices",
    lambda g: g.MaxPool(g.x(1, 32, 64, 64), kernel_shape=[2, 2], strides=[2, 2], outputs=2),
)
case(
    "average_pool_1d", lambda g: g.AveragePool(g.x(1, 1, 160000), kernel_shape=[400], strides=[160])
)
case(
    "average_pool_k7_s7",
    lambda g: g.AveragePool(g.x(1, 64, 56, 56), kernel_shape=[7, 7], strides=[7, 7]),
)
case("local_response_norm", lambda g: g.LRN(g.x(1, 96, 55, 55), size=5))
case("softmax_channels", lambda g: g.Softmax(g.x(1, 21, 128, 128), axis=1))
case("argmax_first_axis", lambda g: g.ArgMax(g.x(1024, 1024), axis=0))
case("max_first_axis", lambda g: g.ReduceMax(g.x(2048, 1024), [0]))
case(
    "rnn_both_ways",
    lambda g: g.RNN(
        g.x(100, 1, 64),
        g.w(2, 128, 64, terms=64),
        g.w(2, 128, 128, terms=256),
        hidden_size=128,
        direction="bidirectional",
    ),
)
for channels in (2, 4, 8):
    case(f"block_groups_of_{channels}", grouped_block, channels)
case("float16_cast", lambda g: g.Cast(g.x(400000), to=TensorProto.FLOAT16))
case("float16_add", lambda g: g.Add(g.x(512, 768, dtype=F16), g.x(512, 768, dtype=F16)))
case("float16_sum", lambda g: g.ReduceSum(g.given(abs(g.random((1024, 1024), F16))), [1]))
case("float16_softmax", lambda g: g.Softmax(g.x(512, 512, dtype=F16)))
case(
    "float16_max_pool",
    lambda g: g.MaxPool(g.x(1, 64, 56, 56, dtype=F16), kernel_shape=[3, 3], pads=[1] * 4),
)
case("float64_add", lambda g: g.Add(g.x(200000, dtype=F64), g.x(200000, dtype=F64)))
case("float64_sum_first", lambda g: g.ReduceSum(g.x(1024, 1024, dtype=F64), [0]))
case("int32_sum", lambda g: g.ReduceSum(g.x(1024, 1024, dtype=I32), [1]))
case("int64_add", lambda g: g.Add(g.x(200000, dtype=I64), g.x(200000, dtype=I64)))
case("where_mask", lambda g: g.Where(g.given(g.random((512, 768)) > 0), g.x(512, 768), 0.0))


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    for name, (build, opset) in CASES.items():
        g = Graph(name, opset)
        outputs = build(g)
        g.write(Path(sys.argv[1], name), [outputs] if isinstance(outputs, str) else outputs)


if __name__ == "__main__":
    main()
