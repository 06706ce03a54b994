// Checks the rules of nest.h and graph.h, so that a pass which breaks one is caught at once.
#include "ir/verify.h"

#include "ir/loop.h"
#include "ir/print.h"
#include "routines/routine.h"

typedef enum { UNWRITTEN, WRITTEN, OUT_OF_SCOPE } TensorState;

typedef struct {
    Context *context;
    const Node *node;    // that is being checked
    TensorState *states; // by tensor id
    ExprList symbols;    // that are in scope
} Verifier;

static void require(const Verifier *verifier, bool holds, const char *rule) {
    if (holds)
        return;
    Text text = {.context = verifier->context};
    text_add(&text, rule);
    if (verifier->node) {
        text_add(&text, ", in ");
        print_node(&text, verifier->node);
    }
    fail_as(verifier->context, FAILURE_INTERNAL, "internal error: %s", text_string(&text));
}

static void verify_read(const Verifier *verifier, const Tensor *tensor) {
    require(verifier, tensor->is_static || verifier->states[tensor->id] == WRITTEN,
            "a tensor is read before it is written");
    require(verifier, !tensor->is_static || tensor->data || tensor->writer,
            "a constant has neither data nor a writer");
}

static bool has_sound_types(Expr e) {
    const Expr *operands = e->operands;
    if (op_is_primitive(e->op)) {
        DType dtype = operands[0]->dtype;
        return e->count == primitive_info(e->op)->arity && operands[e->count - 1]->dtype == dtype &&
               primitive_serves(e->op, dtype) && dtype_computed(dtype) == dtype &&
               e->dtype == (op_is_comparison(e->op) ? DTYPE_BOOL : dtype);
    }
    if (e->op == OP_SELECT)
        return operands[0]->dtype == DTYPE_BOOL && operands[1]->dtype == e->dtype &&
               operands[2]->dtype == e->dtype;
    if (e->op == OP_OVERRIDE)
        return operands[0]->dtype == e->dtype && operands[1]->dtype == e->dtype;
    if (e->op == OP_LOAD && (e->dtype != e->tensor->dtype || e->count != e->tensor->shape.rank))
        return false;
    for (int k = e->op == OP_CLAMP; k < e->count && e->op != OP_CAST && e->op != OP_CALL; k++)
        if (!expr_is_index(operands[k]))
            return false;
    return true;
}

// `box` has the axes that the expressions may use.
static void verify_nodes(const Verifier *verifier, ExprList nodes, const Shape *box) {
    FOR_EACH (e, nodes) {
        require(verifier, has_sound_types(e), "the types of an operation do not agree");
        if (e->op == OP_LOAD)
            verify_read(verifier, e->tensor);
        if (e->op == OP_SYMBOL)
            require(verifier, LIST_HAS(verifier->symbols, e), "a symbol is out of scope");
        if (e->op == OP_VARIABLE)
            require(verifier,
                    e->value.integer < box->rank && e->operands[0] == box->at[e->value.integer],
                    "a variable's extent is not that of its axis");
    }
}

static void verify_sizes(const Verifier *verifier, const Shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        Size size = shape->at[axis];
        require(verifier, expr_is_index(size) && !size->axes && !expr_find(size, OP_CLAMP).count,
                "a size is not a size");
        if (!expr_is_constant(size))
            verify_nodes(verifier, expr_parts(size), &(Shape){0});
    }
}

static void verify_form(const Verifier *verifier, const Nest *nest) {
    DType stored = nest->output->dtype;
    require(verifier, nest->guard->dtype == DTYPE_BOOL, "a guard is not a bool");
    require(verifier, !((nest->body->has | nest->guard->has) & HAS_ACCUMULATOR),
            "the accumulator is used outside a finish");
    require(verifier, nest->kept >= 0 && nest->kept <= nest->box.rank, "too many axes are kept");
    if (nest_is_scatter(nest)) {
        verify_read(verifier, nest->base);
        require(verifier, nest->kept == 0, "a scatter has kept axes");
        require(verifier,
                nest->base->dtype == stored && tuple_equal(nest->base->shape, nest->output->shape),
                "a scatter's base is not like its output");
    } else if (nest_is_map(nest)) {
        require(verifier, nest->kept == nest->box.rank, "a map has axes that are not kept");
        require(verifier, expr_equals(nest->guard, 1), "a map has a guard");
    } else {
        require(verifier, nest->initial && nest->finish, "a reduction is incomplete");
        require(verifier,
                expr_is_constant(nest->initial) && nest->initial->dtype == nest->body->dtype,
                "a reduction does not start from a constant of its body's type");
        require(verifier, !(nest->finish->axes & nest_reduced_axes(nest)),
                "a finish uses a reduced axis");
        FOR_EACH_OF (total, expr_find(nest->finish, OP_ACCUMULATOR))
            require(verifier, total->dtype == nest->body->dtype,
                    "the accumulator's type is not the body's");
    }
    require(verifier, nest_result(nest)->dtype == stored, "what is stored has the wrong type");
}

static void verify_store(const Verifier *verifier, const Nest *nest) {
    const Tensor *output = nest->output;
    require(verifier, nest->store.rank == output->shape.rank, "a store has the wrong rank");
    for (int axis = 0; axis < nest->store.rank; axis++) {
        Index index = nest->store.at[axis];
        require(verifier, expr_is_index(index), "a store's position is not an index");
        require(verifier, nest->base || !(index->axes & nest_reduced_axes(nest)),
                "a store uses a reduced axis");
    }
    require(verifier, output->role != TENSOR_INPUT, "an input is written");
    TensorState state = verifier->states[output->id];
    require(verifier, state != OUT_OF_SCOPE, "a temporary is written outside its group");
    require(verifier, state == UNWRITTEN || !output->is_static, "a constant has several writers");
}

static void verify_tuning(const Verifier *verifier, const Nest *nest, const Tuning *tuning) {
    require(verifier,
            nest->combine == tuning->routine->combine && tuning->batch_axes < nest->kept &&
                (!tuning->routine->pack ||
                 (nest_is_sum_of_products(nest) && tuned_weights(nest)->op == OP_LOAD)) &&
                tuned_input(verifier->node)->op == OP_LOAD &&
                can_run_routine(nest, tuning, &(Geometry){0}),
            "a nest is not in the form that its routine takes");
}

static void verify_nest(Verifier *verifier, const Nest *nest) {
    const Node *node = verifier->node;
    verifier->node = NULL; // it could not be printed
    require(verifier, nest->output && nest->body && nest->guard, "a nest is incomplete");
    verifier->node = node;
    verify_sizes(verifier, &nest->box);
    verify_sizes(verifier, &nest->output->shape);
    verify_form(verifier, nest);
    verify_store(verifier, nest);
    verify_nodes(verifier, nest_nodes(nest), &nest->box);
    if (node->tuning)
        verify_tuning(verifier, nest, node->tuning);
    verifier->states[nest->output->id] = WRITTEN;
}

static void verify_node(Verifier *verifier, const Node *node);

static void set_states(Verifier *verifier, TensorList tensors, TensorState state) {
    FOR_EACH (tensor, tensors)
        verifier->states[tensor->id] = state;
}

static void verify_group(Verifier *verifier, const Group *group) {
    verify_sizes(verifier, &TUPLE(group->tile_count));
    require(verifier, group->tile->op == OP_SYMBOL || index_is(group->tile, 0),
            "a group's tile is not a symbol");
    require(verifier, group->tile->low == 0 && group->tile->high >= group->tile_count->high - 1,
            "a tile's bounds do not cover its group");
    PUSH(verifier->context, verifier->symbols, group->tile);
    FOR_EACH (temporary, group->temporaries)
        require(verifier, verifier->states[temporary->id] == UNWRITTEN,
                "a temporary is not private to its group");
    require(verifier, group->is_ordered || !group->carried.count,
            "a group carries tensors between tiles that have no order");
    set_states(verifier, group->carried, WRITTEN);
    FOR_EACH (member, group->members)
        verify_node(verifier, member);
    set_states(verifier, group->temporaries, OUT_OF_SCOPE);
    set_states(verifier, group->carried, OUT_OF_SCOPE);
    verifier->symbols.count--;
}

static void verify_loop(Verifier *verifier, const Node *node) {
    const Loop *loop = node->loop;
    int outer_symbols = verifier->symbols.count;
    verify_sizes(verifier, &TUPLE(loop->count));
    FOR_EACH (copy, loop->entry)
        verify_node(verifier, copy);
    verifier->node = node;
    PUSH(verifier->context, verifier->symbols, loop->counter);
    require(verifier, loop->condition->dtype == DTYPE_BOOL, "a loop's condition is not a bool");
    verify_nodes(verifier, expr_parts(loop->condition), &(Shape){0});
    FOR_EACH (member, loop->body)
        verify_node(verifier, member);
    FOR_EACH (copy, loop->advance)
        verify_node(verifier, copy);
    FOR_EACH (member, loop->body)
        set_states(verifier, node_outputs(verifier->context, member), OUT_OF_SCOPE);
    set_states(verifier, loop_outputs(verifier->context, loop), WRITTEN);
    verifier->symbols.count = outer_symbols;
}

static void verify_check(const Verifier *verifier, const Check *check) {
    require(verifier, check->condition->dtype == DTYPE_BOOL && check->status != STATUS_OK,
            "a check needs a bool and a failing status");
    verify_nodes(verifier, expr_parts(check->condition), &(Shape){0});
}

static void verify_call(Verifier *verifier, const ProcedureCall *call) {
    verify_sizes(verifier, &call->sizes);
    FOR_EACH (input, call->inputs)
        verify_read(verifier, input);
    FOR_EACH (output, call->outputs) {
        verify_sizes(verifier, &output->shape);
        require(verifier, verifier->states[output->id] == UNWRITTEN, "a call shares its output");
        verifier->states[output->id] = WRITTEN;
    }
}

static void verify_measure(Verifier *verifier, const Measure *measure) {
    require(verifier, measure->value->dtype == DTYPE_INT64, "a size is not an int64");
    verify_nodes(verifier, expr_parts(measure->value), &(Shape){0});
    PUSH(verifier->context, verifier->symbols, measure->symbol);
}

static void verify_node(Verifier *verifier, const Node *node) {
    verifier->node = node;
    switch (node->kind) {
    case NODE_NEST: verify_nest(verifier, &node->nest); break;
    case NODE_CHECK: verify_check(verifier, &node->check); break;
    case NODE_CALL: verify_call(verifier, &node->call); break;
    case NODE_MEASURE: verify_measure(verifier, &node->measure); break;
    case NODE_GROUP: verify_group(verifier, &node->group); break;
    case NODE_LOOP: verify_loop(verifier, node); break;
    }
}

void verify_graph(const Graph *graph) {
    Verifier verifier = {.context = graph->context,
                         .states = NEW(graph->context, TensorState, graph->pool->tensor_count)};
    FOR_EACH (symbol, graph->symbols)
        if (!graph_measures(graph, symbol_at))
            PUSH(graph->context, verifier.symbols, symbol);
    FOR_EACH (input, graph->inputs) {
        require(&verifier, input->role == TENSOR_INPUT, "an input has the wrong role");
        verify_sizes(&verifier, &input->shape);
        verifier.states[input->id] = WRITTEN;
    }
    FOR_EACH (node, graph->nodes)
        verify_node(&verifier, node);
    verifier.node = NULL;
    FOR_EACH (output, graph->outputs) {
        require(&verifier, output->role == TENSOR_OUTPUT, "an output has the wrong role");
        require(&verifier,
                verifier.states[output->id] == WRITTEN || shape_max_count(output->shape) == 0,
                "an output is never written");
    }
}
