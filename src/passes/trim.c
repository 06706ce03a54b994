// Shrinks each tensor to the box that its readers use. A classifier that reads one token of a
// sequence then computes only that token, as far back as the tokens are independent.
#include "base/integer.h"
#include "ir/axes.h"
#include "ir/evaluate.h"
#include "ir/measure.h"
#include "passes/passes.h"

typedef struct {
    Tensor *tensor;
    const Graph *graph;
    int64_t low[MAX_AXES], high[MAX_AXES]; // inclusive
    Index only[MAX_AXES]; // the coordinate that the loads have, unless it is in `varied`
    Axes varied;
    Index first[MAX_AXES]; // that is kept
} Box;

static void cover_loads(Box *box, const Node *reader) {
    ExprList loads = reader->kind == NODE_NEST ? nest_loads(&reader->nest)
                                               : expr_find(reader->check.condition, OP_LOAD);
    FOR_EACH (load, loads) {
        for (int axis = 0; load->tensor == box->tensor && axis < load->count; axis++) {
            box->low[axis] = smaller(box->low[axis], load->operands[axis]->low);
            box->high[axis] = larger(box->high[axis], load->operands[axis]->high);
            box->varied |=
                box->only[axis] && box->only[axis] != load->operands[axis] ? axis_bit(axis) : 0;
            box->only[axis] = load->operands[axis];
        }
    }
}

static Expr shift_load(Expr e, void *data) {
    const Box *box = data;
    if (e->op != OP_LOAD || e->tensor != box->tensor)
        return e;
    Tuple position = load_position(e);
    for (int axis = 0; axis < position.rank; axis++)
        position.at[axis] = index_subtract(position.at[axis], box->first[axis]);
    return expr_load(e->tensor, position);
}

// Whether just one position is read, which the caller's sizes decide, such as the last.
static bool has_one_position(const Box *box, int axis) {
    Index at = box->only[axis];
    return at && !(box->varied & axis_bit(axis)) && !at->axes && (at->has & HAS_SYMBOL) &&
           size_is_made_of(at, graph_given_symbols(box->graph)) &&
           expr_equals(index_within(at, box->tensor->shape.at[axis]), 1);
}

static void trim(const Graph *graph, Nest *nest, const Uses *use) {
    Box box = {.tensor = nest->output, .graph = graph};
    Shape *shape = &nest->output->shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        box.low[axis] = shape->at[axis]->high;
        box.high[axis] = -1;
    }
    FOR_EACH (reader, use->readers)
        cover_loads(&box, reader);
    bool is_smaller = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->at[axis]->low, low = larger(box.low[axis], 0);
        int64_t count = box.high[axis] + 1 - low;
        // A sliver saved is not worth an awkward size.
        bool is_worthwhile =
            count > 0 && count * 4 <= shape->at[axis]->high * 3 && low + count <= size;
        bool is_single = has_one_position(&box, axis);
        box.first[axis] =
            is_single ? box.only[axis] : index_constant(nest->pool, is_worthwhile ? low : 0);
        if (!is_worthwhile && !is_single)
            continue;
        shape->at[axis] = index_constant(nest->pool, is_single ? 1 : count);
        restrict_axis(nest, axis, box.first[axis], shape->at[axis], 1);
        is_smaller = true;
    }
    nest->store = shape_variables(*shape);
    for (int k = 0; is_smaller && k < use->readers.count; k++)
        node_rewrite(use->readers.items[k], shift_load, &box);
}

void trim_pass(Graph *graph) {
    enum { MAX_READERS = 16 }; // a reader may be as large as the graph
    const Uses *uses = find_uses(graph);
    for (int position = graph->nodes.count - 1; position >= 0; position--) {
        Node *node = graph->nodes.items[position];
        if (node->kind != NODE_NEST || !nest_is_whole(&node->nest))
            continue;
        const Tensor *output = node->nest.output;
        const Uses *use = &uses[output->id];
        if (!use->is_pinned && !output->is_static && !output->elements &&
            use->readers.count <= MAX_READERS)
            trim(graph, &node->nest, use);
    }
}
