// Turns a tuned nest into a call of its routine's methods.
#include "base/integer.h"
#include "routines/integer_matmul.h"
#include "routines/micro.h"
#include "schedule/integers.h"
#include "schedule/reals.h"

static Expr first_element(const Nest *nest, Expr load, Index offset, Axes batch) {
    return expr_load(flatten_loads(load)->tensor, TUPLE(at_origin(nest, offset, ~batch)));
}

// Leaves the batch axes, one row axis and the column axis.
static Nest keep_finish(const Nest *source, const Tuning *tuning) {
    int batch_axes = tuning->batch_axes;
    Nest nest = *source;
    nest.body = nest.initial;
    if (tuning->has_surplus)
        nest.finish = expr_replace(nest.finish, sum_with_surplus(source),
                                   expr_accumulator(nest.pool, DTYPE_INT32));
    if (tuning->routine->is_integer && !tuning->routine->is_micro)
        nest.finish = finish_of_floats(nest.finish);
    nest.guard = expr_bool(nest.pool, true);
    nest = flatten_nest(&nest);
    AxisList order = axis_list(first_axes(batch_axes));
    order.at[order.count++] = NEW_AXIS;
    axis_list_append(&order, axis_list(first_axes(nest.kept) & ~first_axes(batch_axes)));
    reorder_axes(&nest, order, order.count);
    while (nest.kept > batch_axes + 2)
        merge_axes(&nest, nest.kept - 3);
    return nest;
}

static void find_zero_points(Kernel *kernel) {
    Expr body = kernel->node->nest.body;
    Widening parts;
    if (match_widening(has_weights(kernel->node) ? body->operands[0] : body, &parts))
        kernel->input_zero = flatten_loads(parts.zero);
    if (has_weights(kernel->node) && match_widening(body->operands[1], &parts))
        kernel->weight_zero = kernel->tuning->routine->is_integer
                                  ? expr_bool(body->pool, !expr_equals(parts.zero, 0))
                                  : parts.zero;
}

// Keeps the methods that the target could run, with scratch for the one that needs most.
static void choose_methods(Kernel *kernel) {
    Pool *pool = kernel->nest.pool;
    gk_shape shape = largest_shape(&kernel->geometry);
    int64_t bytes = 0;
    for (int k = 0; k < MAX_METHODS; k++) {
        const Method *method = kernel->tuning->routine->methods[k];
        if (!method || !target_has(pool, method->needs) ||
            (method->is_of_use && !method->is_of_use(&kernel->geometry)))
            continue;
        PUSH(pool->context, kernel->methods, method);
        bytes = larger(bytes, method->scratch ? method->scratch(&shape).bytes : 0);
    }
    if (bytes)
        kernel->scratch =
            tensor_new(pool, DTYPE_FLOAT32, TUPLE(index_constant(pool, ceil_divide(bytes, 4))));
}

Kernel *lower_to_routine(const Node *node) {
    const Nest *nest = &node->nest;
    const Tuning *tuning = node->tuning;
    Kernel *kernel = NEW(nest->pool->context, Kernel, 1);
    *kernel = (Kernel){.node = node, .nest = keep_finish(nest, tuning), .tuning = tuning};
    int column = kernel->nest.kept - 1;
    kernel->is_integer = (tuning->routine->is_integer || nest->body->dtype == DTYPE_FLOAT32) &&
                         !is_quantize(kernel->nest.finish) &&
                         compute_in_integers(&kernel->nest, column, false);
    if (!kernel->is_integer && !needs_exact_sums(kernel->nest.finish))
        compute_in_floats(&kernel->nest, column);
    kernel->flops = count_points(nest, first_axes(nest->box.rank)) * (1 + has_weights(node));
    ENSURE(nest->pool->context, can_run_routine(nest, tuning, &kernel->geometry));
    Axes batch = first_axes(tuning->batch_axes);
    kernel->input = first_element(nest, tuned_input(node), load_offset(tuned_input(node)), batch);
    if (has_weights(node))
        kernel->weights = first_element(nest, tuned_weights(nest), panel_offset(nest, 0), batch);
    find_zero_points(kernel);
    if (tuning->routine->lower)
        tuning->routine->lower(kernel);
    choose_methods(kernel);
    return kernel;
}
