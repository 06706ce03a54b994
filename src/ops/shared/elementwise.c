// Maps over broadcast operands, and checks of operands.
#include "ops/shared/elementwise.h"

#include "ir/fold.h"
#include "ir/print.h"
#include "ops/shared/reduce.h"
#include "shape/broadcast.h"

static const char *name_or(const Tensor *tensor, const char *role) {
    return tensor->name ? tensor->name : role;
}

void require_rank(const Tensor *tensor, const char *role, int least, int most) {
    Context *context = tensor->pool->context;
    if (tensor->shape.rank >= least && tensor->shape.rank <= most)
        return;
    const char *upper = most == least     ? ""
                        : most < MAX_RANK ? format_string(context, " to %d", most)
                                          : " or more";
    fail_misfit(context, "%s, but must have rank %d%s", describe_shape(tensor, role), least, upper);
}

static void require_kind(const Tensor *tensor, const char *role, bool is_right, const char *kind) {
    if (!is_right)
        fail(tensor->pool->context, "%s is %s, but must hold %s; cast it", name_or(tensor, role),
             type_text(tensor), kind);
}

void require_float(const Tensor *tensor, const char *role) {
    require_kind(tensor, role, dtype_is_float(tensor->dtype), "floats");
}

void require_integer(const Tensor *tensor, const char *role) {
    require_kind(tensor, role, dtype_is_integer(tensor->dtype), "integers");
}

void require_same_dtype(const Tensor *a, const Tensor *b) {
    if (a->dtype != b->dtype)
        fail(a->pool->context, "the element types differ: %s is %s, %s is %s; cast one of them",
             name_or(a, "the first"), type_text(a), name_or(b, "the second"), type_text(b));
}

void require_shape(Graph *graph, const Tensor *tensor, const char *role, Shape shape) {
    if (!shapes_match(graph, tensor->shape, shape))
        fail_misfit(graph->context, "%s, but must be %s", describe_shape(tensor, role),
                    shape_text(graph->context, shape));
}

Expr element_of(Tensor *tensor) { return expr_load(tensor, shape_variables(tensor->shape)); }

Expr only_element(Tensor *tensor, const char *role) {
    if (!shape_is_fixed(tensor->shape) || shape_max_count(tensor->shape) != 1)
        fail_misfit(tensor->pool->context, "%s, but must hold one value",
                    describe_shape(tensor, role));
    return element_of(tensor);
}

Tensor *build_map(Graph *graph, Shape shape, Expr body, DType dtype) {
    return graph_map(graph, shape, expr_cast(body, dtype));
}

Tensor *build_filled(Graph *graph, Shape shape, DType dtype, double value) {
    return graph_map(graph, shape, expr_number(graph->pool, dtype, value));
}

Tensor *build_vector(Graph *graph, Tuple items, DType dtype) {
    return graph_elements(graph, dtype, TUPLE(graph_size(graph, items.rank)), items.at);
}

Tensor *build_cast(Graph *graph, Tensor *x, DType dtype) {
    return x->dtype == dtype ? x : build_map(graph, x->shape, element_of(x), dtype);
}

// A narrow float is computed as float32, and goes back to its own type.
static Tensor *store_result(Graph *graph, Shape shape, Expr body, DType operands) {
    bool is_narrowed = dtype_computed(operands) == body->dtype;
    return build_map(graph, shape, body, is_narrowed ? operands : body->dtype);
}

Tensor *build_unary(Graph *graph, Op op, Tensor *x) {
    return store_result(graph, x->shape, expr_unary(op, element_of(x)), x->dtype);
}

// Each step knows how many of the operands before it tie, and weighs their gradient by that.
Tensor *build_extreme(Graph *graph, Op op, Tensor *const *operands, int count) {
    Tensor *best = operands[0], *ties = NULL;
    for (int k = 1; k < count; k++) {
        Expr x[3];
        Shape shape = broadcast_elements(graph, (Tensor *[]){best, operands[k], ties}, 3, x);
        Expr value = expr_binary(op, x[0], x[1]), zero = expr_like(value, 0);
        if (dtype_is_float(value->dtype)) {
            Expr stays = expr_equal(x[0], value), joins = expr_equal(x[1], value);
            Expr before = ties ? x[2] : expr_like(value, 1);
            Expr tied = expr_add(expr_select(stays, before, zero), expr_cast(joins, value->dtype));
            Expr sum = expr_add(expr_select(stays, expr_multiply(x[0], before), zero),
                                expr_select(joins, x[1], zero));
            value = expr_override(value, expr_divide(sum, tied));
            ties = k + 1 < count ? graph_map(graph, shape, expr_override(tied, zero)) : NULL;
        }
        best = store_result(graph, shape, value, dtype_common(best->dtype, operands[k]->dtype));
    }
    return best;
}

Tensor *build_binary(Graph *graph, Op op, Tensor *a, Tensor *b) {
    if (op == OP_MAX || op == OP_MIN)
        return build_extreme(graph, op, (Tensor *[]){a, b}, 2);
    Expr elements[2];
    Shape shape = broadcast_elements(graph, (Tensor *[]){a, b}, 2, elements);
    return store_result(graph, shape, expr_binary(op, elements[0], elements[1]),
                        dtype_common(a->dtype, b->dtype));
}

Tensor *build_select(Graph *graph, Tensor *condition, Tensor *then, Tensor *otherwise) {
    Expr elements[3];
    Shape shape = broadcast_elements(graph, (Tensor *[]){condition, then, otherwise}, 3, elements);
    return graph_map(graph, shape, expr_select(elements[0], elements[1], elements[2]));
}

Tensor *build_with_number(Graph *graph, Op op, Tensor *x, double number) {
    Expr element = element_of(x);
    bool is_fraction = !expr_equals(expr_like(element, number), number);
    Expr constant = is_fraction && !dtype_is_float(x->dtype)
                        ? expr_number(graph->pool, DTYPE_FLOAT64, number)
                        : expr_like(element, number);
    return build_map(graph, x->shape, expr_binary(op, element, constant), x->dtype);
}

Tensor *build_axiswise(Graph *graph, Op op, Tensor *x, Tensor *vector, int axis) {
    if (!vector)
        return x;
    if (!shapes_match(graph, vector->shape, TUPLE(x->shape.at[axis])))
        fail_shapes(format_string(graph->context, "the vector must match axis %d", axis), x,
                    vector);
    Expr factor = expr_load(vector, TUPLE(index_variable(axis, x->shape.at[axis])));
    return build_map(graph, x->shape, expr_binary(op, element_of(x), factor), x->dtype);
}

bool build_check_all(Graph *graph, Shape shape, Expr condition, Status status) {
    if (expr_equals(condition, 1))
        return true;
    Tensor *holds =
        build_reduce_term(graph, COMBINE_MIN, shape, condition, first_axes(shape.rank), DTYPE_BOOL);
    fold_data(holds);
    return graph_check(graph, element_of(holds), status);
}
