// The evaluator's arithmetic: the value of an expression in each lane of a row.
#include "ir/evaluate_row.h"

#include "base/integer.h"
#include "ir/evaluate.h"
#include "ir/function.h"
#include "runtime/scalar.h"

enum { MAX_LANES = 512 };

void sweep_start(Sweep *sweep, int begin, int end) {
    sweep->split = sweep->end = end;
    sweep->run = sweep->width = 1;
    while (sweep->split > begin && 2 * sweep->width <= MAX_LANES) {
        int64_t extent = sweep->extents[--sweep->split];
        sweep->run = larger(1, smaller(extent, MAX_LANES / sweep->width));
        sweep->width *= (int)sweep->run;
        if (sweep->run < extent)
            break;
    }
    sweep->count = sweep->width;
    sweep->clock = 1;
}

void sweep_move(Sweep *sweep, int axis, int64_t position) {
    if (sweep->origin[axis] == position)
        return;
    sweep->origin[axis] = position;
    sweep->moved_at[axis] = ++sweep->clock;
    if (axis == sweep->split && axis < sweep->end)
        sweep->count =
            (int)(sweep->width / sweep->run * smaller(sweep->run, sweep->extents[axis] - position));
}

void *sweep_scratch(Sweep *sweep) {
    Context *context = sweep->pool->context;
    void *lanes = buffer_allocate(context, (size_t)sweep->width * sizeof(int64_t));
    PUSH(context, sweep->scratch, lanes);
    return lanes;
}

void sweep_finish(Sweep *sweep) {
    FOR_EACH (lanes, sweep->scratch)
        buffer_free(sweep->pool->context, lanes);
}

int64_t sweep_size(const Sweep *sweep, Size size) {
    return evaluate_size(size, sweep->bindings->symbols, sweep->bindings->values);
}

void sweep_tabulate(const Sweep *sweep, const int64_t *strides, int64_t *table) {
    int64_t filled = 1;
    table[0] = 0;
    for (int axis = sweep->end - 1; axis >= sweep->split; axis--) {
        int64_t total = filled * (axis == sweep->split ? sweep->run : sweep->extents[axis]);
        for (int64_t k = filled; k < total; k++)
            table[k] = table[k - filled] + strides[axis];
        filled = total;
    }
}

Row *row_new(Sweep *sweep, Expr e, bool is_spread) {
    if (e->op == OP_OVERRIDE)
        return row_new(sweep, e->operands[0], is_spread);
    Context *context = sweep->pool->context;
    Row *row = map_get_pointer(&sweep->rows, e);
    if (!row) {
        row = NEW(context, Row, 1);
        map_put_pointer(context, &sweep->rows, e, row);
        row->expr = e;
        row->is_uniform = !(e->axes & sweep_lane_axes(sweep)) && !(e->has & HAS_ACCUMULATOR);
        row->storage = sweep_scratch(sweep);
        if (e->op == OP_LOAD) {
            row->source = bound_data(sweep->bindings, e->tensor);
            row->address = address_new(sweep, e->tensor, load_position(e));
        } else if (e->op != OP_VARIABLE) {
            row->operands = NEW(context, Row *, e->count);
            for (int k = 0; k < e->count; k++)
                row->operands[k] = row_new(sweep, e->operands[k], !row->is_uniform);
        }
    }
    row->is_spread |= is_spread;
    return row;
}

Scalar lane_read(const void *lanes, DType dtype, int lane) {
    if (dtype_class(dtype) == CLASS_FLOAT)
        return (Scalar){.real = ((const float *)lanes)[lane]};
    return scalar_read(lanes, DTYPE_FLOAT64, lane);
}

void lanes_fill(void *lanes, DType dtype, int count, Scalar value) {
    if (dtype_class(dtype) == CLASS_FLOAT) {
        for (int k = 0; k < count; k++)
            ((float *)lanes)[k] = (float)value.real;
    } else {
        for (int k = 0; k < count; k++)
            memcpy((char *)lanes + k * sizeof value, &value, sizeof value);
    }
}

int64_t index_operation(Op op, int64_t a, int64_t b) {
    switch (op) {
    case OP_QUOTIENT: return gk_quotient(a, b);
    case OP_MODULO: return gk_modulo(a, b);
    case OP_LEAST: return gk_least(a, b);
    case OP_MOST: return gk_most(a, b);
    default: return gk_clamp(a, b);
    }
}

static void cast_lanes(void *out, DType to, const void *in, DType from, int count) {
    if (dtype_class(from) == CLASS_FLOAT && to == DTYPE_FLOAT32) {
        memmove(out, in, (size_t)count * sizeof(float));
    } else if (!dtype_is_float(from) && from != DTYPE_UINT64 && to == DTYPE_FLOAT32) {
        for (int k = 0; k < count; k++)
            ((float *)out)[k] = (float)((const int64_t *)in)[k];
    } else if (!dtype_is_float(from) && dtype_is_integer(to)) {
        const uint64_t top = UINT64_C(1) << (dtype_info(to)->bits - 1);
        const uint64_t mask = top | (top - 1), sign = dtype_class(to) == CLASS_SIGNED ? top : 0;
        for (int k = 0; k < count; k++)
            ((uint64_t *)out)[k] = ((((const uint64_t *)in)[k] & mask) ^ sign) - sign;
    } else {
        size_t bytes = lane_bytes(to);
        for (int k = 0; k < count; k++)
            lanes_fill((char *)out + k * bytes, to, 1,
                       scalar_cast(lane_read(in, from, k), from, to));
    }
}

static void compute_primitive(Row *row, int count) {
    Expr e = row->expr;
    RowFunction *apply = primitive_info(e->op)->apply[dtype_class(e->operands[0]->dtype)];
    apply(row->storage, row->operands[0]->lanes, row->operands[e->count - 1]->lanes, count);
    bool is_narrow = !dtype_is_float(e->dtype) && dtype_bytes(e->dtype) < 8;
    if (is_narrow && !op_is_comparison(e->op) && e->op != OP_AND && e->op != OP_OR)
        cast_lanes(row->storage, e->dtype, row->storage, DTYPE_INT64, count);
}

static void compute_variable(const Sweep *sweep, Row *row, int count) {
    int64_t axis = row->expr->value.integer, *out = row->storage;
    out[0] = 0;
    if (!row->is_uniform) {
        int64_t strides[MAX_AXES] = {0};
        strides[axis] = 1;
        sweep_tabulate(sweep, strides, out);
    }
    for (int k = 0; k < count; k++)
        out[k] += sweep->origin[axis];
}

static void compute_polynomial(Row *row, int count) {
    Expr e = row->expr;
    int64_t *out = row->storage;
    for (int k = 0; k < count; k++)
        out[k] = e->op == OP_SUM ? e->value.integer : 1;
    for (int term = 0; term < e->count; term++) {
        const int64_t *in = row->operands[term]->lanes;
        for (int k = 0; k < count; k++)
            out[k] = e->op == OP_SUM ? out[k] + e->factors[term] * in[k] : out[k] * in[k];
    }
}

static void compute_from_indices(Row *row, int count) {
    Op op = row->expr->op;
    const int64_t *a = row->operands[0]->lanes, *b = row->operands[row->expr->count - 1]->lanes;
    int64_t *out = row->storage;
    for (int k = 0; k < count; k++)
        out[k] = op == OP_NONNEGATIVE ? a[k] >= 0 : index_operation(op, a[k], b[k]);
}

static bool is_faulty(const Row *row, int lane) { return row->faults && row->faults[lane]; }
static bool is_true(const Row *row, int lane) { return ((const int64_t *)row->lanes)[lane] != 0; }

static bool inherits_fault(const Row *row, int lane) {
    Expr e = row->expr;
    Row *const *in = row->operands;
    if (e->op == OP_SELECT)
        return is_faulty(in[0], lane) || is_faulty(in[is_true(in[0], lane) ? 1 : 2], lane);
    bool is_conjunction = e->op == OP_AND && e->dtype == DTYPE_BOOL, faulty = false;
    for (int k = 0; k < e->count; k++) {
        if (is_conjunction && !is_faulty(in[k], lane) && !is_true(in[k], lane))
            return false;
        faulty |= is_faulty(in[k], lane);
    }
    return faulty;
}

static void inherit_faults(Sweep *sweep, Row *row, int count) {
    bool possible = false;
    for (int k = 0; k < row->expr->count; k++)
        possible |= row->operands[k]->faults != NULL;
    if (!possible)
        return;
    if (!row->fault_storage)
        row->fault_storage = sweep_scratch(sweep);
    for (int k = 0; k < count; k++) {
        row->fault_storage[k] = inherits_fault(row, k);
        if (row->fault_storage[k])
            row->faults = row->fault_storage;
    }
}

// When all lanes choose one side, takes that side's lanes and leaves the other alone.
static bool choose_one_side(Sweep *sweep, Row *row) {
    const Row *condition = row_compute(sweep, row->operands[0]);
    if (condition->truth == TRUTH_MIXED || condition->faults)
        return false;
    const Row *side = row_compute(sweep, row->operands[condition->truth == TRUTH_ALL ? 1 : 2]);
    row->lanes = side->lanes;
    row->faults = side->faults;
    return true;
}

static void compute_select(Row *row, int count) {
    const int64_t *condition = row->operands[0]->lanes;
    const char *then = row->operands[1]->lanes, *otherwise = row->operands[2]->lanes;
    char *out = row->storage;
    if (lane_bytes(row->expr->dtype) == 4) {
        for (size_t k = 0; k < (size_t)count; k++)
            memcpy(out + 4 * k, (condition[k] ? then : otherwise) + 4 * k, 4);
    } else {
        for (size_t k = 0; k < (size_t)count; k++)
            memcpy(out + 8 * k, (condition[k] ? then : otherwise) + 8 * k, 8);
    }
}

static void compute_operation(Sweep *sweep, Row *row, int count) {
    Expr e = row->expr;
    if (e->op == OP_CALL)
        fail(e->pool->context, "the evaluator cannot run \"%s\", which is written in C",
             called_function(e)->name);
    if (e->op == OP_SELECT && choose_one_side(sweep, row))
        return;
    for (int k = 0; k < e->count; k++)
        row_compute(sweep, row->operands[k]);
    if (op_is_primitive(e->op))
        compute_primitive(row, count);
    else if (e->op == OP_CAST)
        cast_lanes(row->storage, e->dtype, row->operands[0]->lanes, e->operands[0]->dtype, count);
    else if (e->op == OP_SELECT)
        compute_select(row, count);
    else if (e->op == OP_SUM || e->op == OP_PRODUCT)
        compute_polynomial(row, count);
    else
        compute_from_indices(row, count);
    inherit_faults(sweep, row, count);
}

static void spread(Sweep *sweep, Row *row) {
    DType dtype = row->expr->dtype;
    lanes_fill(row->storage, dtype, sweep->width, lane_read(row->lanes, dtype, 0));
    row->lanes = row->storage;
    if (row->faults) {
        if (!row->fault_storage)
            row->fault_storage = sweep_scratch(sweep);
        row->faults = memset(row->fault_storage, true, (size_t)sweep->width);
    }
}

static Truth summarize(const int64_t *lanes, int count) {
    int64_t total = 0;
    for (int k = 0; k < count; k++)
        total += lanes[k];
    return total == count ? TRUTH_ALL : total ? TRUTH_MIXED : TRUTH_NONE;
}

static bool is_current(const Sweep *sweep, const Row *row) {
    if (row->expr->has & HAS_ACCUMULATOR)
        return row->computed_at == sweep->clock;
    for (Axes axes = row->expr->axes; axes; axes &= axes - 1)
        if (sweep->moved_at[__builtin_ctzll(axes)] > row->computed_at)
            return false;
    return row->computed_at > 0;
}

// What does not depend on the split axis outlives a short last row, so it is computed in full.
static int lanes_to_compute(const Sweep *sweep, const Row *row) {
    if (row->is_uniform || sweep->width == 1)
        return 1;
    bool follows = (row->expr->axes & axis_bit(sweep->split)) || (row->expr->has & HAS_ACCUMULATOR);
    return follows ? sweep->count : sweep->width;
}

const Row *row_compute(Sweep *sweep, Row *row) {
    if (is_current(sweep, row))
        return row;
    Expr e = row->expr;
    int count = lanes_to_compute(sweep, row);
    row->computed_at = sweep->clock;
    row->lanes = row->storage;
    row->faults = NULL;
    switch (e->op) {
    case OP_CONSTANT: lanes_fill(row->storage, e->dtype, 1, e->value); break;
    case OP_SYMBOL: *(int64_t *)row->storage = sweep_size(sweep, e); break;
    case OP_VARIABLE: compute_variable(sweep, row, count); break;
    case OP_ACCUMULATOR: row->lanes = sweep->accumulator; break;
    case OP_LOAD: load_lanes(sweep, row, count); break;
    default: compute_operation(sweep, row, count);
    }
    if (e->dtype == DTYPE_BOOL)
        row->truth = summarize(row->lanes, count);
    if (row->is_uniform && row->is_spread)
        spread(sweep, row);
    return row;
}
