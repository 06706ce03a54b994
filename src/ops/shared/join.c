// Concatenating and stacking, in time that grows in step with the number of parts.
#include "base/integer.h"
#include "base/text.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/view.h"

enum { MAX_PARTS = 128 }; // that one nest chooses among

// A part of a concatenation, and where it starts.
typedef struct {
    Tensor *tensor;
    Index start;
} Piece;

static Expr choose_piece(const Piece *pieces, int count, const Tuple *position, int axis) {
    Index at = position->at[axis];
    if (count == 1)
        return expr_load(pieces->tensor,
                         tuple_with(*position, axis, index_subtract(at, pieces->start)));
    int half = count / 2;
    Expr front = choose_piece(pieces, half, position, axis);
    return expr_select(index_less(at, pieces[half].start), front,
                       choose_piece(pieces + half, count - half, position, axis));
}

// The load that an element of x comes to, through the views that it is made by.
static Expr source_of(Tensor *x, Tuple position) {
    Expr load = expr_load(x, position);
    while (load->op == OP_LOAD) {
        const Node *writer = load->tensor->writer;
        if (!writer || writer->kind != NODE_NEST || !nest_is_map(&writer->nest) ||
            writer->nest.body->op != OP_LOAD)
            break;
        position = load_position(load);
        load = expr_substitute(writer->nest.body, &position);
    }
    return load;
}

// Parts that are like views of one tensor, at even steps, are one view together. NULL for others.
static Tensor *join_views(Graph *graph, TensorList parts, int axis, Shape shape) {
    Shape each = parts.items[0]->shape;
    Tuple at = shape_variables(each), steps = {0};
    Expr first = source_of(parts.items[0], at);
    FOR_EACH (part, parts) {
        Expr load = tuple_equal(part->shape, each) ? source_of(part, at) : NULL;
        if (!load || load->op != OP_LOAD || load->tensor != first->tensor)
            return NULL;
        for (int k = 0; part_at > 0 && k < load->count; k++) {
            Index distance = index_subtract(load->operands[k], first->operands[k]);
            if (part_at == 1)
                tuple_push(&steps, distance);
            if (distance->axes || distance != index_scale(steps.at[k], part_at))
                return NULL;
        }
    }
    at = shape_variables(shape);
    Index number = index_divide(at.at[axis], each.at[axis]);
    at.at[axis] = index_modulo(at.at[axis], each.at[axis]);
    Tuple position = load_position(first);
    for (int k = 0; k < position.rank; k++)
        position.at[k] = index_recombine(
            index_add(expr_substitute(position.at[k], &at), index_multiply(steps.at[k], number)));
    return build_view(graph, first->tensor, shape, position);
}

static Tensor *join_many(Graph *graph, TensorList parts, int axis, Shape shape) {
    Tensor *view = join_views(graph, parts, axis, shape);
    if (view)
        return view;
    TensorList groups = {0};
    for (int begin = 0; begin < parts.count; begin += MAX_PARTS) {
        TensorList group = {parts.items + begin, (int)smaller(parts.count - begin, MAX_PARTS), 0};
        PUSH(graph->context, groups, build_concatenate(graph, group, axis));
    }
    return build_concatenate(graph, groups, axis);
}

Tensor *build_concatenate(Graph *graph, TensorList parts, int axis) {
    ENSURE(graph->context, parts.count > 0);
    Tensor *first = parts.items[0];
    LIST(Piece) pieces = {0};
    Size total = graph_size(graph, 0);
    FOR_EACH (part, parts) {
        require_same_dtype(first, part);
        if (part->shape.rank != first->shape.rank ||
            !shapes_match(graph, tuple_remove(first->shape, axis), tuple_remove(part->shape, axis)))
            fail_shapes(
                format_string(graph->context, "the shapes may differ only on axis %d", axis), first,
                part);
        if (!index_is(part->shape.at[axis], 0))
            PUSH(graph->context, pieces, (Piece){part, total});
        total = index_add(total, part->shape.at[axis]);
    }
    if (pieces.count <= 1)
        return pieces.count ? pieces.items[0].tensor : first;
    Shape shape = tuple_with(first->shape, axis, total);
    if (parts.count > MAX_PARTS)
        return join_many(graph, parts, axis, shape);
    Tuple position = shape_variables(shape);
    return graph_map(graph, shape, choose_piece(pieces.items, pieces.count, &position, axis));
}

Tensor *build_stack(Graph *graph, TensorList parts, int axis) {
    TensorList layers = {0};
    FOR_EACH (part, parts) {
        require_same_dtype(parts.items[0], part);
        if (!shapes_match(graph, parts.items[0]->shape, part->shape))
            fail_shapes("the shapes differ", parts.items[0], part);
        PUSH(graph->context, layers, build_unsqueeze(graph, part, axis_bit(axis)));
    }
    return build_concatenate(graph, layers, axis);
}
