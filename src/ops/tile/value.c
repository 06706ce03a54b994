// Tile's names and values, and the evaluation of its expressions.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "ir/print.h"
#include "ops/tile/lowering.h"
#include "shape/broadcast.h"

void tile_define(Lowering *lowering, Token name, TileValue value) {
    if (map_get(&lowering->values, name.text))
        TILE_FAIL(lowering->source, name.at, "%s is defined twice; give this one a new name",
                  name.text);
    map_put(lowering->context, &lowering->values, name.text,
            duplicate(lowering->context, &value, 1, sizeof value));
    PUSH(lowering->context, lowering->names, name.text);
}

TileValue tile_lookup(const Lowering *lowering, Token name) {
    const TileValue *found = map_get(&lowering->values, name.text);
    if (!found)
        TILE_FAIL(
            lowering->source, name.at, "%s is not defined before this%s", name.text,
            suggest(lowering->context, name.text, lowering->names.items, lowering->names.count));
    TileValue value = *found;
    value.at = name.at;
    return value;
}

TileValue tile_size_value(Size size) {
    return (TileValue){.constant = size->high > INT32_MAX ? size : expr_cast(size, DTYPE_INT32)};
}

Tensor *tile_tensor(const Lowering *lowering, TileValue value) {
    if (value.items)
        TILE_FAIL(lowering->source, value.at, "this is a tuple; take a part with element(T, n)");
    return value.tensor ? value.tensor : graph_map(lowering->graph, (Shape){0}, value.constant);
}

Expr tile_constant(const Lowering *lowering, TileValue value, const char *role) {
    if (!value.constant)
        TILE_FAIL(lowering->source, value.at, "%s must be a constant, but this is a %s", role,
                  value.items ? "tuple" : "tensor");
    return value.constant;
}

Index tile_integer(const Lowering *lowering, TileValue value, const char *role) {
    Expr constant = tile_constant(lowering, value, role);
    if (!dtype_is_integer(constant->dtype))
        TILE_FAIL(lowering->source, value.at, "%s must be an integer, but this is %s", role,
                  dtype_name(constant->dtype));
    lowering->source->focus = value.at;
    Index index = expr_as_index(constant);
    if (!index)
        fail(lowering->context, "%s %s", role,
             expr_is_constant(constant)
                 ? "cannot be this large"
                 : "cannot depend on run-time sizes in this way; fix them with --dim");
    return require_modest(index);
}

Size tile_size(const Lowering *lowering, TileValue value) {
    Index size = tile_integer(lowering, value, "a size");
    if (!sizes_satisfy(lowering->graph, index_nonnegative(size)))
        fail(lowering->context, "this size is %s, which is negative", expr_text(size));
    return index_max(size, graph_size(lowering->graph, 0));
}

int tile_position(const Lowering *lowering, TileValue value, const char *role, int count) {
    Index position = tile_integer(lowering, value, role);
    if (!expr_is_constant(position) || position->low < 0 || position->low >= count)
        fail(lowering->context, "%s must be at least 0 and below %d, but this is %s", role, count,
             expr_text(position));
    return (int)position->low;
}

Expr tile_literal(const Lowering *lowering, Token token) {
    double number = strtod(token.text, NULL);
    DType dtype = token.kind == TOKEN_INTEGER ? DTYPE_INT32 : DTYPE_FLOAT32;
    if (dtype == DTYPE_INT32 ? number > INT32_MAX : isinf((float)number))
        TILE_FAIL(lowering->source, token.at, "this number does not fit in %s", dtype_name(dtype));
    return expr_number(lowering->graph->pool, dtype, number);
}

// -2147483648 fits in int32, though its digits alone do not.
static bool is_lowest_integer(const TileFormula *expression, int position) {
    const TileStep *step = &expression->steps.items[position];
    return position + 1 < expression->steps.count && strcmp(step->token.text, "2147483648") == 0 &&
           step[1].builtin && strcmp(step[1].builtin, "neg") == 0;
}

TileValue tile_evaluate(Lowering *lowering, const TileFormula *expression) {
    TileValue *stack = NEW(lowering->context, TileValue, expression->steps.count);
    int depth = 0;
    FOR_EACH (step, expression->steps) {
        TileValue value = {0};
        depth -= step.arguments;
        if (step.builtin)
            value = tile_call(lowering, &step, &stack[depth]);
        else if (step.token.kind == TOKEN_UPPER)
            value = tile_lookup(lowering, step.token);
        else if (is_lowest_integer(expression, step_at))
            value.constant = expr_number(lowering->graph->pool, DTYPE_INT32, INT32_MIN);
        else
            value.constant = tile_literal(lowering, step.token);
        value.at = step.token.at;
        stack[depth++] = value;
    }
    stack[0].at = expression->at;
    return stack[0];
}
