// Keeps quantized tensors narrow. Whatever reads a dequantized tensor reads its levels instead,
// and the scales move out of sums and maxima, so that a sum of products is one of integers.
#include <math.h>

#include "ir/axes.h"
#include "ir/levels.h"
#include "passes/passes.h"
#include "target/formats.h"

enum {
    MAX_VIEWS = 8,                    // between a reader and the map that dequantizes
    SMALL_CONSTANT_BYTES = 64 * 1024, // a map reads such a constant in its wide form
};

typedef struct {
    bool *is_local; // by tensor id: one of this graph's maps defines it
} Finder;

// A small constant has lost its node by now, but still knows it.
static const Nest *defining_map(const Finder *finder, const Tensor *tensor) {
    const Node *writer = tensor->writer;
    if (!writer || tensor->blocks || !(tensor->is_static || finder->is_local[tensor->id]))
        return NULL;
    return nest_is_map(&writer->nest) && nest_is_whole(&writer->nest) ? &writer->nest : NULL;
}

// Exporters often give every channel the same zero point.
static Expr as_constant_if_uniform(Expr parameter) {
    Range range = value_range(parameter);
    return range.low == range.high ? expr_like(parameter, range.low) : parameter;
}

static bool is_scale_of(Expr scale, Expr load) {
    return expr_is_constant(scale) ||
           (scale->op == OP_LOAD && scale->dtype == DTYPE_FLOAT32 &&
            shape_max_count(scale->tensor->shape) <= shape_max_count(load->tensor->shape) &&
            (scale->tensor->is_static || scale->axes != load->axes));
}

// Whether `e` widens a narrow load, or loads what such a map made.
static bool find_widening(const Finder *finder, Expr e, Widening *parts) {
    for (int k = 0; k <= MAX_VIEWS && e->op == OP_LOAD; k++) {
        const Nest *map = defining_map(finder, e->tensor);
        if (!map)
            return false;
        e = load_through(e, map);
    }
    if (!match_widening(e, parts) || !is_scale_of(parts->scale, parts->load))
        return false;
    parts->zero = as_constant_if_uniform(parts->zero);
    return true;
}

static Expr centred(const Widening *parts, DType dtype) {
    Expr zero = parts->zero->op == OP_CAST ? parts->zero->operands[0] : parts->zero;
    return expr_subtract(expr_cast(parts->load, dtype), expr_cast(zero, dtype));
}

static Expr read_levels(Expr e, void *finder) {
    Widening parts;
    if (e->op != OP_LOAD ||
        (e->tensor->is_static && tensor_max_bytes(e->tensor) <= SMALL_CONSTANT_BYTES) ||
        !find_widening(finder, e, &parts))
        return e;
    return expr_multiply(centred(&parts, e->dtype), parts.scale);
}

// Gives a reduction a new body. `total` is the old accumulator, in terms of the new one.
static void replace_body(Nest *nest, Expr body, Expr total) {
    Expr old = expr_accumulator(nest->pool, nest->body->dtype);
    nest->finish = expr_replace(nest->finish, old, expr_cast(total, old->dtype));
    nest->body = body;
    nest->initial = combine_identity(nest->pool, nest->combine, body->dtype);
}

// Whether the operand can stay narrow in a reduction, with its scale applied afterwards.
static bool is_factorable(const Nest *nest, const Widening *parts) {
    Axes varying = parts->zero->axes | parts->scale->axes;
    return !(varying & nest_reduced_axes(nest)) && is_safe_to_evaluate(parts->scale) &&
           is_safe_to_evaluate(parts->zero) &&
           (dtype_info(parts->load->dtype)->bits <= 8 || is_float_format(parts->load->dtype));
}

static double largest_centred(const Widening *parts) {
    Range zero = value_range(parts->zero);
    DType dtype = parts->load->dtype;
    return fmax((double)dtype_highest(dtype).integer - zero.low,
                zero.high - (double)dtype_lowest(dtype).integer);
}

static double largest_sum(const Nest *nest, const Widening *sides) {
    return count_points(nest, nest_reduced_axes(nest)) * largest_centred(&sides[0]) *
           largest_centred(&sides[1]);
}

// A float sum may become an int32 one if that cannot wrap, and if the integer routines can take it.
static bool suits_integers(const Nest *nest, const Widening *sides) {
    for (const Widening *side = sides; side < sides + 2; side++)
        if (!dtype_is_integer(side->load->dtype) ||
            (!side->load->tensor->is_static &&
             (side->zero->axes || !dtype_is_byte(side->load->dtype))))
            return false;
    return largest_sum(nest, sides) <= INT32_MAX;
}

// Whether they are 16-bit levels and constant 8-bit weights, in a sum of integers.
static bool are_words_by_bytes(const Nest *nest, const Widening *input, const Widening *weights) {
    return dtype_is_integer(nest->body->dtype) && input->load->dtype == DTYPE_INT16 &&
           dtype_is_byte(weights->load->dtype) && weights->load->tensor->is_static &&
           expr_equals(input->scale, 1) && expr_equals(weights->scale, 1);
}

static void narrow_product(const Finder *finder, Nest *nest) {
    Expr factors[2] = {nest->body->operands[0], nest->body->operands[1]};
    Widening sides[2];
    bool is_found[2], is_narrow[2];
    for (int k = 0; k < 2; k++) {
        is_found[k] = find_widening(finder, factors[k], &sides[k]);
        is_narrow[k] = is_found[k] && is_factorable(nest, &sides[k]);
    }
    for (int k = 0; k < 2 && is_found[0] && is_found[1]; k++) {
        if (!are_words_by_bytes(nest, &sides[k], &sides[!k]))
            continue;
        DType dtype = largest_sum(nest, sides) <= INT32_MAX ? DTYPE_INT32 : nest->body->dtype;
        replace_body(nest, expr_multiply(centred(&sides[k], dtype), centred(&sides[!k], dtype)),
                     expr_accumulator(nest->pool, dtype));
    }
    if (is_narrow[0] && is_narrow[1] &&
        (nest->body->dtype == DTYPE_INT32 || suits_integers(nest, sides))) {
        Expr body = expr_multiply(centred(&sides[0], DTYPE_INT32), centred(&sides[1], DTYPE_INT32));
        Expr total = expr_cast(expr_accumulator(nest->pool, DTYPE_INT32), nest->body->dtype);
        replace_body(nest, body,
                     expr_multiply(total, expr_multiply(sides[0].scale, sides[1].scale)));
        return;
    }
    for (int k = 0; k < 2 && nest->body->dtype == DTYPE_FLOAT32; k++) {
        if (!is_narrow[k] || !sides[k].load->tensor->is_static)
            continue;
        factors[k] = centred(&sides[k], DTYPE_FLOAT32);
        replace_body(nest, expr_multiply(factors[0], factors[1]),
                     expr_multiply(expr_accumulator(nest->pool, DTYPE_FLOAT32), sides[k].scale));
    }
}

// Pools work on levels as floats, which hold them exactly.
static void narrow_pool(const Finder *finder, Nest *nest) {
    Expr total = expr_accumulator(nest->pool, DTYPE_FLOAT32), body = nest->body;
    bool is_extreme = nest->combine == COMBINE_MAX || nest->combine == COMBINE_MIN;
    if (is_extreme && body->op == OP_LOAD && dtype_is_byte(body->dtype)) {
        if (is_for_micro(nest->pool))
            return;
        replace_body(nest, expr_cast(body, DTYPE_FLOAT32),
                     expr_quantize(total, expr_like(total, 0), body->dtype));
        return;
    }
    Widening parts;
    if (body->dtype != DTYPE_FLOAT32 || !find_widening(finder, body, &parts) ||
        !is_factorable(nest, &parts) || !dtype_is_byte(parts.load->dtype))
        return;
    if (nest->combine == COMBINE_SUM)
        replace_body(nest, centred(&parts, DTYPE_FLOAT32), expr_multiply(total, parts.scale));
    else if (is_extreme && value_range(parts.scale).low > 0)
        replace_body(nest, expr_cast(parts.load, DTYPE_FLOAT32),
                     expr_multiply(expr_subtract(total, parts.zero), parts.scale));
}

static void narrow_nest(Finder *finder, Nest *nest) {
    if (nest_is_map(nest))
        nest->body = expr_rewrite(nest->body, read_levels, finder);
    if (!nest_is_reduction(nest) ||
        nest->initial != combine_identity(nest->pool, nest->combine, nest->body->dtype))
        return;
    if (nest_is_sum_of_products(nest))
        narrow_product(finder, nest);
    else
        narrow_pool(finder, nest);
}

void levels_pass(Graph *graph) {
    Finder finder = {BY_TENSOR(graph, bool)};
    FOR_EACH (node, graph->nodes) {
        if (node->kind != NODE_NEST || node->nest.output->is_static)
            continue;
        narrow_nest(&finder, &node->nest);
        finder.is_local[node->nest.output->id] = node->nest.output->writer == node;
    }
    prune_pass(graph);
}
