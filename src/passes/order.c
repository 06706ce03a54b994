// Stores a reduction's constants in the order that a GPU's neighbouring threads read them: by
// terms, and then by outputs. Those that already run along the last terms or the last outputs stay.
#include "passes/passes.h"
#include "routines/gpu/spread.h"

static void order_constants(Graph *graph, Nest *nest) {
    Nest split = *nest;
    split_divided_axes(&split);
    AxisList terms = term_order(&split);
    FOR_EACH_OF (load, expr_find(split.body, OP_LOAD)) {
        AxisList order = {0}, outputs = kept_order(&split, load->axes);
        for (int k = 0; k < terms.count; k++)
            if (load->axes & axis_bit(terms.at[k]))
                order.at[order.count++] = terms.at[k];
        Expr input = widest_load(&split, split.body, true);
        bool is_depthwise = outputs.count && (input->axes & axis_bit(last_axis(outputs))) &&
                            runs_along(&split, input, last_axis(outputs));
        if (!expr_is_static(load) || !load_is_in_bounds(load) || !order.count || !outputs.count ||
            count_points(&split, load->axes) > (double)shape_max_count(load->tensor->shape) ||
            (runs_along(&split, load, last_axis(terms)) && !is_depthwise) ||
            runs_along(&split, load, last_axis(outputs)))
            continue;
        axis_list_append(&order, outputs);
        if (!expr_is_constant(count_along(&split, order)))
            continue;
        split.body = expr_replace(split.body, load, hoist(graph, &split, load, order));
        *nest = split;
    }
}

void order_pass(Graph *graph) {
    FOR_EACH_OF (node, take_nodes(graph)) {
        if (node->kind == NODE_NEST && nest_is_reduction(&node->nest) &&
            !node->nest.output->is_static)
            order_constants(graph, &node->nest);
        PUSH(graph->context, graph->nodes, node);
    }
    common_pass(graph);
    prune_pass(graph);
}
