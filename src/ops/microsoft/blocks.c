// Products and lookups whose weights are quantized in blocks.
#include <inttypes.h>

#include "ops/microsoft/common.h"
#include "ops/shared/contract.h"
#include "ops/shared/indexing.h"

// accuracy_level is the least precision that A may have.
enum { INT8_ACCURACY = 4 };

static Size block_size(const Call *call) {
    Size size = positive_size(call, "block_size");
    if (size->low < 16 || size->low & (size->low - 1))
        fail(call->context, "block_size is %" PRId64 "; it must be a power of 2 from 16 up",
             size->low);
    return size;
}

static Tensor *times_weights(const Call *call, Tensor *weights, bool transposes) {
    return build_matmul(call->graph, wide_input(call, "A"), weights, false, transposes);
}

// Weights of size 0 stand for a projection that is left out.
static Tensor *no_product(const Call *call) {
    Tensor *a = call_input(call, 0);
    require_rank(a, "A", 1, MAX_RANK);
    require_shape(call->graph, a, "A",
                  tuple_with(a->shape, rank_of(a) - 1, positive_size(call, "K")));
    return build_filled(call->graph, tuple_with(a->shape, rank_of(a) - 1, positive_size(call, "N")),
                        DTYPE_FLOAT32, 0);
}

// [N, K]. The last block of each row may be padded, and g_idx with it.
static Tensor *n_bit_weights(const Call *call) {
    Size outputs = positive_size(call, "N"), depth = positive_size(call, "K");
    int bits = packed_bits(call, "bits");
    Blocks blocks = {.zero = 1 << (bits - 1), .axis = 1, .length = block_size(call)};
    Shape grid = TUPLE(outputs, index_divide_up(depth, blocks.length));
    Size padded = index_multiply(grid.at[1], blocks.length);
    blocks.levels =
        build_narrow(call->graph, unpacked_input(call, "B", bits, TUPLE(outputs, padded)), 1,
                     graph_size(call->graph, 0), depth);
    blocks.scales = input_as(call, "scales", grid);
    require_float(blocks.scales, "scales");
    Tensor *zeros = call_tensor(call, "zero_points"), *owners = call_tensor(call, "g_idx");
    if (zeros)
        blocks.zeros = dtype_is_float(zeros->dtype)
                           ? input_as(call, "zero_points", grid)
                           : unpacked_input(call, "zero_points", bits, grid);
    if (owners) {
        require_integer(owners, "g_idx");
        if (!tuple_equal(owners->shape, TUPLE(padded)))
            require_shape(call->graph, owners, "g_idx", TUPLE(depth));
        blocks.owners = build_narrow(call->graph, owners, 0, graph_size(call->graph, 0), depth);
    }
    Tensor *weights = build_dequantize_blocks(call->graph, &blocks);
    weights->rounds_rows = call_integer(call, "accuracy_level") == INT8_ACCURACY;
    return weights;
}
static Tensor *n_bit_product(Call *call) {
    refuse_attribute(call, "weight_prepacked");
    Tensor *y = input_unless_empty(call, 1) ? times_weights(call, n_bit_weights(call), true)
                                            : no_product(call);
    return like_input(call, add_bias(call, y, "bias"));
}

// What the 16 codes of bitsandbytes stand for: FP4, then NF4.
static const float codebooks[2][16] = {
    {0, 1.0f / 192, 2.0f / 3, 1, 1.0f / 3, 0.5f, 1.0f / 6, 0.25f, -0.0f, -1.0f / 192, -2.0f / 3, -1,
     -1.0f / 3, -0.5f, -1.0f / 6, -0.25f},
    {-1, -0.696192801f, -0.525073051f, -0.394917488f, -0.284441382f, -0.184773430f, -0.0910500363f,
     0, 0.0795802996f, 0.160930201f, 0.246112302f, 0.337915242f, 0.440709829f, 0.562617004f,
     0.722956836f, 1},
};

// The blocks run on from row to row, and the high half of a byte comes first.
static Tensor *bitsandbytes_product(Call *call) {
    Graph *graph = call->graph;
    Shape shape = TUPLE(positive_size(call, "N"), positive_size(call, "K"));
    Size count = shape_count(call->pool, shape), two = graph_size(graph, 2);
    Tensor *codes =
        unpacked_input(call, "B", 4, TUPLE(index_scale(index_divide_up(count, two), 2)));
    Index at = index_variable(0, count);
    Index partner = index_offset(index_subtract(at, index_scale(index_modulo(at, two), 2)), 1);
    Tensor *codebook = tensor_constant(call->pool, DTYPE_FLOAT32, TUPLE(graph_size(graph, 16)),
                                       codebooks[call_flag(call, "quant_type")]);
    Blocks blocks = {.length = block_size(call)};
    blocks.levels = build_gather(
        graph, codebook, build_view(graph, codes, TUPLE(count), TUPLE(partner)), 0, INDEXING_CLAMP);
    blocks.scales = input_as(call, "absmax", TUPLE(index_divide_up(count, blocks.length)));
    require_float(blocks.scales, "absmax");
    Tensor *weights = build_reshape(graph, build_dequantize_blocks(graph, &blocks), shape);
    return like_input(call, times_weights(call, weights, call_flag(call, "transB")));
}

// uint8 holds packed levels, whose zero is in the middle. Any other type is the levels' own.
static Tensor *gather(Call *call) {
    Tensor *data = call_input(call, 0);
    require_rank(data, "data", 1, MAX_RANK);
    Blocks blocks = {data, call_input(call, 2), call_input(call, 3),
                     .axis = call_axis(call, "quantize_axis", rank_of(data))};
    require_float(blocks.scales, "scales");
    require_rank(blocks.scales, "scales", rank_of(data), rank_of(data));
    if (blocks.zeros)
        require_same_dtype(data, blocks.zeros);
    if (data->dtype == DTYPE_UINT8) {
        int bits = packed_bits(call, "bits"), last = rank_of(data) - 1;
        blocks.levels =
            build_unpack(call->graph, data, bits, index_scale(size_of(data, last), 8 / bits));
        blocks.zero = 1 << (bits - 1);
        if (blocks.zeros)
            blocks.zeros = unpacked_input(call, "zero_points", bits, blocks.scales->shape);
    }
    blocks.length =
        dtype_is_float(data->dtype) && call_integer(call, "block_size") == 0
            ? index_max(size_of(data, blocks.axis), graph_size(call->graph, 1)) // a single block
            : block_size(call);
    Tensor *rows = build_gather(call->graph, build_dequantize_blocks(call->graph, &blocks),
                                call_input(call, 1), call_axis(call, "gather_axis", rank_of(data)),
                                INDEXING_STRICT);
    return build_cast(call->graph, rows, blocks.scales->dtype);
}

#define SIZES "K: int, N: int, block_size: int"

static const Operator rows[] = {
    ROW(1,
        MICROSOFT "MatMulNBits(A, B, scales, zero_points?, g_idx?, bias?; " SIZES
                  ", bits: int = 4, accuracy_level: int = 0, weight_prepacked: int = 0)",
        n_bit_product),
    ROW(1,
        MICROSOFT "MatMulBnb4(A, B, absmax; " SIZES
                  ", quant_type: bool, transB: int = 1, training_mode: int = 0)",
        bitsandbytes_product),
    ROW(1,
        MICROSOFT "GatherBlockQuantized(data, indices, scales, zero_points?; bits: int = 4, "
                  "block_size: int = 128, gather_axis: int = 0, quantize_axis: int = 1)",
        gather),
};

const Family onnx_blocks = FAMILY("Weights in blocks", rows);
