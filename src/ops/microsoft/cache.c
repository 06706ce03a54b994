// Where each token lies in a cache of keys and values, which may slide and may be quantized.
#include "ops/microsoft/cache.h"

#include "ir/levels.h"
#include "ops/onnx/attention.h"
#include "ops/scope.h"

static Expr length_of_each(const Call *call, const char *name, Size batch) {
    require_integer(call_tensor(call, name), name);
    return expr_cast(element_of(input_as(call, name, TUPLE(batch))), DTYPE_INT64);
}

static Expr is_between(Expr low, Expr value, Expr high) {
    return expr_and(expr_less_equal(low, value), expr_less_equal(value, high));
}

// How many tokens a sliding cache has given up at this length. When it is full, it gives up all
// that the next window does not need.
static Expr evicted(const Call *call, Size capacity, Expr length) {
    Size run = index_offset(index_subtract(capacity, positive_size(call, "local_window_size")), 1);
    Expr excess = expr_max(expr_subtract(length, capacity), expr_like(length, 0));
    return expr_multiply(expr_divide(expr_add(excess, index_offset(run, -1)), run), run);
}

// A state that grows has room for every token, and is written in place.
static bool slides(const Call *call, Size held) {
    bool grows =
        call->scope->build->options->states.count && held->op == OP_SYMBOL && held->low == 0;
    return call_flag(call, "sliding_window_cache") && !grows;
}

static void plan_rows(const Call *call, Cache *cache, Size held, Size tokens) {
    cache->first = cache->dropped = graph_size(call->graph, 0);
    if (!slides(call, held)) {
        cache->total = length_input(call, "total_sequence_length", index_add(held, tokens));
        cache->rows = cache->capacity = index_max(cache->total, held);
        return;
    }
    if (!sizes_satisfy(call->graph,
                       index_less_equal(positive_size(call, "local_window_size"), held)))
        fail(call->context, "with sliding_window_cache, the past must hold local_window_size rows");
    cache->capacity = held;
    cache->rows = index_add(held, tokens);
    cache->first = evicted(call, held, cache->before);
    cache->dropped = expr_subtract(evicted(call, held, cache->after), cache->first);
}

// Keys of no tokens mean that another layer has put this call's into the past already.
Cache plan_cache(const Call *call, const Tensor *q, const Tensor *k) {
    Graph *graph = call->graph;
    Size batch = size_of(q, BATCH), tokens = size_of(q, TOKEN), zero = graph_size(graph, 0);
    Size held = past_tokens(call), one = graph_size(graph, 1);
    bool is_shared = index_is(size_of(k, TOKEN), 0), is_padded = call_has(call, "query_seqlens");
    if (!is_shared && !size_match(graph, size_of(k, TOKEN), tokens))
        fail_shapes("the keys must be of as many tokens as the queries, or of none",
                    call_input(call, 0), call_input(call, 1));

    Cache cache = {.after = expr_add(length_of_each(call, "seqlens_k", batch), one)};
    Expr total = call_scalar(call, "total_sequence_length", DTYPE_INT64);
    cache.is_prompt = is_padded ? expr_bool(call->pool, false) : expr_equal(total, tokens);
    Expr fresh = is_padded ? length_of_each(call, "query_seqlens", batch) : tokens;
    cache.before = expr_select(cache.is_prompt, zero, expr_subtract(cache.after, fresh));
    plan_rows(call, &cache, held, tokens);
    cache.kept = expr_subtract(is_shared ? cache.after : cache.before, cache.first);
    cache.added = is_shared ? zero : fresh;

    Expr fits = expr_and(is_between(zero, fresh, tokens), is_between(zero, cache.kept, held));
    fits = expr_and(fits, expr_less_equal(zero, cache.before));
    fits = expr_and(fits, is_between(one, expr_subtract(cache.after, cache.first), cache.rows));
    if (!build_check_all(graph, TUPLE(batch), fits, STATUS_INDEX))
        fail(call->context, "the lengths do not fit the past and the new tokens");
    return cache;
}

static const struct {
    const char *past, *scale, *quantization;
} names[] = {
    [CACHED_KEYS] = {"past_key", "k_scale", "k_quant_type"},
    [CACHED_VALUES] = {"past_value", "v_scale", "v_quant_type"},
};

enum { UNQUANTIZED, PER_TENSOR, PER_CHANNEL };
enum { NIBBLE_ZERO = 8 };

// In a map over `shape`.
static Expr scale_of(const Call *call, Cached which, Shape shape) {
    if (!call_has(call, names[which].scale))
        fail(call->context, "%s needs %s", names[which].quantization, names[which].scale);
    if (call_choice(call, names[which].quantization) == PER_TENSOR)
        return call_scalar(call, names[which].scale, DTYPE_FLOAT32);
    Axes axes = axis_bit(HEAD) | axis_bit(FEATURE);
    Tensor *scales = input_as(call, names[which].scale, tuple_select(shape, axes));
    return expr_cast(expr_load(scales, tuple_select(shape_variables(shape), axes)), DTYPE_FLOAT32);
}

// As int8, or as pairs of 4 bits.
static Tensor *quantized(const Call *call, Cached which, Tensor *x, int64_t bits) {
    Expr quotient = expr_divide(element_of(x), scale_of(call, which, x->shape));
    if (bits == 8)
        return graph_map(call->graph, x->shape,
                         expr_quantize(quotient, expr_like(quotient, 0), DTYPE_INT8));
    Tensor *levels =
        graph_map(call->graph, x->shape,
                  expr_quantize(quotient, expr_like(quotient, NIBBLE_ZERO), DTYPE_UINT4));
    Size pairs = divide_exactly(call, size_of(x, FEATURE), graph_size(call->graph, 2), "a head");
    Shape shape = tuple_with(x->shape, FEATURE, pairs);
    Tuple at = shape_variables(shape);
    Index even = index_scale(at.at[FEATURE], 2);
    Expr low = expr_cast(expr_load(levels, tuple_with(at, FEATURE, even)), DTYPE_UINT8);
    Expr high =
        expr_cast(expr_load(levels, tuple_with(at, FEATURE, index_offset(even, 1))), DTYPE_UINT8);
    return graph_map(call->graph, shape, expr_add(low, expr_multiply(high, expr_like(high, 16))));
}

static Tensor *dequantized(const Call *call, Cached which, Tensor *x, int64_t bits) {
    if (bits == 4)
        x = build_unpack(call->graph, x, 4, index_scale(size_of(x, FEATURE), 2));
    Expr zero = expr_number(call->pool, DTYPE_FLOAT32, bits == 4 ? NIBBLE_ZERO : 0);
    return build_dequantize(call->graph, x, zero, scale_of(call, which, x->shape));
}

// The element of x in row `row` if that is before `count`, and else `otherwise`.
static Expr row_or(Tensor *x, Tuple at, Expr row, Expr count, Expr otherwise) {
    if (!x || index_is(size_of(x, TOKEN), 0))
        return otherwise;
    Size rows = size_of(x, TOKEN), zero = index_constant(x->pool, 0);
    Index inside = index_clamp(row, index_max(index_offset(rows, -1), zero));
    Expr is_there = expr_and(expr_less(row, count), index_less(zero, rows));
    return expr_select(is_there, expr_load(x, tuple_with(at, TOKEN, inside)), otherwise);
}

Tensor *extend_cache(Call *call, const Cache *cache, Cached which, Tensor *x) {
    Graph *graph = call->graph;
    int64_t bits = call_integer(call, "kv_cache_bit_width");
    bool is_quantized = call_choice(call, names[which].quantization) != UNQUANTIZED;
    if (is_quantized ? bits != 4 && bits != 8 : bits != 0)
        fail(call->context, "kv_cache_bit_width must be 4 or 8 with %s, and 0 without",
             names[which].quantization);
    x = is_quantized ? quantized(call, which, x, bits) : like_input(call, x);
    Tensor *past = call_tensor(call, names[which].past);
    if (past) {
        if (past->dtype != x->dtype)
            fail(call->context, "%s is %s, but must be %s", names[which].past,
                 dtype_name(past->dtype), dtype_name(x->dtype));
        require_shape(graph, past, names[which].past,
                      tuple_with(x->shape, TOKEN, size_of(call_tensor(call, "past_key"), TOKEN)));
    }
    Shape shape = tuple_with(x->shape, TOKEN, cache->rows);
    Tuple at = shape_variables(shape);
    Expr zero = expr_number(call->pool, x->dtype, 0);
    Expr fresh = row_or(x, at, expr_subtract(at.at[TOKEN], cache->kept), cache->added, zero);
    Tensor *rows =
        build_map(graph, shape, row_or(past, at, at.at[TOKEN], cache->kept, fresh), x->dtype);

    Tensor *present = rows;
    if (!cache->total) {
        shape.at[TOKEN] = cache->capacity;
        at = shape_variables(shape);
        Expr row = expr_add(at.at[TOKEN], cache->dropped);
        present = build_map(graph, shape, row_or(rows, at, row, cache->rows, zero), x->dtype);
    }
    call_set_output(call, 1 + (int)which, present);
    return is_quantized ? dequantized(call, which, rows, bits) : rows;
}
