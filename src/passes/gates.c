// A run-time scale on a product's input channels, as in squeeze-and-excite, moves to the weights
// where they are much the smaller. The scaled input then never exists.
#include "ir/axes.h"
#include "passes/passes.h"

enum { PACKING_COST = 6 }; // of a weight at run time, against that of scaling an input

// The product of two loads that `load` stands for, if the reader is the only one; or NULL.
static Expr gated_input(Expr load, const Uses *uses) {
    if (load->op != OP_LOAD || load->tensor->is_static)
        return NULL;
    const Uses *use = &uses[load->tensor->id];
    if (use->is_pinned || use->readers.count != 1 || use->writers.count != 1)
        return NULL;
    const Nest *map = &use->writers.items[0]->nest;
    if (!nest_is_map(map) || !nest_is_whole(map) || map->body->op != OP_MULTIPLY)
        return NULL;
    Expr product = load_through(load, map);
    bool is_of_loads = product->op == OP_MULTIPLY && product->operands[0]->op == OP_LOAD &&
                       product->operands[1]->op == OP_LOAD;
    return is_of_loads ? product : NULL;
}

static void move_gate(Context *context, Node *node, const Uses *uses) {
    Nest *nest = &node->nest;
    Expr input = nest->body->operands[0], weights = nest->body->operands[1];
    Expr product = gated_input(input, uses);
    if (!product || count_points(nest, weights->axes) * PACKING_COST >
                        (double)shape_max_count(input->tensor->shape))
        return;
    for (int side = 0; side < 2; side++) {
        Expr gate = product->operands[side], value = product->operands[!side];
        if (!(gate->axes & ~weights->axes) && index_is_affine(load_offset(value), value->axes)) {
            nest->body = expr_multiply(value, expr_multiply(weights, gate));
            node_add_origins(context, node, uses[input->tensor->id].writers.items[0]);
            return;
        }
    }
}

void gates_pass(Graph *graph) {
    const Uses *uses = find_uses(graph);
    FOR_EACH (node, graph->nodes) {
        const Nest *nest = &node->nest;
        if (node->kind == NODE_NEST && nest_is_sum_of_products(nest) &&
            nest->body->dtype == DTYPE_FLOAT32)
            move_gate(graph->context, node, uses);
    }
    prune_pass(graph);
}
