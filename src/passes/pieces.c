// A map that chooses by position becomes one map for each choice, so that no loop has to test.
// Concatenation, padding and the phases of a transposed convolution all have that form.
#include "ir/axes.h"
#include "passes/passes.h"

enum { MAX_PIECES = 4096, MAX_PHASES = 64 };

typedef struct {
    Context *context;
    const Node *source;
    NodeList *nodes;
    int budget; // how many more pieces may be made
} Splitter;

static void split(Splitter *splitter, const Nest *nest);

// Splits where `test`, which is variable + rest >= 0 or rest - variable >= 0, changes.
static void split_at_boundary(Splitter *splitter, const Nest *nest, Expr test, int axis, int sign) {
    Index zero = index_constant(nest->pool, 0), extent = nest->box.at[axis];
    Index rest = index_subtract(test->operands[0], index_scale(nest_variable(nest, axis), sign));
    Index boundary = sign > 0 ? index_scale(rest, -1) : index_offset(rest, 1);
    boundary = index_max(index_min(boundary, extent), zero);
    splitter->budget--;
    for (int upper = 0; upper < 2; upper++) {
        Nest piece = *nest;
        piece.body = expr_replace(piece.body, test, expr_bool(nest->pool, upper == (sign > 0)));
        restrict_axis(&piece, axis, upper ? boundary : zero,
                      upper ? index_subtract(extent, boundary) : boundary, 1);
        split(splitter, &piece);
    }
}

static void split_into_phases(Splitter *splitter, const Nest *nest, int axis, Size period) {
    splitter->budget -= (int)period->low - 1;
    for (int64_t phase = 0; phase < period->low; phase++) {
        Nest piece = *nest;
        keep_phase(&piece, axis, phase, period->low);
        split(splitter, &piece);
    }
}

static bool split_by_test(Splitter *splitter, const Nest *nest, Expr test) {
    if (test->op != OP_NONNEGATIVE || __builtin_popcountll(test->axes) != 1 ||
        (test->has & HAS_LOAD))
        return false;
    int axis = __builtin_ctzll(test->axes);
    Size stride = index_stride(test->operands[0], axis);
    if (stride && (index_is(stride, 1) || index_is(stride, -1))) {
        split_at_boundary(splitter, nest, test, axis, (int)stride->low);
        return true;
    }
    FOR_EACH_OF (remainder, expr_find(test, OP_MODULO)) {
        Size period = remainder->operands[1];
        if (remainder->axes && index_stride(remainder->operands[0], axis) &&
            expr_is_constant(period) && period->low <= MAX_PHASES &&
            period->low < nest->box.at[axis]->high) {
            split_into_phases(splitter, nest, axis, period);
            return true;
        }
    }
    return false;
}

static void split(Splitter *splitter, const Nest *nest) {
    if (shape_max_count(nest->box) == 0)
        return;
    ExprList selects = expr_find(nest->body, OP_SELECT);
    for (int k = selects.count - 1; k >= 0 && splitter->budget > 0; k--) {
        FOR_EACH_OF (test, expr_conjuncts(selects.items[k]->operands[0]))
            if ((selects.items[k]->has & HAS_LOAD) && split_by_test(splitter, nest, test))
                return;
    }
    Node *piece = node_new(nest, splitter->source->origins);
    nest->output->is_static = false; // a piece may be, but the whole is not
    PUSH(splitter->context, *splitter->nodes, piece);
}

void append_pieces(Context *context, Node *node, NodeList *nodes) {
    const Nest *nest = &node->nest;
    if (node->kind == NODE_NEST && nest_is_map(nest) && !nest->output->is_static &&
        shape_max_count(nest->box) > 0 && expr_find(nest->body, OP_SELECT).count)
        split(&(Splitter){context, node, nodes, MAX_PIECES}, nest);
    else
        PUSH(context, *nodes, node);
}

void pieces_pass(Graph *graph) {
    FOR_EACH_OF (node, take_nodes(graph))
        append_pieces(graph->context, node, &graph->nodes);
}
