// --weight-type: stores the weights of products, and the tables of lookups, as narrow floats, or
// as int8 with a scale for each output channel or row. Kernels widen them as they read them.
#include "base/map.h"
#include "ir/levels.h"
#include "passes/passes.h"
#include "target/formats.h"

enum { MIN_ELEMENTS = 1024 };
#define LEAST_SCALE 1e-30

// A tensor's narrow form. `scales` has an axis for each of its coordinates that is not shared.
typedef struct {
    Tensor *levels, *scales;
} Narrowed;

typedef struct {
    Graph *graph;
    DType dtype;
    Map known; // by tensor and shared coordinates
} Narrower;

static Tuple unshared(Tuple all, Axes shared) {
    Tuple kept = {0};
    for (int k = 0; k < all.rank; k++)
        if (!(shared & axis_bit(k)))
            tuple_push(&kept, all.at[k]);
    return kept;
}

static Tensor *find_scales(Graph *graph, Tensor *weights, Axes shared) {
    Nest nest = nest_over(graph->pool, unshared(weights->shape, shared));
    Tuple position = {0};
    for (int k = 0, kept = 0; k < weights->shape.rank; k++)
        tuple_push(&position, shared & axis_bit(k) ? nest_add_axis(&nest, weights->shape.at[k])
                                                   : nest.store.at[kept++]);
    nest_reduce(&nest, COMBINE_MAX, expr_unary(OP_ABS, expr_load(weights, position)));
    nest.finish = expr_max(expr_divide(nest.finish, expr_like(nest.body, INT8_MAX)),
                           expr_like(nest.body, LEAST_SCALE));
    return graph_add(graph, &nest, DTYPE_FLOAT32);
}

// Weights that the type cannot hold stay as they are, and have no `levels`.
static Narrowed narrow_tensor(const Narrower *narrower, Tensor *weights, Axes shared) {
    Graph *graph = narrower->graph;
    Tuple at = shape_variables(weights->shape);
    Expr weight = expr_load(weights, at);
    Range range = value_range(weight);
    double most = find_format(narrower->dtype)->most;
    if (!(range.low >= -most && range.high <= most))
        return (Narrowed){0};
    if (dtype_is_float(narrower->dtype))
        return (Narrowed){graph_map(graph, weights->shape, expr_cast(weight, narrower->dtype)),
                          NULL};
    ENSURE(graph->context, narrower->dtype == DTYPE_INT8);
    Tensor *scales = find_scales(graph, weights, shared);
    Expr quotient = expr_divide(weight, expr_load(scales, unshared(at, shared)));
    Expr level = expr_quantize(quotient, expr_like(weight, 0), DTYPE_INT8);
    return (Narrowed){graph_map(graph, weights->shape, level), scales};
}

// Gives the parts that stand for `load`, in which the `shared` coordinates have one scale.
static bool narrow_load(Narrower *narrower, Expr load, Axes shared, Widening *parts) {
    Context *context = narrower->graph->context;
    if (load->op != OP_LOAD || load->dtype != DTYPE_FLOAT32 || !load->tensor->is_static ||
        shape_max_count(load->tensor->shape) < MIN_ELEMENTS || !shared)
        return false;
    const uint64_t key[] = {(uint64_t)load->tensor->id, narrower->dtype == DTYPE_INT8 ? shared : 0};
    Narrowed *narrowed = map_find(&narrower->known, key, sizeof key);
    if (!narrowed) {
        narrowed = NEW(context, Narrowed, 1);
        *narrowed = narrow_tensor(narrower, load->tensor, shared);
        map_store(context, &narrower->known, key, sizeof key, narrowed);
    }
    if (!narrowed->levels)
        return false;
    Tuple position = load_position(load);
    parts->load = expr_load(narrowed->levels, position);
    parts->scale = narrowed->scales ? expr_load(narrowed->scales, unshared(position, shared))
                                    : expr_like(load, 1);
    return is_safe_to_evaluate(parts->scale);
}

static Expr narrow_lookup(Expr e, void *narrower) {
    Axes rows = 0;
    for (int k = 0; e->op == OP_LOAD && k < e->count; k++)
        rows |= e->operands[k]->has & HAS_LOAD ? axis_bit(k) : 0;
    Widening parts;
    if (!rows || !narrow_load(narrower, e, first_axes(e->count) & ~rows, &parts))
        return e;
    return expr_multiply(expr_cast(parts.load, DTYPE_FLOAT32), parts.scale);
}

static void narrow_product(Narrower *narrower, Nest *nest) {
    for (int side = 0; side < 2; side++) {
        Expr weights = nest->body->operands[side], input = nest->body->operands[!side];
        Axes shared = 0;
        for (int k = 0; weights->op == OP_LOAD && k < weights->count; k++)
            shared |= weights->operands[k]->axes & nest_reduced_axes(nest) ? axis_bit(k) : 0;
        Widening parts;
        if (!narrow_load(narrower, weights, shared, &parts))
            continue;
        Expr total = expr_accumulator(nest->pool, DTYPE_FLOAT32);
        nest->body = expr_multiply(input, expr_cast(parts.load, DTYPE_FLOAT32));
        nest->finish = expr_replace(nest->finish, total, expr_multiply(total, parts.scale));
        return;
    }
}

void narrow_pass(Graph *graph) {
    Narrower narrower = {.graph = graph, .dtype = graph->options->weight_type};
    if (!narrower.dtype || narrower.dtype == DTYPE_FLOAT32)
        return;
    if (narrower.dtype == DTYPE_INT4) // for what the pass `blocks` has left
        narrower.dtype = DTYPE_INT8;
    ENSURE(graph->context, find_format(narrower.dtype));
    FOR_EACH_OF (node, take_nodes(graph)) {
        Nest *nest = &node->nest;
        if (node->kind == NODE_NEST && !nest->output->is_static) {
            nest_rewrite(nest, narrow_lookup, &narrower);
            if (nest_is_sum_of_products(nest) && expr_equals(nest->initial, 0))
                narrow_product(&narrower, nest);
        }
        PUSH(graph->context, graph->nodes, node);
    }
    prune_pass(graph);
}
