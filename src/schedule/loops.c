// Turns any nest into plain loops: flat offsets, a good loop order, bounds in place of guards, and
// an axis to run as vectors.
#include "schedule/integers.h"
#include "schedule/kernel.h"
#include "schedule/reals.h"
#include "target/formats.h"

enum { MIN_VECTOR_EXTENT = 4 };

// A tensor keeps its stand-in, so that flat loads are interned once.
static Tensor *stand_in(Tensor *tensor) {
    Pool *pool = tensor->pool;
    Tensor *flat = map_get_pointer(&pool->stand_ins, tensor);
    if (!flat) {
        flat = NEW(pool->context, Tensor, 1);
        map_put_pointer(pool->context, &pool->stand_ins, tensor, flat);
        map_put_pointer(pool->context, &pool->stand_ins, flat, flat);
    }
    *flat = *tensor;
    flat->shape = TUPLE(shape_count(pool, tensor->shape));
    flat->data = NULL; // so that loads stay loads
    flat->elements = NULL;
    return flat;
}

static Expr flatten_load(Expr e, void *unused) {
    (void)unused;
    return e->op == OP_LOAD ? expr_load(stand_in(e->tensor), TUPLE(load_offset(e))) : e;
}

Expr flatten_loads(Expr e) { return expr_rewrite(e, flatten_load, NULL); }

Nest flatten_nest(const Nest *nest) {
    Nest flat = *nest;
    flat.store = TUPLE(store_offset(nest));
    flat.output = stand_in(nest->output);
    nest_rewrite(&flat, flatten_load, NULL);
    return flat;
}

static bool is_linear_test(Expr test, int axis) {
    Size stride = test->op == OP_NONNEGATIVE ? index_stride(test->operands[0], axis) : NULL;
    return stride && expr_is_constant(stride) && !(test->has & HAS_LOAD);
}

// Whether vectors of floats serve to make these values: they are computed so, or just moved.
static bool is_made_as_floats(Expr e) {
    if (e->op == OP_SELECT)
        return is_made_as_floats(e->operands[1]) && is_made_as_floats(e->operands[2]);
    if (e->op == OP_CAST && e->dtype != DTYPE_FLOAT32)
        return is_quantize(e) || (is_float_format(e->dtype) && vectors_hold(e->operands[0]->dtype));
    return dtype_is_byte(e->dtype) ? e->op == OP_LOAD || !e->axes : vectors_hold(e->dtype);
}

static bool can_vectorize(const Nest *nest, int axis) {
    if (nest->box.at[axis]->high < MIN_VECTOR_EXTENT ||
        (nest_is_map(nest) ? !is_made_as_floats(nest->body) : nest->body->dtype != DTYPE_FLOAT32))
        return false;
    if (nest->base && nest->output->dtype != DTYPE_FLOAT32)
        return false;
    if (nest->base && (axis != nest->box.rank - 1 || stride_size(nest->store.at[0], axis) <= 0))
        return false;
    FOR_EACH_OF (test, expr_conjuncts(nest->guard))
        if ((test->axes & axis_bit(axis)) && (axis < nest->kept || !is_linear_test(test, axis)))
            return false;
    return true;
}

static int choose_vector_axis(const Nest *nest, AxisCost *cycles) {
    int best = -1;
    double least = cycles(nest, -1);
    for (int axis = nest->box.rank - 1; axis >= 0; axis--) {
        double cost = can_vectorize(nest, axis) ? cycles(nest, axis) : least;
        if (cost < least) {
            best = axis;
            least = cost;
        }
    }
    return best;
}

// Kept axes follow the store, and the others follow the first load. Scatters keep their order.
static void order_loops(Nest *nest) {
    AxisList order = axis_list(moving_axes(nest) & first_axes(nest->kept));
    AxisList inner = axis_list(moving_axes(nest) & nest_reduced_axes(nest));
    axis_list_sort(&order, nest->store.at[0]);
    ExprList loads = expr_find(nest->body, OP_LOAD);
    if (loads.count && !nest->base)
        axis_list_sort(&inner, loads.items[0]->operands[0]);
    int kept = order.count;
    axis_list_append(&order, inner);
    reorder_axes(nest, order, kept);
}

static void merge_loops(Nest *nest) {
    for (int axis = nest->box.rank - 2; axis >= 0; axis--) {
        if (axis + 1 == nest->kept)
            continue;
        Nest merged = *nest;
        merge_axes(&merged, axis);
        Axes pair = axis_bit(axis) | axis_bit(axis + 1);
        bool divides = false;
        FOR_EACH_OF (e, nest_nodes(&merged))
            divides |= (e->has & HAS_DIVISION) && (e->op == OP_QUOTIENT || e->op == OP_MODULO) &&
                       (e->axes & axis_bit(axis));
        if (!divides && !(nest->guard->axes & pair))
            *nest = merged;
    }
}

// Moves an axis to the end of the kept axes, or of the others, and returns its new place.
static int sink_axis(Nest *nest, int axis) {
    int last = (axis < nest->kept ? nest->kept : nest->box.rank) - 1;
    AxisList order = axis_list(first_axes(nest->box.rank));
    for (int k = axis; k < last; k++)
        order.at[k] = k + 1;
    order.at[last] = axis;
    reorder_axes(nest, order, nest->kept);
    return last;
}

// Each linear condition of the guard becomes a bound on the innermost loop that it involves.
static void solve_bounds(Kernel *kernel) {
    Nest *nest = &kernel->nest;
    kernel->begin = NEW(nest->pool->context, Index, nest->box.rank);
    kernel->end =
        duplicate(nest->pool->context, nest->box.at, (size_t)nest->box.rank, sizeof(Index));
    for (int axis = 0; axis < nest->box.rank; axis++)
        kernel->begin[axis] = index_constant(nest->pool, 0);
    ExprList tests = expr_conjuncts(nest->guard);
    nest->guard = expr_bool(nest->pool, true);
    FOR_EACH (test, tests) {
        int axis = test->axes ? 63 - __builtin_clzll(test->axes) : -1;
        if (axis < nest->kept || !is_linear_test(test, axis)) {
            nest_require(nest, test);
            continue;
        }
        int64_t stride = index_stride(test->operands[0], axis)->low;
        Index rest =
            index_subtract(test->operands[0], index_scale(nest_variable(nest, axis), stride));
        Index bound = index_divide(rest, index_constant(nest->pool, stride < 0 ? -stride : stride));
        if (stride > 0)
            kernel->begin[axis] = index_max(kernel->begin[axis], index_scale(bound, -1));
        else
            kernel->end[axis] = index_min(kernel->end[axis], index_offset(bound, 1));
    }
}

static double count_operations(Expr e) {
    double count = 0;
    FOR_EACH_OF (node, expr_parts(e))
        count += op_is_primitive(node->op);
    return count;
}

// A few sums that go through the inner loops together share the loops' own work, and the loads that
// they have in common, for little more code. Returns whether it made an axis of them.
static bool jam_sums(Nest *nest) {
    enum { MOST_SUMS = 4, MOST_WITH_VECTORS = 16, MAX_BODY_NODES = 32, MIN_POINTS = 4096 };
    int axis = nest->kept - 1;
    if (!nest_is_reduction(nest) || axis < 0 || nest->box.rank == MAX_AXES ||
        (nest->guard->axes & axis_bit(axis)) || !expr_is_constant(nest->box.at[axis]) ||
        count_points(nest, ~(Axes)0) < MIN_POINTS || !(nest->finish->has & HAS_ACCUMULATOR) ||
        expr_parts(nest->body).count > MAX_BODY_NODES)
        return false;
    // Compilers make vectors of sums whose terms lie side by side.
    bool is_abreast = nest->body->op == OP_LOAD && stride_size(nest->body->operands[0], axis) == 1;
    int sums = is_abreast && target_of(nest->pool)->lanes > 1 ? MOST_WITH_VECTORS : MOST_SUMS;
    while (nest->box.at[axis]->low % sums)
        sums--;
    if (sums > 1)
        split_axis(nest, axis, index_constant(nest->pool, sums));
    return sums > 1;
}

// Where vectors may have just one lane, a reduction does better with its sums jammed.
static bool takes_integer_vectors(Nest *nest) {
    int axis = nest->kept - 1;
    if (axis < 0 || nest->box.at[axis]->high < MIN_VECTOR_EXTENT)
        return false;
    if (!nest_is_reduction(nest))
        return compute_in_integers(nest, axis, false);
    FOR_EACH_OF (load, expr_find(nest->body, OP_LOAD))
        if (stride_size(load->operands[0], axis) != 1 && (load->axes & axis_bit(axis)))
            return false;
    return target_of(nest->pool)->lanes > 1 && (nest->finish->has & HAS_ACCUMULATOR) &&
           compute_in_integers(nest, axis, true);
}

Nest ordered_loops(const Nest *source) {
    Nest nest = flatten_nest(source);
    split_divided_axes(&nest);
    order_loops(&nest);
    merge_loops(&nest);
    return nest;
}

Kernel *lower_to_loops(const Node *node, Nest source, AxisCost *cycles) {
    bool has_vectors = target_of(source.pool)->lanes > 1;
    Kernel *kernel = NEW(source.pool->context, Kernel, 1);
    Nest *nest = &kernel->nest;
    kernel->node = node;
    *nest = source;
    kernel->source = duplicate(source.pool->context, nest, 1, sizeof *nest);
    reduce_in_floats(nest);
    kernel->vector_axis = has_vectors ? choose_vector_axis(nest, cycles) : -1;
    if (kernel->vector_axis >= 0)
        kernel->vector_axis = sink_axis(nest, kernel->vector_axis);
    else
        *nest = *kernel->source;
    kernel->is_integer = kernel->vector_axis < 0 && takes_integer_vectors(nest);
    kernel->vector_axis = kernel->is_integer ? nest->kept - 1 : kernel->vector_axis;
    kernel->is_jammed = kernel->vector_axis < 0 && jam_sums(nest);
    solve_bounds(kernel);
    kernel->flops = count_points(nest, first_axes(nest->box.rank)) *
                    (count_operations(nest->body) + (nest->combine != COMBINE_ASSIGN));
    if (kernel->vector_axis >= 0 && !kernel->is_integer)
        compute_in_floats(nest, kernel->vector_axis);
    return kernel;
}
