// Turning values into indices: exactly where the algebra can follow them, and else by measuring.
#include "ir/measure.h"

#include <math.h>

#include "base/integer.h"

enum { MAX_FRACTION_DEPTH = 12, MAX_BOTTOM = 1 << 10 };

// top / bottom, exactly. The top is NULL where no such form is known.
typedef struct {
    Index top;
    int64_t bottom; // a power of two
} Fraction;

static Fraction fraction_of(Expr e, int depth);

// Whether the whole numbers up to twice this one are exact in `dtype`.
static bool is_exact_in(DType dtype, Index index) {
    int64_t most = dtype == DTYPE_FLOAT64 ? INT32_MAX : dtype == DTYPE_FLOAT32 ? 1 << 23 : 0;
    return index->low >= -most && index->high <= most;
}

static Fraction fraction_of_constant(Expr e) {
    double top = e->value.real * MAX_BOTTOM;
    if (top != floor(top) || fabs(top) > 0x1p53)
        return (Fraction){0};
    int64_t common = common_divisor((int64_t)top, MAX_BOTTOM);
    return (Fraction){index_constant(e->pool, (int64_t)top / common), MAX_BOTTOM / common};
}

// A quotient of exact numbers is never rounded across a whole one.
static Index round_fraction(Op op, Expr e, int depth) {
    bool is_quotient = e->op == OP_DIVIDE;
    Fraction a = fraction_of(is_quotient ? e->operands[0] : e, depth);
    Fraction b = is_quotient ? fraction_of(e->operands[1], depth)
                             : (Fraction){index_constant(e->pool, 1), 1};
    if (!a.top || !b.top || b.top->low < 1)
        return NULL;
    Index top = index_scale(a.top, b.bottom), bottom = index_scale(b.top, a.bottom);
    if (is_quotient && !(is_exact_in(e->dtype, top) && is_exact_in(e->dtype, bottom)))
        return NULL;
    if (op == OP_CAST && top->low < 0 && !index_is(bottom, 1))
        return NULL;
    return op == OP_CEIL ? index_divide_up(top, bottom) : index_divide(top, bottom);
}

static Fraction combine_fractions(Op op, Fraction a, Fraction b) {
    if (!a.top || !b.top)
        return (Fraction){0};
    if (op == OP_MULTIPLY)
        return (Fraction){index_multiply(a.top, b.top), a.bottom * b.bottom};
    if (op == OP_DIVIDE) {
        int64_t divisor = expr_is_constant(b.top) ? b.top->low : 0;
        bool is_shift = divisor > 0 && (divisor & (divisor - 1)) == 0;
        return is_shift ? (Fraction){index_scale(a.top, b.bottom), a.bottom * divisor}
                        : (Fraction){0};
    }
    int64_t bottom = larger(a.bottom, b.bottom);
    Expr top = expr_binary(op, index_scale(a.top, bottom / a.bottom),
                           index_scale(b.top, bottom / b.bottom));
    return (Fraction){expr_as_index(top), bottom};
}

static Fraction unchecked_fraction(Expr e, int depth) {
    switch (e->op) {
    case OP_CONSTANT: return fraction_of_constant(e);
    case OP_CAST:
    case OP_OVERRIDE: return fraction_of(e->operands[0], depth);
    case OP_FLOOR:
    case OP_CEIL: return (Fraction){round_fraction(e->op, e->operands[0], depth), 1};
    case OP_NEGATE:
        return combine_fractions(OP_MULTIPLY, fraction_of(e->operands[0], depth),
                                 (Fraction){index_constant(e->pool, -1), 1});
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MULTIPLY:
    case OP_DIVIDE:
    case OP_MAX:
    case OP_MIN:
        return combine_fractions(e->op, fraction_of(e->operands[0], depth),
                                 fraction_of(e->operands[1], depth));
    default: return (Fraction){0};
    }
}

static Fraction fraction_of(Expr e, int depth) {
    if (!dtype_is_float(e->dtype))
        return (Fraction){expr_as_index(e), 1};
    if (depth == 0 || (e->has & HAS_LOAD))
        return (Fraction){0};
    Fraction result = unchecked_fraction(e, depth - 1);
    bool is_exact = result.top && is_exact_in(e->dtype, result.top) && result.bottom <= MAX_BOTTOM;
    return is_exact ? result : (Fraction){0};
}

static Index find_measured(const Graph *graph, Expr value) {
    FOR_EACH (known, graph->measured)
        if (known.value == value)
            return known.index;
    return NULL;
}

static Expr as_size(Expr e, void *graph) {
    if (!dtype_is_integer(e->dtype) || expr_as_index(e))
        return e;
    Index known = find_measured(graph, expr_cast(e, DTYPE_INT64));
    if (!known && e->op == OP_CAST && dtype_is_float(e->operands[0]->dtype))
        known = round_fraction(OP_CAST, e->operands[0], MAX_FRACTION_DEPTH);
    return known ? expr_cast(known, e->dtype) : e;
}

Expr graph_in_sizes(const Graph *graph, Expr value) {
    return expr_rewrite(value, as_size, (void *)graph);
}

static bool is_size(Expr e) { return expr_is_index(e) && !expr_find(e, OP_CLAMP).count; }

// Symbols are never negative, so one stands for the distance from a negative `low`.
Index graph_measure(Graph *graph, const char *name, Expr value, int64_t low, int64_t high) {
    value = graph_in_sizes(graph, expr_cast(value, DTYPE_INT64));
    if (is_size(value))
        return value;
    if (low == high)
        return graph_size(graph, low);
    int64_t shift = smaller(low, 0);
    Size symbol = index_symbol(graph->pool, name, low - shift, high - shift);
    Measured measured = {value, index_offset(symbol, shift), graph_is_data(graph, value)};
    PUSH(graph->context, graph->symbols, symbol);
    graph->measured_count++;
    PUSH(graph->context, graph->measured, measured);
    graph_append(graph, NODE_MEASURE)->measure =
        (Measure){symbol, expr_subtract(value, graph_size(graph, shift))};
    return measured.index;
}

Index graph_measure_checked(Graph *graph, const char *name, Expr value, int64_t low, int64_t high) {
    value = graph_in_sizes(graph, expr_cast(value, DTYPE_INT64));
    Expr is_within = expr_and(expr_less_equal(graph_size(graph, low), value),
                              expr_less_equal(value, graph_size(graph, high)));
    if (low > high || !graph_check(graph, is_within, STATUS_SIZE))
        return NULL;
    Index known = low < 0 ? NULL : find_measured(graph, expr_max(value, graph_size(graph, 0)));
    return known ? known : graph_measure(graph, name, value, low, high);
}

bool graph_is_data(const Graph *graph, Expr e) {
    ExprList symbols = expr_find(e, OP_SYMBOL);
    FOR_EACH (known, graph->measured)
        if (known.is_data && LIST_HAS(symbols, index_term(known.index, 0).product))
            return true;
    return e->has & HAS_LOAD;
}
