// A tensor whose size varies is carried in a state with room for its bound, beside that size.
#include "ops/onnx/carried.h"

#include "base/integer.h"
#include "ir/measure.h"
#include "ir/print.h"
#include "ops/onnx/common.h"

// What is known of one axis. Each attempt that does not fit moves it on.
typedef enum {
    SIZE_FIXED,
    SIZE_VARYING, // within the bounds seen so far
    SIZE_GROWING, // by at most `growth` in each iteration
    SIZE_CAPPED,  // by --dim or --max-size
} Stage;

typedef struct {
    Stage stage;
    int64_t low, high, growth;
    Tensor *first, *size; // the size before the loop, and its state
} Room;

typedef struct {
    Room axes[MAX_RANK];
    Tensor *initial, *state;
    Tensor *current; // the part of the state that is in use
} Part;

struct Carried {
    const char *name;
    Value given;
    bool is_packed;
    Packing packing;
    Value initial; // as it is carried
    Part *parts;   // NULL until carried_prepare has seen how many there are
};

Carried *carried_new(const Call *call, Value initial, const char *name) {
    Carried *carried = NEW(call->context, Carried, 1);
    *carried = (Carried){.name = name, .given = initial, .is_packed = initial.kind == VALUE_PACKED};
    if (carried->is_packed)
        carried->packing = packing_of(call, initial, NULL);
    return carried;
}

void carried_prepare(const Call *call, Carried *carried) {
    carried->initial =
        carried->is_packed ? sequence_pack(call, carried->given, carried->packing) : carried->given;
    TensorList tensors = value_parts(call, carried->initial);
    if (!carried->parts)
        carried->parts = NEW(call->context, Part, tensors.count);
    FOR_EACH (tensor, tensors) {
        Part *part = &carried->parts[tensor_at];
        part->initial = tensor;
        for (int axis = 0; axis < rank_of(tensor); axis++)
            if (part->axes[axis].stage != SIZE_FIXED)
                part->axes[axis].first = graph_map(call->graph, (Shape){0}, size_of(tensor, axis));
    }
}

// The value at the sizes that the states hold now.
static Value read_states(const Call *call, Carried *carried) {
    TensorList initial = value_parts(call, carried->initial), tensors = {0};
    for (Part *part = carried->parts; part < carried->parts + initial.count; part++) {
        Shape shape = part->state->shape;
        for (int axis = 0; axis < shape.rank; axis++) {
            const Room *room = &part->axes[axis];
            if (room->stage != SIZE_FIXED)
                shape.at[axis] = graph_measure(call->graph, carried->name, element_of(room->size),
                                               room->low, room->high);
        }
        part->current = build_view(call->graph, part->state, shape, shape_variables(shape));
        PUSH(call->context, tensors, part->current);
    }
    return value_with_parts(carried->initial, tensors);
}

Value carried_enter(const Call *call, Loop *loop, Carried *carried) {
    TensorList initial = value_parts(call, carried->initial);
    for (Part *part = carried->parts; part < carried->parts + initial.count; part++) {
        Shape shape = part->initial->shape;
        for (int axis = 0; axis < shape.rank; axis++) {
            Room *room = &part->axes[axis];
            if (room->stage == SIZE_FIXED)
                continue;
            shape.at[axis] = graph_size(call->graph, room->high);
            room->size = loop_carry(call->graph, loop, room->first);
        }
        part->state = loop_carry_within(call->graph, loop, part->initial, shape);
    }
    return read_states(call, carried);
}

Value carried_leave(const Call *call, Carried *carried) { return read_states(call, carried); }

// How far an iteration takes a size past its bound.
static int64_t growth_of(Size size, Size next) { return next->high - size->high; }

// A size that grows by a bounded amount a bounded number of times needs no option to bound it.
// A body is built even if it never runs, so there is room for one iteration at least.
static void make_room(const Call *call, const Loop *loop, const Carried *carried, Room *room,
                      Size first, Size size, Size next) {
    room->growth = growth_of(size, next);
    int64_t high = INT64_MAX, steps = larger(loop->count->high, 1);
    if (room->stage == SIZE_VARYING && steps < INT32_MAX)
        high = saturating_add(first->high, saturating_multiply(steps, room->growth));
    bool is_certain = high <= INT32_MAX && !graph_is_data(call->graph, index_subtract(next, size));
    room->high =
        is_certain ? high
                   : larger(call_bound(call, carried->name, high), larger(first->high, next->low));
    room->stage = room->high == high ? SIZE_GROWING : SIZE_CAPPED;
}

static bool fits_axis(const Call *call, const Loop *loop, const Carried *carried, Part *part,
                      int axis, Size next) {
    Room *room = &part->axes[axis];
    Size first = size_of(part->initial, axis), size = size_of(part->current, axis);
    if (next == size)
        return true;
    if (room->stage == SIZE_FIXED) {
        *room = (Room){.stage = SIZE_VARYING,
                       .low = larger(smaller(first->low, next->low), 0),
                       .high = larger(first->high, next->high)};
        return false;
    }
    if (room->low > 0 && next->low < room->low) {
        room->low = 0;
        return false;
    }
    if (next->high <= room->high || room->stage == SIZE_CAPPED ||
        (room->stage == SIZE_GROWING && growth_of(size, next) <= room->growth))
        return true;
    make_room(call, loop, carried, room, first, size, next);
    return false;
}

// The body of the map that makes x, at other positions; NULL if no map does.
static Expr made_at(const Tensor *x, Tuple position) {
    const Node *writer = x->writer;
    bool is_map = writer && writer->kind == NODE_NEST && nest_is_map(&writer->nest);
    return is_map ? expr_substitute(writer->nest.body, &position) : NULL;
}

// Whether `next` begins with `current` along an axis, so that only the rest has to be written.
static bool extends(Tensor *next, Tensor *current, int axis) {
    Tuple at = shape_variables(tuple_with(next->shape, axis, size_of(current, axis)));
    Expr front = made_at(next, at);
    while (front && front->op == OP_LOAD && front->tensor != current)
        front = made_at(front->tensor, load_position(front));
    return front == expr_load(current, at) &&
           index_at_most(size_of(current, axis), size_of(next, axis));
}

static void update_part(const Call *call, Loop *loop, const Part *part, Tensor *next) {
    Graph *graph = call->graph;
    Tuple start = shape_of_constants(call->pool, rank_of(next), (const int64_t[MAX_AXES]){0});
    Tensor *written = next;
    for (int axis = 0; axis < rank_of(next); axis++) {
        const Room *room = &part->axes[axis];
        Size size = size_of(next, axis), old = size_of(part->current, axis);
        if (room->stage == SIZE_FIXED)
            continue;
        if (!sizes_satisfy(graph, index_less_equal(size, graph_size(graph, room->high))))
            fail(call->context, "a carried value outgrows its bound at once: %s",
                 describe_shape(next, "it"));
        loop_update(graph, loop, room->size, graph_map(graph, (Shape){0}, size));
        if (written == next && size != old && extends(next, part->current, axis)) {
            start.at[axis] = old;
            written = build_narrow(graph, next, axis, old, index_subtract(size, old));
        }
    }
    if (part->current == part->state)
        loop_update(graph, loop, part->state, next);
    else if (next != part->current)
        loop_update_part(graph, loop, part->state, written, start);
}

// A list that keeps its length is carried item by item. Any other is packed.
static bool fits_packing(const Call *call, const Loop *loop, Carried *carried, Value next) {
    Value initial = carried->initial;
    if (!carried->is_packed && next.kind == VALUE_SEQUENCE &&
        next.items.count == initial.items.count)
        return true;
    if (carried->is_packed && is_empty_list(next))
        return true;
    Packing old = carried->is_packed
                      ? carried->packing
                      : packing_of(call, is_empty_list(initial) ? next : initial, loop);
    Packing packing = old;
    if (next.kind == VALUE_PACKED && carried->is_packed && next.axis == old.axis)
        packing.longest = next.longest > old.longest ? MAX_TENSOR_ELEMENTS : old.longest;
    else if (!is_empty_list(next))
        packing = packing_of_both(call, old, packing_of(call, next, loop));
    if (carried->is_packed && packing.axis == old.axis && packing.longest == old.longest)
        return true;
    *carried = (Carried){
        .name = carried->name, .given = carried->given, .is_packed = true, .packing = packing};
    return false;
}

bool carried_update(const Call *call, Loop *loop, Carried *carried, Value next, bool may_change) {
    if (is_sequence(next) != is_sequence(carried->initial))
        fail(call->context, "a carried value cannot change between a tensor and a sequence");
    if (is_sequence(next) && !(may_change && fits_packing(call, loop, carried, next)))
        return false;
    if (carried->is_packed)
        next = sequence_pack(call, next, carried->packing);
    TensorList tensors = value_parts(call, next);
    bool fits = true;
    FOR_EACH (tensor, tensors) {
        Part *part = &carried->parts[tensor_at];
        if (tensor->dtype != part->state->dtype || rank_of(tensor) != rank_of(part->state))
            fail(call->context, "a run-time decision cannot choose between %s and %s",
                 type_text(part->initial), type_text(tensor));
        if (!may_change && !tuple_equal(tensor->shape, part->state->shape))
            return false;
        for (int axis = 0; axis < rank_of(tensor); axis++)
            fits &= fits_axis(call, loop, carried, part, axis, size_of(tensor, axis));
    }
    for (int k = 0; fits && k < tensors.count; k++)
        update_part(call, loop, &carried->parts[k], tensors.items[k]);
    return fits;
}
