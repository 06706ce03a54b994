// Chooses the order in memory of each internal tensor's axes. A product puts the axes of its
// weights last, which for a convolution is channels-last, and every other nest follows its input.
#include "ir/axes.h"
#include "ir/levels.h"
#include "passes/passes.h"

// Whether a load reads some elements more than once, as a sliding window does.
static bool is_windowed(const Nest *nest, Expr e) {
    return e->op == OP_LOAD &&
           ((e->axes & nest->guard->axes) ||
            count_points(nest, e->axes) > (double)shape_max_count(e->tensor->shape));
}

static bool is_constant_load(Expr e) { return e->op == OP_LOAD && e->tensor->is_static; }

// The kept axes that a sum of products will run as vectors along; none if the nest is not one.
// Its weights are the constant operand, or else the one with fewer kept axes.
static Axes weight_axes(const Nest *nest) {
    if (!nest_is_sum_of_products(nest))
        return 0;
    Axes kept = first_axes(nest->kept);
    Expr input = stored_load(nest->body->operands[0]);
    Expr weights = stored_load(nest->body->operands[1]);
    int more =
        __builtin_popcountll(weights->axes & kept) - __builtin_popcountll(input->axes & kept);
    if (is_constant_load(input) != is_constant_load(weights) ? is_constant_load(input) : more > 0) {
        input = weights;
        weights = stored_load(nest->body->operands[0]);
    }
    Axes columns = weights->axes & ~input->axes & kept, rows = input->axes & ~weights->axes & kept;
    bool is_depthwise = is_constant_load(weights) || is_windowed(nest, input);
    return columns ? columns : is_depthwise ? weights->axes & kept : rows;
}

// The run-time load that moves along the most kept axes.
static Expr leading_load(const Nest *nest) {
    Expr leader = NULL;
    double most = 1;
    FOR_EACH_OF (load, nest_loads(nest)) {
        double points = count_points(nest, load->axes & first_axes(nest->kept));
        if (!load->tensor->is_static && points > most) {
            leader = load;
            most = points;
        }
    }
    return leader;
}

// Gives each of the output's axes a rank; the highest goes last. False if the nest has no view.
static bool rank_axes(const Nest *nest, int *const *orders, int *ranks) {
    Axes weights = weight_axes(nest);
    Expr leader = weights ? NULL : leading_load(nest);
    for (int axis = 0; axis < nest->store.rank; axis++) {
        Axes used = nest->store.at[axis]->axes;
        ranks[axis] = weights ? (used & weights) != 0 : axis > 0 ? ranks[axis - 1] : 0;
        for (int k = 0; leader && k < leader->count; k++) {
            const int *order = orders[leader->tensor->id];
            if (leader->operands[order ? order[k] : k]->axes & used)
                ranks[axis] = k;
        }
    }
    // Short axes of columns, such as the phases of a transposed convolution, go before a long one.
    int last = -1;
    for (int axis = 0; weights && axis < nest->store.rank; axis++)
        if (ranks[axis] && (last < 0 || nest->output->shape.at[last]->high < GK_PANEL ||
                            nest->output->shape.at[axis]->high >= GK_PANEL))
            last = axis;
    if (last >= 0)
        ranks[last]++;
    return weights || leader;
}

// Whether its one reader enlarges the tensor into an output, whose layout is fixed. The order had
// better change where there are fewer elements.
static bool grows_into_output(const Tensor *tensor, const Uses *uses) {
    NodeList readers = uses[tensor->id].readers;
    if (readers.count != 1 || readers.items[0]->kind != NODE_NEST)
        return false;
    const Nest *reader = &readers.items[0]->nest;
    return !weight_axes(reader) && reader->output->role == TENSOR_OUTPUT &&
           reader->output->shape.rank == tensor->shape.rank &&
           shape_max_count(reader->output->shape) >= 2 * shape_max_count(tensor->shape);
}

static int *sort_by_rank(Context *context, const int *ranks, int count) {
    int *order = NEW(context, int, count);
    for (int axis = 0; axis < count; axis++) {
        int slot = axis;
        for (; slot > 0 && ranks[order[slot - 1]] > ranks[axis]; slot--)
            order[slot] = order[slot - 1];
        order[slot] = axis;
    }
    return order;
}

static Expr permute_load(Expr e, void *data) {
    int *const *orders = data;
    if (e->op != OP_LOAD || !orders[e->tensor->id])
        return e;
    return expr_load(e->tensor, tuple_permute(load_position(e), orders[e->tensor->id]));
}

void layout_pass(Graph *graph) {
    Context *context = graph->context;
    const Uses *uses = find_uses(graph);
    int **orders = BY_TENSOR(graph, int *);
    FOR_EACH (node, graph->nodes) {
        if (node->kind != NODE_NEST)
            continue;
        Tensor *output = node->nest.output;
        int ranks[MAX_AXES] = {0};
        if (orders[output->id] || uses[output->id].is_pinned || output->is_static ||
            output->elements || (!weight_axes(&node->nest) && grows_into_output(output, uses)) ||
            !rank_axes(&node->nest, orders, ranks))
            continue;
        orders[output->id] = sort_by_rank(context, ranks, output->shape.rank);
        output->shape = tuple_permute(output->shape, orders[output->id]);
    }
    FOR_EACH (node, graph->nodes) {
        node_rewrite(node, permute_load, orders);
        if (node->kind == NODE_NEST && orders[node->nest.output->id])
            node->nest.store = tuple_permute(node->nest.store, orders[node->nest.output->id]);
    }
}
