// ONNX's random operators. Each element is a hash of the seed, of how often the model has been
// called, of the steps of the loops around the node, and of its position.
#include <math.h>
#include <string.h>

#include "base/map.h"
#include "ops/onnx/common.h"
#include "ops/shared/reduce.h"

static Expr word(Pool *pool, uint64_t bits) {
    return expr_constant(pool, DTYPE_UINT64, (Scalar){.integer = (int64_t)bits});
}

static Expr shift_right(Expr x, uint64_t count) {
    return expr_binary(OP_SHIFT_RIGHT, x, word(x->pool, count));
}

// The SplitMix64 generator's output at a position in the sequence that starts from `key`.
static Expr mix(Expr key, Expr position) {
    Pool *pool = key->pool;
    Expr x = expr_multiply(expr_cast(position, DTYPE_UINT64), word(pool, 0x9e3779b97f4a7c15));
    x = expr_add(x, key);
    x = expr_multiply(expr_binary(OP_XOR, x, shift_right(x, 30)), word(pool, 0xbf58476d1ce4e5b9));
    return expr_multiply(expr_binary(OP_XOR, x, shift_right(x, 27)),
                         word(pool, 0x94d049bb133111eb));
}

// Nodes without a seed draw from different sequences.
static Tensor *new_key(const Call *call) {
    double seed = call_real(call, "seed");
    const char *output = call->node->outputs.items[0];
    uint64_t repeat = (uint64_t)call_repeat(call);
    uint64_t start = call_has(call, "seed") ? hash_bytes(repeat, &seed, sizeof seed)
                                            : hash_bytes(repeat, output, strlen(output));
    Expr key = mix(word(call->pool, start), call_count_of_calls(call));
    FOR_EACH (counter, call->graph->counters)
        key = mix(key, counter);
    return graph_map(call->graph, (Shape){0}, key);
}

// A float64 in (0, 1) for each element of a map. Each use gives other numbers.
static Expr uniform(const Call *call, Shape shape) {
    Expr x =
        mix(element_of(new_key(call)), shape_flatten(call->pool, shape, shape_variables(shape)));
    Expr count = expr_cast(shift_right(x, 41), DTYPE_FLOAT64); // so that float32 holds the result
    return expr_multiply(expr_add(count, expr_like(count, 0.5)), expr_like(count, 0x1p-23));
}

// By the Box-Muller transform.
static Expr normal(const Call *call, Shape shape) {
    Expr logarithm = expr_unary(OP_LOG, uniform(call, shape));
    Expr radius = expr_unary(OP_SQRT, expr_multiply(logarithm, expr_like(logarithm, -2)));
    Expr angle = expr_multiply(uniform(call, shape), expr_like(radius, 2 * M_PI));
    return expr_multiply(radius, expr_unary(OP_COS, angle));
}

static Tensor *draw(Call *call) {
    Tensor *like = call_input(call, 0);
    Shape shape = like ? like->shape : call_shape(call, "shape");
    bool is_normal = call->datum;
    double start = call_real(call, is_normal ? "mean" : "low");
    double spread = is_normal ? call_real(call, "scale") : call_real(call, "high") - start;
    Expr unit = is_normal ? normal(call, shape) : uniform(call, shape);
    Expr value = expr_add(expr_multiply(unit, expr_like(unit, spread)), expr_like(unit, start));
    return build_map(call->graph, shape, value,
                     onnx_dtype(call, "dtype", like ? like->dtype : DTYPE_FLOAT32));
}

static Tensor *bernoulli(Call *call) {
    Tensor *chances = call_input(call, 0);
    return build_map(call->graph, chances->shape,
                     expr_less(uniform(call, chances->shape), element_of(chances)),
                     onnx_dtype(call, "dtype", chances->dtype));
}

// The class whose log-probability is greatest once Gumbel noise is added is a fair draw.
static Tensor *multinomial(Call *call) {
    Tensor *logits = call_input(call, 0);
    require_rank(logits, "input", 2, 2);
    Shape shape = tuple_insert(logits->shape, 1, positive_size(call, "sample_size"));
    Expr noise = expr_unary(OP_NEGATE, expr_unary(OP_LOG, uniform(call, shape)));
    Expr score = expr_subtract(expr_load(logits, tuple_remove(shape_variables(shape), 1)),
                               expr_unary(OP_LOG, noise));
    Tensor *classes = build_arg_extreme(call->graph, COMBINE_MAX,
                                        graph_map(call->graph, shape, score), 2, false, false);
    return build_cast(call->graph, classes, onnx_dtype(call, "dtype", DTYPE_INT32));
}

// Before opset 12, it was for the runtime to say whether it was training. This one never is.
static Tensor *dropout(Call *call) {
    Tensor *x = call_input(call, 0);
    Expr kept = expr_bool(call->pool, true), value = element_of(x);
    if (call_has(call, "training_mode")) {
        Expr ratio = call_has(call, "ratio") ? call_scalar(call, "ratio", DTYPE_FLOAT32)
                                             : expr_number(call->pool, DTYPE_FLOAT32, 0.5);
        ratio =
            expr_select(call_scalar(call, "training_mode", DTYPE_BOOL), ratio, expr_like(ratio, 0));
        if (!expr_equals(ratio, 0))
            kept = expr_less(ratio, uniform(call, x->shape));
        value = expr_divide(value, expr_subtract(expr_like(ratio, 1), ratio));
    }
    if (call_wants(call, 1))
        call_set_output(
            call, 1,
            build_map(call->graph, x->shape, kept, call->opset < 10 ? x->dtype : DTYPE_BOOL));
    return build_map(call->graph, x->shape, expr_select(kept, value, expr_like(value, 0)),
                     x->dtype);
}

#define SEEDED "dtype: int?, seed: real?"
#define NORMAL SEEDED ", mean: real = 0, scale: real = 1)"
#define UNIFORM SEEDED ", low: real = 0, high: real = 1)"

static const Operator rows[] = {
    ROW(1, "RandomNormal(; shape: ints, " NORMAL, draw, true),
    ROW(1, "RandomNormalLike(input; " NORMAL, draw, true),
    ROW(1, "RandomUniform(; shape: ints, " UNIFORM, draw, false),
    ROW(1, "RandomUniformLike(input; " UNIFORM, draw, false),
    ROW(15, "Bernoulli(input; " SEEDED ")", bernoulli),
    ROW(7, "Multinomial(input; sample_size: int = 1, " SEEDED ")", multinomial),
    ROW(1, "Dropout(data; ratio: real = 0.5, is_test: bool = 0) -> output, mask?", dropout),
    ROW(12, "Dropout(data, ratio?, training_mode?; seed: int?) -> output, mask?", dropout),
};

const Family onnx_random = FAMILY("Random numbers", rows);
