// Shrinks each tensor to the box that its readers use. A classifier that reads one token of a
// sequence then computes only that token, as far back as the tokens are independent.
#include "base/integer.h"
#include "ir/axes.h"
#include "passes/passes.h"

typedef struct {
    Tensor *tensor;
    int64_t low[MAX_AXES], high[MAX_AXES]; // inclusive
} Box;

static void cover_loads(Box *box, const Node *reader) {
    ExprList loads = reader->kind == NODE_NEST ? nest_loads(&reader->nest)
                                               : expr_find(reader->check.condition, OP_LOAD);
    FOR_EACH (load, loads) {
        for (int axis = 0; load->tensor == box->tensor && axis < load->count; axis++) {
            box->low[axis] = smaller(box->low[axis], load->operands[axis]->low);
            box->high[axis] = larger(box->high[axis], load->operands[axis]->high);
        }
    }
}

static Expr shift_load(Expr e, void *data) {
    const Box *box = data;
    if (e->op != OP_LOAD || e->tensor != box->tensor)
        return e;
    Tuple position = load_position(e);
    for (int axis = 0; axis < position.rank; axis++)
        position.at[axis] = index_offset(position.at[axis], -box->low[axis]);
    return expr_load(e->tensor, position);
}

static void trim(Nest *nest, const Uses *use) {
    Box box = {.tensor = nest->output};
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
        box.low[axis] = is_worthwhile ? low : 0;
        if (!is_worthwhile)
            continue;
        shape->at[axis] = index_constant(nest->pool, count);
        restrict_axis(nest, axis, index_constant(nest->pool, low), shape->at[axis], 1);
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
            trim(&node->nest, use);
    }
}
