// Running a graph node by node. The other evaluate_ files run each nest.
#include "ir/evaluate.h"

#include <string.h>

#include "ir/evaluate_row.h"
#include "ir/fold.h"
#include "ir/loop.h"
#include "ir/print.h"
#include "ir/procedure.h"

static int64_t symbol_value(Size symbol, ExprList symbols, const int64_t *values) {
    if (values && LIST_HAS(symbols, symbol))
        return values[LIST_FIND(symbols, symbol)];
    fail_as(symbol->pool->context, FAILURE_INTERNAL, "internal error: size %s has no value",
            symbol->name);
}

bool size_is_made_of(Size size, ExprList symbols) {
    if (LIST_HAS(symbols, size))
        return true;
    for (int k = 0; k < size->count; k++)
        if (!size_is_made_of(size->operands[k], symbols))
            return false;
    return expr_is_index(size) && size->op != OP_SYMBOL && size->op != OP_VARIABLE;
}

int64_t evaluate_size(Size size, ExprList symbols, const int64_t *values) {
    if (expr_is_constant(size))
        return size->value.integer;
    if (size->op == OP_SYMBOL)
        return symbol_value(size, symbols, values);
    ENSURE(size->pool->context, expr_is_index(size) && !size->axes);
    if (size->op != OP_SUM && size->op != OP_PRODUCT)
        return index_operation(size->op, evaluate_size(size->operands[0], symbols, values),
                               evaluate_size(size->operands[1], symbols, values));
    int64_t result = size->op == OP_SUM ? size->value.integer : 1;
    for (int k = 0; k < size->count; k++) {
        int64_t operand = evaluate_size(size->operands[k], symbols, values);
        result = size->op == OP_SUM ? result + size->factors[k] * operand : result * operand;
    }
    return result;
}

const void *bound_data(const Bindings *bindings, const Tensor *tensor) {
    const void *data = tensor->data;
    if (!data && bindings->buffers)
        data = bindings->buffers[tensor->id];
    if (!data)
        fail_as(tensor->pool->context, FAILURE_INTERNAL,
                "internal error: %s is read before it is written", tensor_text(tensor));
    return data;
}

void evaluate_nest(const Nest *nest, void *output) { run_nest(nest, &(Bindings){0}, output); }

typedef struct {
    Context *context;
    Bindings bindings;
    LIST(int64_t)
    values;        // of the graph's symbols, then of the tiles of the groups that are running
    void **owned;  // by tensor id
    int *last_use; // by tensor id: the position of the last node that reads or writes it
} Run;

// A tensor's buffer starts as all ones, so that a cell which no nest stores shows as NaN or -1.
static void provide_buffer(Run *run, const Tensor *tensor, int64_t count) {
    size_t bytes = (size_t)count * (size_t)dtype_bytes(tensor->dtype);
    void *buffer = memset(buffer_allocate(run->context, bytes), 0xff, bytes);
    run->bindings.buffers[tensor->id] = run->owned[tensor->id] = buffer;
}

static void release_buffer(Run *run, const Tensor *tensor) {
    if (!run->owned[tensor->id])
        return;
    buffer_free(run->context, run->owned[tensor->id]);
    run->bindings.buffers[tensor->id] = run->owned[tensor->id] = NULL;
}

static int64_t run_size(const Run *run, Size size) {
    return evaluate_size(size, run->bindings.symbols, run->values.items);
}

static Status run_node(Run *run, const Node *node);
static void prepare_node(Run *run, const Node *node);

// Brings one more symbol into scope, until unbind_symbol, and returns its position in run->values.
static int bind_symbol(Run *run, Size symbol) {
    PUSH(run->context, run->bindings.symbols, symbol);
    PUSH(run->context, run->values, 0);
    run->bindings.values = run->values.items;
    return run->values.count - 1;
}

static void unbind_symbol(Run *run) { run->bindings.symbols.count = --run->values.count; }

static Status run_group(Run *run, const Group *group) {
    int64_t tile_count = run_size(run, group->tile_count);
    int slot = bind_symbol(run, group->tile);
    Status status = STATUS_OK;
    FOR_EACH (carried, group->carried)
        provide_buffer(run, carried, shape_max_count(carried->shape));
    for (int64_t tile = 0; tile < tile_count && !status; tile++) {
        run->values.items[slot] = tile;
        FOR_EACH (temporary, group->temporaries)
            provide_buffer(run, temporary, shape_max_count(temporary->shape));
        FOR_EACH (member, group->members)
            status = status ? status : run_node(run, member);
        FOR_EACH (temporary, group->temporaries)
            release_buffer(run, temporary);
    }
    FOR_EACH (carried, group->carried)
        release_buffer(run, carried);
    unbind_symbol(run);
    return status;
}

// The value of a bool or an integer that has no loop variables.
static int64_t run_scalar(const Run *run, Expr value) {
    Nest nest = nest_over(value->pool, (Shape){0});
    nest.body = expr_cast(value, DTYPE_INT64);
    nest.output = &(Tensor){.pool = value->pool, .dtype = DTYPE_INT64, .name = "scalar"};
    int64_t result = 0;
    run_nest(&nest, &run->bindings, &result);
    return result;
}

static void run_call(const Run *run, const ProcedureCall *call) {
    int64_t sizes[MAX_AXES];
    for (int k = 0; k < call->sizes.rank; k++)
        sizes[k] = run_size(run, call->sizes.at[k]);
    LIST(void *) buffers = {0};
    FOR_EACH (input, call->inputs)
        PUSH(run->context, buffers, (void *)bound_data(&run->bindings, input));
    FOR_EACH (output, call->outputs)
        PUSH(run->context, buffers, (void *)bound_data(&run->bindings, output));
    procedure_run(run->context, call, sizes, buffers.items);
}

// Runs part of a loop. What it writes is kept until the iteration ends.
static Status run_all(Run *run, NodeList nodes) {
    Status status = STATUS_OK;
    for (int k = 0; k < nodes.count && !status; k++) {
        prepare_node(run, nodes.items[k]);
        status = run_node(run, nodes.items[k]);
    }
    return status;
}

static Status run_loop(Run *run, const Loop *loop) {
    TensorList locals = {0};
    FOR_EACH (member, loop->body)
        PUSH_ALL(run->context, locals, node_outputs(run->context, member));
    int64_t count = run_size(run, loop->count);
    int slot = bind_symbol(run, loop->counter);
    Status status = run_all(run, loop->entry);
    for (int64_t step = 0; step < count && !status; step++) {
        run->values.items[slot] = step;
        if (!run_scalar(run, loop->condition))
            break;
        status = run_all(run, loop->body);
        status = status ? status : run_all(run, loop->advance);
        FOR_EACH (local, locals)
            release_buffer(run, local);
    }
    unbind_symbol(run);
    return status;
}

static Status run_node(Run *run, const Node *node) {
    switch (node->kind) {
    case NODE_CHECK: return run_scalar(run, node->check.condition) ? STATUS_OK : node->check.status;
    case NODE_CALL: run_call(run, &node->call); break;
    case NODE_MEASURE:
        run->values.items[LIST_FIND(run->bindings.symbols, node->measure.symbol)] =
            run_scalar(run, node->measure.value);
        break;
    case NODE_GROUP: return run_group(run, &node->group);
    case NODE_LOOP: return run_loop(run, node->loop);
    case NODE_NEST:
        if (!node->nest.output->data)
            run_nest(&node->nest, &run->bindings,
                     (void *)run->bindings.buffers[node->nest.output->id]);
        break;
    }
    return STATUS_OK;
}

// Gives a node somewhere to write, and the constants that no node of the graph computes.
static void prepare_node(Run *run, const Node *node) {
    const void **buffers = run->bindings.buffers;
    FOR_EACH_OF (output, node_outputs(run->context, node))
        if (!buffers[output->id] && !output->data)
            provide_buffer(run, output, run_size(run, shape_count(output->pool, output->shape)));
    FOR_EACH_OF (input, node_inputs(run->context, node))
        if (!buffers[input->id])
            fold_data(input);
}

static Status run_nodes(Run *run, NodeList nodes) {
    TensorList *touched = NEW(run->context, TensorList, nodes.count);
    for (int k = 0; k < nodes.count; k++) {
        touched[k] = node_inputs(run->context, nodes.items[k]);
        PUSH_ALL(run->context, touched[k], node_outputs(run->context, nodes.items[k]));
        FOR_EACH (tensor, touched[k])
            run->last_use[tensor->id] = k;
    }
    Status status = STATUS_OK;
    for (int k = 0; k < nodes.count; k++) {
        if (!status) {
            prepare_node(run, nodes.items[k]);
            status = run_node(run, nodes.items[k]);
        }
        FOR_EACH (tensor, touched[k])
            if (run->last_use[tensor->id] == k)
                release_buffer(run, tensor);
    }
    return status;
}

Status evaluate_graph(const Graph *graph, const int64_t *sizes, const void *const *inputs,
                      void *const *outputs) {
    Context *context = graph->context;
    for (int k = 0; k < graph->symbols.count; k++)
        if (sizes[k] < graph->symbols.items[k]->low || sizes[k] > graph->symbols.items[k]->high)
            return STATUS_SIZE;
    int tensor_count = graph->pool->tensor_count;
    Run run = {.context = context,
               .owned = NEW(context, void *, tensor_count),
               .last_use = NEW(context, int, tensor_count)};
    run.bindings.buffers = NEW(context, const void *, tensor_count);
    FOR_EACH (symbol, graph->symbols) {
        int slot = bind_symbol(&run, symbol);
        run.values.items[slot] = sizes[symbol_at];
    }
    // An empty tensor may come as NULL.
    for (int k = 0; k < graph->inputs.count; k++)
        run.bindings.buffers[graph->inputs.items[k]->id] = inputs[k] ? inputs[k] : "";
    for (int k = 0; k < graph->outputs.count; k++)
        run.bindings.buffers[graph->outputs.items[k]->id] = outputs[k];
    return run_nodes(&run, graph->nodes);
}
