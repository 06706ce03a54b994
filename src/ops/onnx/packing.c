// ONNX's Pack and Unpack: small codes as the digits of groups, and groups as a stream of bits.
#include "ir/print.h"
#include "ops/onnx/common.h"

typedef struct {
    int64_t radix, digits; // of a group
    int bits;              // that a group takes
} Code;

static Code read_code(const Call *call) {
    bool has_bits = call_has(call, "bits");
    if (call_has(call, "radix") == has_bits || call_has(call, "group_size") == has_bits)
        fail(call->context, "it needs either bits, or both radix and group_size");
    int64_t bits = call_integer(call, "bits");
    if (has_bits && (bits < 1 || bits > 8))
        fail(call->context, "bits must be from 1 to 8");
    if (has_bits)
        return (Code){1 << bits, 1, (int)bits};
    Code code = {call_integer(call, "radix"), positive_size(call, "group_size")->low, 0};
    if (code.radix < 2 || code.radix > 256)
        fail(call->context, "radix must be from 2 to 256");
    int64_t values = 1;
    for (int64_t k = 0; k < code.digits; k++, values *= code.radix)
        if (values > INT64_MAX / code.radix)
            fail(call->context, "radix to the power of group_size must fit in an int64");
    while ((values - 1) >> code.bits)
        code.bits++;
    return code;
}

static int word_bits(const Call *call, DType dtype) {
    if (dtype != DTYPE_UINT8 && dtype != DTYPE_UINT32)
        fail(call->context, "packed words must be uint8 or uint32, not %s", dtype_name(dtype));
    return dtype_info(dtype)->bits;
}

// How many numbers of `to` bits hold `count` of `from`.
static Size recount(Graph *graph, Size count, int from, int to) {
    return index_divide_up(index_scale(count, from), graph_size(graph, to));
}

// Reads the numbers along an axis as a stream of `from` bits each, lowest first, and cuts that into
// `count` numbers of `to` bits.
static Tensor *recut(Graph *graph, Tensor *x, int axis, int from, int to, Size count) {
    Nest nest = nest_over(graph->pool, tuple_with(x->shape, axis, count));
    Index start = index_scale(nest.store.at[axis], to);
    Index source = index_add(index_divide(start, graph_size(graph, from)),
                             nest_add_axis(&nest, graph_size(graph, (to + from - 2) / from + 1)));
    nest_require(&nest, index_less(source, size_of(x, axis)));
    Index lead = index_subtract(index_scale(source, from), start), zero = graph_size(graph, 0);
    Expr bits = expr_cast(expr_load(x, tuple_with(nest.store, axis, source)), DTYPE_INT64);
    bits = expr_binary(OP_SHIFT_RIGHT, bits, index_max(index_scale(lead, -1), zero));
    bits = expr_binary(OP_SHIFT_LEFT, bits, index_max(lead, zero));
    nest_reduce(&nest, COMBINE_SUM, expr_and(bits, graph_size(graph, INT64_MAX >> (63 - to))));
    return graph_add(graph, &nest, DTYPE_INT64);
}

static Expr place_value(Code code, Index digit) {
    return expr_binary(OP_POWER, index_constant(digit->pool, code.radix), digit);
}

static Tensor *pack(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0);
    require_integer(x, "X");
    int axis = call_axis(call, "axis", rank_of(x));
    Code code = read_code(call);
    Size digits = graph_size(graph, code.digits),
         groups = index_divide_up(size_of(x, axis), digits);
    Nest nest = nest_over(call->pool, tuple_with(x->shape, axis, groups));
    Index digit = nest_add_axis(&nest, digits);
    Index source = index_add(index_multiply(nest.store.at[axis], digits), digit);
    nest_require(&nest, index_less(source, size_of(x, axis)));
    Expr value = expr_cast(expr_load(x, tuple_with(nest.store, axis, source)), DTYPE_INT64);
    nest_reduce(&nest, COMBINE_SUM, expr_multiply(value, place_value(code, digit)));
    DType dtype = onnx_dtype(call, "output_type", DTYPE_NONE);
    int bits = word_bits(call, dtype);
    Tensor *words = recut(graph, graph_add(graph, &nest, DTYPE_INT64), axis, code.bits, bits,
                          recount(graph, groups, code.bits, bits));
    return build_cast(graph, words, dtype);
}

static Tensor *unpack(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0);
    int axis = call_axis(call, "axis", rank_of(x)), bits = word_bits(call, x->dtype);
    Code code = read_code(call);
    Size count = single_size(call, "count"), digits = graph_size(graph, code.digits);
    Size groups = index_divide_up(count, digits), words = recount(graph, groups, code.bits, bits);
    if (!size_match(graph, size_of(x, axis), words))
        fail(call->context, "%s codes take %s words along axis %d, but %s", expr_text(count),
             expr_text(words), axis, describe_shape(x, "X"));
    Shape shape = tuple_with(x->shape, axis, count);
    Tuple at = shape_variables(shape);
    Expr group = expr_load(recut(graph, x, axis, bits, code.bits, groups),
                           tuple_with(at, axis, index_divide(at.at[axis], digits)));
    Expr upper = expr_divide(group, place_value(code, index_modulo(at.at[axis], digits)));
    return build_map(graph, shape, expr_binary(OP_REMAINDER, upper, graph_size(graph, code.radix)),
                     DTYPE_UINT8);
}

#define CODE "axis: int = -1, bits: int?, radix: int?, group_size: int?"

static const Operator rows[] = {
    ROW(29, "Pack(X; output_type: int = 2, " CODE ")", pack),
    ROW(29, "Unpack(X, count; " CODE ")", unpack),
};

const Family onnx_packing = FAMILY("Packing", rows);
