// Constructors of scalar expressions. They simplify only where the result keeps its value, apart
// from the sign of a zero and the rounding of a power.
#include "ir/expr.h"

#include <math.h>

#include "ir/index.h"

static Expr make(Op op, DType dtype, int count, const Expr *operands) {
    ExprNode node = {.op = op, .dtype = dtype, .count = count, .operands = operands};
    return expr_intern(operands[0]->pool, &node);
}

Expr expr_constant(Pool *pool, DType dtype, Scalar value) {
    value = scalar_cast(value, dtype, dtype);
    ExprNode node = {.op = OP_CONSTANT, .dtype = dtype, .value = value};
    if (dtype == DTYPE_INT64)
        node.low = node.high = value.integer;
    return expr_intern(pool, &node);
}

Expr expr_number(Pool *pool, DType dtype, double value) {
    return expr_constant(pool, dtype, scalar_cast((Scalar){.real = value}, DTYPE_FLOAT64, dtype));
}

Expr expr_bool(Pool *pool, bool value) { return expr_number(pool, DTYPE_BOOL, value); }

Expr expr_like(Expr like, double value) {
    return expr_number(like->pool, dtype_computed(like->dtype), value);
}

Expr expr_accumulator(Pool *pool, DType dtype) {
    return expr_intern(pool, &(ExprNode){.op = OP_ACCUMULATOR, .dtype = dtype});
}

bool expr_equals(Expr e, double value) {
    return expr_is_constant(e) && scalar_cast(e->value, e->dtype, DTYPE_FLOAT64).real == value;
}

// Whether `dtype` is an integer type that holds every value of the index.
static bool holds_index(DType dtype, Index index) {
    return dtype_is_integer(dtype) && index->low >= dtype_lowest(dtype).integer &&
           (dtype == DTYPE_UINT64 || index->high <= dtype_highest(dtype).integer);
}

Index expr_as_index(Expr e) {
    if (expr_is_index(e))
        return e;
    if (expr_is_constant(e) && dtype_is_integer(e->dtype))
        return e->dtype == DTYPE_UINT64 && e->value.integer < 0
                   ? NULL
                   : index_constant(e->pool, e->value.integer);
    if (e->op == OP_CAST && expr_is_index(e->operands[0]) && holds_index(e->dtype, e->operands[0]))
        return e->operands[0];
    return NULL;
}

// Whether a cast keeps every value, so that a later cast may start from the original.
static bool is_exact_cast(DType from, DType to) {
    if (from == DTYPE_BOOL)
        return dtype_computed(to) == to;
    if (dtype_is_float(from) || dtype_is_float(to))
        return dtype_is_float(from) && (to == DTYPE_FLOAT64 || to == dtype_computed(from));
    bool loses_sign = dtype_class(from) == CLASS_SIGNED && dtype_class(to) == CLASS_UNSIGNED;
    return !loses_sign && dtype_info(to)->bits > dtype_info(from)->bits;
}

Expr expr_cast(Expr value, DType dtype) {
    if (value->dtype == dtype)
        return value;
    if (expr_is_constant(value))
        return expr_constant(value->pool, dtype, scalar_cast(value->value, value->dtype, dtype));
    if (value->op == OP_CAST &&
        (is_exact_cast(value->operands[0]->dtype, value->dtype) || expr_as_index(value)))
        return expr_cast(value->operands[0], dtype);
    if (dtype == DTYPE_BOOL)
        return expr_not(expr_equal(value, expr_like(value, 0)));
    return make(OP_CAST, dtype, 1, &value);
}

static DType operand_type(Context *context, Op op, DType common) {
    if (primitive_serves(op, common))
        return dtype_computed(common);
    if (dtype_is_float(common))
        fail(context, "%s needs integers or bools, not %s", primitive_info(op)->name,
             dtype_name(common));
    return primitive_serves(op, DTYPE_FLOAT32) ? DTYPE_FLOAT32 : DTYPE_INT32;
}

Expr expr_unary(Op op, Expr a) {
    DType dtype = operand_type(a->pool->context, op, a->dtype);
    a = expr_cast(a, dtype);
    if (expr_is_constant(a))
        return expr_constant(a->pool, dtype, primitive_apply(op, dtype, a->value, a->value));
    if (op == OP_NEGATE && a->op == OP_NEGATE)
        return a->operands[0];
    if (op == OP_NEGATE && expr_as_index(a))
        return expr_subtract(expr_like(a, 0), a);
    if (op == OP_ABS && dtype_class(dtype) == CLASS_UNSIGNED)
        return a;
    if (op == OP_ABS && expr_as_index(a))
        return expr_max(a, expr_unary(OP_NEGATE, a));
    return make(op, dtype, 1, &a);
}

static bool is_modest(Index index) { return index->low >= INT32_MIN && index->high <= INT32_MAX; }

// Integer arithmetic on indices stays exact and symbolic. NULL where that cannot be done.
static Expr apply_to_indices(Op op, Index a, Index b) {
    switch (op) {
    case OP_MAX: return index_max(a, b);
    case OP_MIN: return index_min(a, b);
    case OP_EQUAL: return index_equal(a, b);
    case OP_LESS: return index_less(a, b);
    case OP_LESS_EQUAL: return index_less_equal(a, b);
    default: break;
    }
    if (!is_modest(a) || !is_modest(b))
        return NULL;
    bool rounds_down = a->low >= 0 && b->low > 0 && !b->axes && !(b->has & HAS_LOAD);
    switch (op) {
    case OP_ADD: return index_add(a, b);
    case OP_SUBTRACT: return index_subtract(a, b);
    case OP_MULTIPLY: return index_multiply(a, b);
    case OP_DIVIDE: return rounds_down ? index_divide(a, b) : NULL;
    case OP_REMAINDER: return rounds_down ? index_modulo(a, b) : NULL;
    default: return NULL;
    }
}

static Expr simplify_power(Expr base, Expr exponent) {
    if (expr_equals(exponent, 1))
        return base;
    if (expr_equals(exponent, 2))
        return expr_multiply(base, base);
    if (expr_equals(exponent, 3))
        return expr_multiply(expr_multiply(base, base), base);
    if (expr_equals(exponent, -1) && dtype_is_float(base->dtype))
        return expr_divide(expr_like(base, 1), base);
    return NULL;
}

static Expr simplify_with_constant(Op op, Expr a, Expr constant) {
    bool exact = !dtype_is_float(a->dtype), zero = expr_equals(constant, 0);
    bool lowest = constant == expr_constant(a->pool, a->dtype, dtype_lowest(a->dtype));
    bool highest = constant == expr_constant(a->pool, a->dtype, dtype_highest(a->dtype));
    switch (op) {
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT:
    case OP_XOR: return zero ? a : NULL;
    case OP_ROUNDING_SHIFT: return zero && a->dtype == DTYPE_INT32 ? a : NULL;
    case OP_MULTIPLY: return expr_equals(constant, 1) ? a : zero && exact ? constant : NULL;
    case OP_DIVIDE: return expr_equals(constant, 1) ? a : NULL;
    case OP_POWER: return simplify_power(a, constant);
    case OP_MAX: return lowest ? a : highest && exact ? constant : NULL;
    case OP_MIN: return highest ? a : lowest && exact ? constant : NULL;
    case OP_AND: return zero ? constant : a->dtype == DTYPE_BOOL ? a : NULL;
    case OP_OR: return zero ? a : a->dtype == DTYPE_BOOL ? constant : NULL;
    case OP_LESS: return lowest ? expr_bool(a->pool, false) : NULL;
    case OP_LESS_EQUAL: return highest && exact ? expr_bool(a->pool, true) : NULL;
    default: return NULL;
    }
}

static Expr simplify_with_itself(Op op, Expr a) {
    if (op == OP_MAX || op == OP_MIN || op == OP_AND || op == OP_OR)
        return a;
    if (dtype_is_float(a->dtype))
        return NULL;
    if (op_is_comparison(op))
        return expr_bool(a->pool, op != OP_LESS);
    return op == OP_SUBTRACT || op == OP_XOR ? expr_like(a, 0) : NULL;
}

static bool is_commutative(Op op) {
    return op == OP_ADD || op == OP_MULTIPLY || op == OP_MAX || op == OP_MIN || op == OP_AND ||
           op == OP_OR || op == OP_XOR || op == OP_EQUAL;
}

static Expr simplify_binary(Op op, Expr a, Expr b) {
    Index left = expr_as_index(a), right = expr_as_index(b);
    Expr simple = left && right ? apply_to_indices(op, left, right) : NULL;
    if (simple)
        return op_is_comparison(op) ? simple : expr_cast(simple, a->dtype);
    if (a == b)
        return simplify_with_itself(op, a);
    if (op == OP_LESS_EQUAL && !dtype_is_float(a->dtype) && expr_is_constant(a))
        return expr_not(expr_less(b, a));
    if (op == OP_XOR && a->dtype == DTYPE_BOOL && expr_equals(b, 1)) {
        if (a->op == OP_XOR && a->operands[1] == b)
            return a->operands[0];
        if (a->op == OP_NONNEGATIVE)
            return index_less(a->operands[0], index_constant(a->pool, 0));
    }
    return expr_is_constant(b) ? simplify_with_constant(op, a, b) : NULL;
}

Expr expr_binary(Op op, Expr a, Expr b) {
    Pool *pool = a->pool;
    DType dtype = operand_type(pool->context, op, dtype_common(a->dtype, b->dtype));
    DType result = op_is_comparison(op) ? DTYPE_BOOL : dtype;
    a = expr_cast(a, dtype);
    b = expr_cast(b, dtype);
    if (expr_is_constant(a) && expr_is_constant(b))
        return expr_constant(pool, result, primitive_apply(op, dtype, a->value, b->value));
    if (expr_is_constant(a) && is_commutative(op))
        return expr_binary(op, b, a);
    Expr simple = simplify_binary(op, a, b);
    return simple ? simple : make(op, result, 2, (Expr[]){a, b});
}

Expr expr_mirrored(Op op, Expr a, Expr b) {
    return expr_binary(op, expr_cast(b, dtype_common(a->dtype, b->dtype)), a);
}

Expr expr_not(Expr a) {
    return expr_binary(OP_XOR, a, expr_constant(a->pool, a->dtype, (Scalar){.integer = -1}));
}

Expr expr_select(Expr condition, Expr then, Expr otherwise) {
    DType dtype = dtype_common(then->dtype, otherwise->dtype);
    condition = expr_cast(condition, DTYPE_BOOL);
    then = expr_cast(then, dtype);
    otherwise = expr_cast(otherwise, dtype);
    if (expr_is_constant(condition))
        return condition->value.integer ? then : otherwise;
    if (then == otherwise)
        return then;
    if (condition->op == OP_XOR && expr_equals(condition->operands[1], 1))
        return expr_select(condition->operands[0], otherwise, then);
    return make(OP_SELECT, dtype, 3, (Expr[]){condition, then, otherwise});
}

Expr expr_override(Expr value, Expr surrogate) {
    if (!dtype_is_float(value->dtype) ||
        !((value->has | surrogate->has) & (HAS_LOAD | HAS_ACCUMULATOR)))
        return value;
    surrogate = expr_cast(surrogate, value->dtype);
    return value == surrogate ? value
                              : make(OP_OVERRIDE, value->dtype, 2, (Expr[]){value, surrogate});
}

Expr expr_extreme(Op op, Expr a, Expr b) {
    Expr value = expr_binary(op, a, b);
    if (!expr_is_constant(op == OP_MAX ? b : a))
        return value;
    Expr is_less = expr_less(a, b);
    return expr_override(value,
                         op == OP_MAX ? expr_select(is_less, b, a) : expr_select(is_less, a, b));
}

static void add_conjuncts(ExprList *list, Expr condition) {
    if (condition->op == OP_AND) {
        add_conjuncts(list, condition->operands[0]);
        add_conjuncts(list, condition->operands[1]);
        return;
    }
    if (!expr_equals(condition, 1) && !LIST_HAS(*list, condition))
        PUSH(condition->pool->context, *list, condition);
}

ExprList expr_conjuncts(Expr condition) {
    ExprList list = {0};
    add_conjuncts(&list, condition);
    return list;
}
