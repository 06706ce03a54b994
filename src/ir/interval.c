// Rounding never changes the order of two numbers, so a primitive that is monotonic in each operand
// is bounded by its own results at the corners of their intervals.
#include "ir/interval.h"

#include <math.h>

#include "ir/fold.h"

enum {
    MAX_TENSORS = 256,     // whose writers one question looks into
    MAX_SCANNED = 1 << 16, // elements of a constant
    MAX_SEARCH = 1 << 21,  // operations that a search may spend
};

static const Interval anything = {-INFINITY, INFINITY};

static Interval hull(Interval a, Interval b) {
    return (Interval){fmin(a.low, b.low), fmax(a.high, b.high)};
}

static double number_of(Scalar value, DType dtype) {
    return scalar_cast(value, dtype, DTYPE_FLOAT64).real;
}

static Interval whole_type(DType dtype) {
    return (Interval){number_of(dtype_lowest(dtype), dtype),
                      number_of(dtype_highest(dtype), dtype)};
}

// An integer that leaves its type wraps. Next to 2^63 a double cannot tell whether it has.
static Interval wrapped(Interval a, DType dtype) {
    Interval type = whole_type(dtype);
    bool fits = a.low >= type.low && a.high <= type.high && a.low > -0x1p62 && a.high < 0x1p62;
    return fits ? a : type;
}

static double real_result(Op op, DType dtype, double a, double b) {
    return primitive_apply(op, dtype, (Scalar){.real = a}, (Scalar){.real = b}).real;
}

// For 0 * inf and inf - inf the other corners bound the rest, except for the zeros of a product.
static Interval at_corners(Op op, DType dtype, Interval a, Interval b) {
    Interval result = {INFINITY, -INFINITY};
    for (int corner = 0; corner < 4; corner++) {
        double value =
            real_result(op, dtype, corner & 1 ? a.high : a.low, corner & 2 ? b.high : b.low);
        if (isnan(value) && op != OP_MULTIPLY)
            return anything;
        value = isnan(value) ? 0 : value;
        result = hull(result, (Interval){value, value});
    }
    return result;
}

static Interval magnitude(Interval a) {
    return (Interval){fmax(fmax(a.low, -a.high), 0), fmax(-a.low, a.high)};
}

static bool is_point(Interval a) { return a.low == a.high; }
static bool holds_zero(Interval a) { return a.low <= 0 && a.high >= 0; }

// The remainder has the sign of `a`, and is below both magnitudes.
static Interval remainder_of(Interval a, Interval b) {
    double divisor = magnitude(b).high;
    if (is_point(b) && divisor > 0 && (a.low >= 0 || a.high <= 0) && a.high - a.low < divisor &&
        magnitude(a).high < 0x1p53 && fmod(a.low, divisor) <= fmod(a.high, divisor))
        return (Interval){fmod(a.low, divisor), fmod(a.high, divisor)};
    return (Interval){fmax(fmin(a.low, 0), -divisor), fmin(fmax(a.high, 0), divisor)};
}

// The target's libm need not round as ours does.
static Interval with_slack(Interval a) {
    return (Interval){a.low - (isfinite(a.low) ? fabs(a.low) * 0x1p-20 : 0),
                      a.high + (isfinite(a.high) ? fabs(a.high) * 0x1p-20 : 0)};
}

static Interval real_primitive(Op op, DType dtype, Interval a, Interval b) {
    bool is_exact = is_point(a) && is_point(b);
    switch (op) {
    case OP_NEGATE:
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND:
    case OP_ROUND_EVEN:
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MULTIPLY:
    case OP_MAX:
    case OP_MIN: return at_corners(op, dtype, a, b);
    case OP_ABS: return magnitude(a);
    case OP_DIVIDE: return holds_zero(b) ? anything : at_corners(op, dtype, a, b);
    case OP_REMAINDER: return remainder_of(a, b);
    case OP_SQRT: return at_corners(op, dtype, (Interval){fmax(a.low, 0), fmax(a.high, 0)}, b);
    case OP_POWER:
        return a.low > 0 || (a.low == 0 && b.low > 0) || is_exact
                   ? with_slack(at_corners(op, dtype, a, b))
                   : anything;
    case OP_SIN:
    case OP_COS: return is_exact ? with_slack(at_corners(op, dtype, a, b)) : (Interval){-1, 1};
    case OP_COSH: return with_slack(at_corners(op, dtype, magnitude(a), b));
    case OP_SIGMOID:
    case OP_EXP:
    case OP_EXPM1:
    case OP_LOG:
    case OP_LOG1P:
    case OP_ERF:
    case OP_ASIN:
    case OP_ACOS:
    case OP_ATAN:
    case OP_SINH:
    case OP_TANH:
    case OP_ASINH:
    case OP_ACOSH:
    case OP_ATANH: return with_slack(at_corners(op, dtype, a, b));
    default: return is_exact ? with_slack(at_corners(op, dtype, a, b)) : anything;
    }
}

static Interval truncated(Interval a) { return (Interval){trunc(a.low), trunc(a.high)}; }

static Interval floored(Interval a) { return (Interval){floor(a.low), floor(a.high)}; }

static Interval fixed_point_corners(Op op, Interval a, Interval b) {
    Interval result = {INFINITY, -INFINITY};
    a = wrapped(a, DTYPE_INT32);
    b = wrapped(b, DTYPE_INT32);
    for (int corner = 0; corner < 4; corner++) {
        Scalar left = {.integer = (int64_t)(corner & 1 ? a.high : a.low)};
        Scalar right = {.integer = (int64_t)(corner & 2 ? b.high : b.low)};
        double value = (double)primitive_apply(op, DTYPE_INT32, left, right).integer;
        result = hull(result, (Interval){value, value});
    }
    return result;
}

// Before it wraps.
static Interval integer_primitive(Op op, DType dtype, Interval a, Interval b) {
    if (is_point(a) && is_point(b) && fabs(a.low) < 0x1p53 && fabs(b.low) < 0x1p53) {
        Scalar left = {.integer = (int64_t)a.low}, right = {.integer = (int64_t)b.low};
        double value = number_of(primitive_apply(op, dtype, left, right), dtype);
        return (Interval){value, value};
    }
    bool is_natural = a.low >= 0 && b.low >= 0;
    Interval powers = {exp2(b.low), exp2(b.high)};
    switch (op) {
    case OP_DIVIDE: // by zero it gives zero
        return holds_zero(b) ? (Interval){is_natural ? 0 : -magnitude(a).high, magnitude(a).high}
                             : truncated(at_corners(op, DTYPE_FLOAT64, a, b));
    case OP_POWER: return is_natural ? (Interval){0, fmax(pow(a.high, b.high), 1)} : anything;
    case OP_AND:
        return is_natural   ? (Interval){0, fmin(a.high, b.high)}
               : b.low >= 0 ? (Interval){0, b.high}
                            : anything;
    case OP_OR: return is_natural ? (Interval){fmax(a.low, b.low), a.high + b.high} : anything;
    case OP_XOR: return is_natural ? (Interval){0, a.high + b.high} : anything;
    case OP_SHIFT_LEFT:
        return b.low >= 0 ? at_corners(OP_MULTIPLY, DTYPE_FLOAT64, a, powers) : anything;
    case OP_SHIFT_RIGHT:
        return b.low >= 0 && b.high < 64 ? floored(at_corners(OP_DIVIDE, DTYPE_FLOAT64, a, powers))
                                         : hull(a, (Interval){a.low < 0 ? -1 : 0, 0});
    case OP_UPPER_MULTIPLY:
    case OP_HIGH_MULTIPLY: return fixed_point_corners(op, a, b);
    case OP_ROUNDING_SHIFT:
        return b.low >= 0 && b.high < 32 ? fixed_point_corners(op, a, b)
                                         : hull(wrapped(a, DTYPE_INT32), (Interval){0, 0});
    default: return real_primitive(op, DTYPE_FLOAT64, a, b);
    }
}

// A NaN makes any comparison of floats false, and a double cannot compare the largest integers.
static Interval comparison(Expr e, Interval a, Interval b) {
    if (fmin(magnitude(a).high, magnitude(b).high) >= 0x1p53 ||
        (dtype_is_float(e->operands[0]->dtype) && (e->has & HAS_LOAD)))
        return (Interval){0, 1};
    if (e->op == OP_LESS)
        return (Interval){a.high < b.low, a.low < b.high};
    if (e->op == OP_LESS_EQUAL)
        return (Interval){a.high <= b.low, a.low <= b.high};
    return (Interval){is_point(hull(a, b)), a.low <= b.high && b.low <= a.high};
}

static Interval cast(Interval a, DType from, DType to) {
    if (!dtype_is_float(to)) {
        Interval type = whole_type(DTYPE_INT64), whole = truncated(a);
        if (dtype_is_float(from) && to == DTYPE_INT64) // it saturates
            return (Interval){fmin(fmax(whole.low, type.low), type.high),
                              fmax(fmin(whole.high, type.high), type.low)};
        return wrapped(whole, to);
    }
    Interval result = {scalar_cast((Scalar){.real = a.low}, DTYPE_FLOAT64, to).real,
                       scalar_cast((Scalar){.real = a.high}, DTYPE_FLOAT64, to).real};
    return result.low <= result.high ? result : anything;
}

// The nodes of an expression, each after its operands, and an interval for each.
typedef struct {
    ExprList nodes;
    Map slots; // by node: its interval
    Interval *intervals;
} Sheet;

static Interval *slot_of(const Sheet *sheet, Expr e) { return map_get_pointer(&sheet->slots, e); }

static Interval operand(const Sheet *sheet, Expr e, int position) {
    return *slot_of(sheet, e->operands[position]);
}

// Where `side` is taken, the condition may say more about it, as in a < b ? a : b.
static Interval chosen_side(const Sheet *sheet, Expr select, int side) {
    Expr condition = select->operands[0], value = select->operands[side];
    Interval result = *slot_of(sheet, value);
    if (condition->op != OP_LESS && condition->op != OP_LESS_EQUAL)
        return result;
    int lesser = side == 1 ? 0 : 1;
    if (value == condition->operands[lesser])
        result.high =
            fmax(fmin(result.high, operand(sheet, condition, 1 - lesser).high), result.low);
    if (value == condition->operands[1 - lesser])
        result.low = fmin(fmax(result.low, operand(sheet, condition, lesser).low), result.high);
    return result;
}

static Interval selection(const Sheet *sheet, Expr e) {
    Interval condition = operand(sheet, e, 0);
    if (is_point(condition))
        return chosen_side(sheet, e, condition.low != 0 ? 1 : 2);
    return hull(chosen_side(sheet, e, 1), chosen_side(sheet, e, 2));
}

static Interval polynomial(const Sheet *sheet, Expr e) {
    double start = e->op == OP_SUM ? (double)e->value.integer : 1;
    Interval total = {start, start};
    for (int k = 0; k < e->count; k++) {
        double factor = e->op == OP_SUM ? (double)e->factors[k] : 1;
        Interval term = at_corners(OP_MULTIPLY, DTYPE_FLOAT64, operand(sheet, e, k),
                                   (Interval){factor, factor});
        total = at_corners(e->op == OP_SUM ? OP_ADD : OP_MULTIPLY, DTYPE_FLOAT64, total, term);
    }
    return total;
}

static Interval index_result(const Sheet *sheet, Expr e) {
    if (e->op == OP_SUM || e->op == OP_PRODUCT)
        return polynomial(sheet, e);
    Interval a = operand(sheet, e, 0), b = operand(sheet, e, 1);
    Interval quotient = real_primitive(OP_DIVIDE, DTYPE_FLOAT64, a, b);
    quotient = (Interval){floor(quotient.low), floor(quotient.high)};
    switch (e->op) {
    case OP_QUOTIENT: return quotient;
    case OP_MODULO:
        return is_point(quotient) && is_point(b)
                   ? (Interval){a.low - quotient.low * b.low, a.high - quotient.low * b.low}
                   : anything;
    case OP_LEAST: return at_corners(OP_MIN, DTYPE_FLOAT64, a, b);
    case OP_MOST: return at_corners(OP_MAX, DTYPE_FLOAT64, a, b);
    default: return (Interval){fmax(fmin(a.low, b.low), 0), fmax(fmin(a.high, b.high), 0)};
    }
}

static bool is_leaf(Expr e) {
    return e->op == OP_CONSTANT || e->op == OP_LOAD || e->op == OP_ACCUMULATOR ||
           e->op == OP_CALL || e->op == OP_SYMBOL || e->op == OP_VARIABLE;
}

static Interval result_of(const Sheet *sheet, Expr e) {
    if (expr_is_index(e)) {
        Interval result = index_result(sheet, e);
        return (Interval){fmax(result.low, (double)e->low), fmin(result.high, (double)e->high)};
    }
    Interval a = operand(sheet, e, 0), b = operand(sheet, e, e->count - 1);
    switch (e->op) {
    case OP_CAST: return cast(a, e->operands[0]->dtype, e->dtype);
    case OP_SELECT: return selection(sheet, e);
    case OP_OVERRIDE: return a;
    case OP_NONNEGATIVE: return (Interval){a.low >= 0, a.high >= 0};
    default: break;
    }
    if (op_is_comparison(e->op))
        return comparison(e, a, b);
    if (dtype_is_float(e->dtype))
        return real_primitive(e->op, e->dtype, a, b);
    Interval result = integer_primitive(e->op, e->dtype, a, b);
    bool can_wrap = e->op != OP_MAX && e->op != OP_MIN && e->op != OP_REMAINDER;
    return can_wrap ? wrapped(result, e->dtype) : result;
}

// Works out all but the leaves, and returns the interval of the whole.
static Interval fill_in(const Sheet *sheet) {
    FOR_EACH (e, sheet->nodes)
        if (!is_leaf(e))
            sheet->intervals[e_at] = result_of(sheet, e);
    return sheet->intervals[sheet->nodes.count - 1];
}

static Sheet sheet_new(Expr root, Interval accumulator, int *tensors_left);

static Interval interval_of(Expr e, Interval accumulator, int *tensors_left) {
    Sheet sheet = sheet_new(e, accumulator, tensors_left);
    return fill_in(&sheet);
}

static Interval accumulated(const Nest *nest, int *tensors_left) {
    Interval term = interval_of(nest->body, anything, tensors_left);
    double initial = number_of(nest->initial->value, nest->initial->dtype);
    Size count = shape_count(nest->pool, tuple_slice(nest->box, nest->kept, nest->box.rank));
    double terms = (double)count->high;
    if (nest->combine == COMBINE_MAX || nest->combine == COMBINE_MIN) {
        Interval start = {initial, initial};
        Interval extreme = at_corners(combine_op(nest->combine), DTYPE_FLOAT64, start, term);
        bool has_term =
            count->low > 0 && expr_equals(nest->guard, 1) && !dtype_is_float(nest->body->dtype);
        return has_term ? extreme : hull(start, extreme);
    }
    if (nest->combine != COMBINE_SUM || dtype_is_float(nest->body->dtype))
        return whole_type(nest->body->dtype);
    return wrapped(
        (Interval){initial + terms * fmin(term.low, 0), initial + terms * fmax(term.high, 0)},
        nest->body->dtype);
}

static Interval tensor_interval(Tensor *tensor, int *tensors_left) {
    int64_t count = shape_max_count(tensor->shape);
    if (tensor->is_static && count <= MAX_SCANNED && fold_data(tensor)) {
        Interval result = {INFINITY, -INFINITY};
        for (int64_t k = 0; k < count; k++) {
            double value = number_of(scalar_read(tensor->data, tensor->dtype, k), tensor->dtype);
            result = hull(result, (Interval){value, value});
        }
        return result.low <= result.high ? result : anything;
    }
    const Node *writer = tensor->writer;
    if (dtype_is_float(tensor->dtype) || !writer || writer->kind != NODE_NEST ||
        !nest_is_whole(&writer->nest) || --*tensors_left < 0)
        return whole_type(tensor->dtype);
    const Nest *nest = &writer->nest;
    Interval total = nest_is_reduction(nest) ? accumulated(nest, tensors_left) : anything;
    return interval_of(nest_result(nest), total, tensors_left);
}

static Sheet sheet_new(Expr root, Interval accumulator, int *tensors_left) {
    Context *context = root->pool->context;
    Sheet sheet = {.nodes = expr_parts(root)};
    sheet.intervals = NEW(context, Interval, sheet.nodes.count);
    FOR_EACH (e, sheet.nodes) {
        Interval *slot = &sheet.intervals[e_at];
        map_put_pointer(context, &sheet.slots, e, slot);
        if (e->op == OP_LOAD)
            *slot = tensor_interval(e->tensor, tensors_left);
        else if (e->op == OP_ACCUMULATOR)
            *slot = accumulator;
        else if (expr_is_constant(e))
            slot->low = slot->high = number_of(e->value, e->dtype);
        else
            *slot = expr_is_index(e) ? (Interval){(double)e->low, (double)e->high}
                                     : whole_type(e->dtype);
    }
    return sheet;
}

Interval expr_interval(Expr e) { return interval_of(e, anything, &(int){MAX_TENSORS}); }

Interval total_interval(const Nest *nest) {
    return nest_is_reduction(nest) ? accumulated(nest, &(int){0}) : anything;
}

Interval local_interval(Expr e, Interval total) { return interval_of(e, total, &(int){0}); }

// A box has an interval for each symbol.
typedef LIST(Interval *) BoxList;

typedef struct {
    Context *context;
    Sheet sheet;
    ExprList symbols;
    Interval reached; // holds the boxes that have been dropped
} Search;

static Interval search_box(const Search *search, const Interval *box, bool at_corner) {
    FOR_EACH (symbol, search->symbols)
        *slot_of(&search->sheet, symbol) =
            (Interval){box[symbol_at].low, at_corner ? box[symbol_at].low : box[symbol_at].high};
    return fill_in(&search->sheet);
}

// The value at a box's first corner. Intervals lose it where it goes through a division by zero.
static Interval corner_value(const Search *search, const Interval *box) {
    Interval corner = search_box(search, box, true);
    if (magnitude(corner).high <= (double)MAX_TENSOR_ELEMENTS || is_point(corner))
        return corner;
    Expr e = search->sheet.nodes.items[search->sheet.nodes.count - 1];
    FOR_EACH (symbol, search->symbols)
        e = expr_replace(e, symbol, index_constant(e->pool, (int64_t)box[symbol_at].low));
    return expr_interval(e);
}

// Drops a box that cannot pass what has been reached, and otherwise adds its halves to the list.
static void refine(Search *search, Interval *box, BoxList *halves) {
    Interval corner = corner_value(search, box), whole = search_box(search, box, false);
    if (magnitude(corner).low <= (double)MAX_TENSOR_ELEMENTS)
        search->reached = hull(search->reached, corner);
    int widest = 0;
    for (int k = 1; k < search->symbols.count; k++)
        if (box[k].high - box[k].low > box[widest].high - box[widest].low)
            widest = k;
    if (is_point(box[widest]) ||
        (whole.low >= search->reached.low && whole.high <= search->reached.high))
        return;
    Interval *upper = duplicate(search->context, box, (size_t)search->symbols.count, sizeof *box);
    box[widest].high = floor((box[widest].low + box[widest].high) / 2);
    upper[widest].low = box[widest].high + 1;
    PUSH(search->context, *halves, box);
    PUSH(search->context, *halves, upper);
}

Interval size_interval(Expr e) {
    Context *context = e->pool->context;
    Search search = {context, sheet_new(e, anything, &(int){MAX_TENSORS}), expr_find(e, OP_SYMBOL),
                     (Interval){INFINITY, -INFINITY}};
    Interval plain = fill_in(&search.sheet);
    if (!search.symbols.count || (e->has & HAS_LOAD))
        return plain;
    BoxList boxes = {0};
    PUSH(context, boxes, NEW(context, Interval, search.symbols.count));
    FOR_EACH (symbol, search.symbols)
        boxes.items[0][symbol_at] = *slot_of(&search.sheet, symbol);
    for (int64_t spent = 0; boxes.count && spent < MAX_SEARCH;) {
        BoxList halves = {0};
        FOR_EACH (box, boxes)
            refine(&search, box, &halves);
        boxes = halves;
        spent += INT64_C(3) * boxes.count * search.sheet.nodes.count;
    }
    FOR_EACH (box, boxes)
        search.reached = hull(search.reached, search_box(&search, box, false));
    return search.reached.low <= search.reached.high ? search.reached : plain;
}
