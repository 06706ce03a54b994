// Follows a root's operand back through the nests that made it, to its squares and magnitudes.
#include "gradient/norm.h"

#include <math.h>

#include "base/map.h"

static double constant_exponent(Expr e) {
    return e->op == OP_POWER && expr_is_constant(e->operands[1]) ? e->operands[1]->value.real : NAN;
}

static bool is_magnitude(Expr e) {
    return e->op == OP_ABS || (e->op == OP_MULTIPLY && e->operands[0] == e->operands[1]) ||
           (constant_exponent(e) > 0 && fmod(constant_exponent(e), 2) == 0);
}

// A number, a size or a constant weight.
static bool is_fixed(Expr e) {
    return e->op == OP_LOAD ? e->tensor->is_static : !(e->has & (HAS_LOAD | HAS_ACCUMULATOR));
}

static bool add_writer(Context *context, ExprList *parts, const Node *writer) {
    if (!writer || writer->kind != NODE_NEST || nest_is_scatter(&writer->nest))
        return false;
    PUSH(context, *parts, writer->nest.body);
    PUSH(context, *parts, nest_result(&writer->nest));
    return true;
}

// Adds the parts that must be sums of magnitudes for `e` to be one. False if it cannot be.
static bool add_parts(Context *context, ExprList *parts, Expr e) {
    int first = 0, end = e->count;
    switch (e->op) {
    case OP_CONSTANT: return expr_equals(e, 0);
    case OP_ACCUMULATOR: return true;
    case OP_LOAD: return add_writer(context, parts, e->tensor->writer);
    case OP_SELECT: first = 1; break;
    case OP_MULTIPLY:
        first = is_fixed(e->operands[0]);
        end -= !first && is_fixed(e->operands[1]);
        break;
    case OP_DIVIDE:
    case OP_POWER:
    case OP_OVERRIDE: end = 1; break;
    case OP_ADD:
    case OP_MAX:
    case OP_SQRT:
    case OP_CAST: break;
    default: return false;
    }
    for (int k = first; k < end; k++)
        PUSH(context, *parts, e->operands[k]);
    return true;
}

bool is_norm(Expr e) {
    if (e->op != OP_SQRT && !(constant_exponent(e) > 0 && constant_exponent(e) < 1))
        return false;
    Context *context = e->pool->context;
    ExprList parts = {0};
    Map seen = {0};
    PUSH(context, parts, e->operands[0]);
    FOR_EACH (part, parts) {
        if (!map_get_pointer(&seen, part) && !is_magnitude(part) &&
            !add_parts(context, &parts, part))
            return false;
        map_put_pointer(context, &seen, part, part);
    }
    return true;
}
