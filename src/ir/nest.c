// Making, reading and rewriting nests.
#include "ir/nest.h"

#include "ir/graph.h"

Nest nest_over(Pool *pool, Shape shape) {
    return (Nest){.pool = pool,
                  .box = shape,
                  .kept = shape.rank,
                  .store = shape_variables(shape),
                  .guard = expr_bool(pool, true)};
}

Index nest_add_axis(Nest *nest, Size extent) {
    if (index_is(extent, 1))
        return index_constant(nest->pool, 0);
    tuple_push(&nest->box, extent);
    return nest_variable(nest, nest->box.rank - 1);
}

void nest_require(Nest *nest, Expr condition) { nest->guard = expr_and(nest->guard, condition); }

void nest_reduce(Nest *nest, Combine combine, Expr body) {
    DType dtype = dtype_computed(body->dtype);
    nest->combine = combine;
    nest->body = expr_cast(body, dtype);
    nest->initial = combine_identity(nest->pool, combine, dtype);
    nest->finish = expr_accumulator(nest->pool, dtype);
}

bool nest_is_whole(const Nest *nest) {
    const Shape *shape = &nest->output->shape;
    bool is_whole = !nest->base && nest->kept == shape->rank && nest->store.rank == shape->rank;
    for (int axis = 0; is_whole && axis < shape->rank; axis++)
        is_whole = nest->box.at[axis] == shape->at[axis] &&
                   nest->store.at[axis] == nest_variable(nest, axis);
    return is_whole;
}

Op combine_op(Combine combine) {
    static const Op ops[] = {[COMBINE_SUM] = OP_ADD,
                             [COMBINE_PRODUCT] = OP_MULTIPLY,
                             [COMBINE_MAX] = OP_MAX,
                             [COMBINE_MIN] = OP_MIN};
    return ops[combine];
}

Expr combine_identity(Pool *pool, Combine combine, DType dtype) {
    switch (combine) {
    case COMBINE_MAX: return expr_constant(pool, dtype, dtype_lowest(dtype));
    case COMBINE_MIN: return expr_constant(pool, dtype, dtype_highest(dtype));
    default: return expr_number(pool, dtype, combine == COMBINE_PRODUCT);
    }
}

enum { MAX_NEST_PARTS = MAX_AXES + 3 };

static int find_parts(Nest *nest, Expr **parts) {
    int count = 0;
    parts[count++] = &nest->body;
    parts[count++] = &nest->guard;
    if (nest->finish)
        parts[count++] = &nest->finish;
    for (int axis = 0; axis < nest->store.rank; axis++)
        parts[count++] = &nest->store.at[axis];
    return count;
}

void nest_rewrite(Nest *nest, Rule *rule, void *data) {
    Expr *parts[MAX_NEST_PARTS];
    for (int k = 0, count = find_parts(nest, parts); k < count; k++)
        *parts[k] = expr_rewrite(*parts[k], rule, data);
}

void nest_reindex(Nest *nest, Shape box, int kept, const Tuple *values) {
    Expr *parts[MAX_NEST_PARTS];
    for (int k = 0, count = find_parts(nest, parts); k < count; k++)
        *parts[k] = expr_substitute(*parts[k], values);
    nest->box = box;
    nest->kept = kept;
}

static int find_roots(const Nest *nest, Expr *roots) {
    Expr *parts[MAX_NEST_PARTS];
    int count = find_parts((Nest *)nest, parts);
    for (int k = 0; k < count; k++)
        roots[k] = *parts[k];
    return count;
}

ExprList nest_nodes(const Nest *nest) {
    Expr roots[MAX_NEST_PARTS];
    return expr_nodes(nest->pool, roots, find_roots(nest, roots));
}

ExprList nest_loads(const Nest *nest) {
    Expr roots[MAX_NEST_PARTS];
    return expr_find_under(nest->pool, roots, find_roots(nest, roots), OP_LOAD);
}
