// Calls of the procedures in runtime/.
#include "ir/procedure.h"

#include <math.h>
#include <string.h>

#include "ir/fold.h"
#include "runtime/procedures.h"

#define DEFINE_PROCEDURE(name, ...)                                                        \
    static void apply_##name(const int64_t *s, void *const *b) { gk_##name(__VA_ARGS__); } \
    const Procedure procedure_##name = {"gk_" #name, apply_##name};
PROCEDURES(DEFINE_PROCEDURE)

static TensorList copy_list(Context *context, TensorList list) {
    list.items = duplicate(context, list.items, (size_t)list.count, sizeof(Tensor *));
    list.capacity = list.count;
    return list;
}

// Constants may be unaligned views of a file.
void procedure_run(Context *context, const ProcedureCall *call, const int64_t *sizes,
                   void **buffers) {
    void **copies = NEW(context, void *, call->inputs.count);
    FOR_EACH (input, call->inputs)
        if (input->data && (uintptr_t)input->data % (uintptr_t)dtype_bytes(input->dtype)) {
            size_t bytes = (size_t)tensor_max_bytes(input);
            buffers[input_at] = copies[input_at] =
                memcpy(buffer_allocate(context, bytes), input->data, bytes);
        }
    call->procedure->apply(sizes, buffers);
    for (int k = 0; k < call->inputs.count; k++)
        if (copies[k])
            buffer_free(context, copies[k]);
}

// No procedure takes longer than its largest size times the elements that it reads.
static bool can_afford(Pool *pool, const ProcedureCall *call) {
    double longest = 1, elements = 0, bytes = 0;
    for (int k = 0; k < call->sizes.rank; k++)
        longest = fmax(longest, (double)call->sizes.at[k]->high);
    FOR_EACH (input, call->inputs) {
        if (!fold_data(input))
            return false;
        elements += (double)shape_max_count(input->shape);
    }
    FOR_EACH (output, call->outputs)
        bytes += (double)tensor_max_bytes(output);
    return fold_spend(pool, longest * elements, bytes);
}

static bool fold_call(Pool *pool, const ProcedureCall *call) {
    Context *context = pool->context;
    bool is_constant = shape_is_fixed(call->sizes);
    FOR_EACH (input, call->inputs)
        is_constant &= input->is_static;
    FOR_EACH (output, call->outputs)
        is_constant &= shape_is_fixed(output->shape);
    if (!is_constant || !can_afford(pool, call))
        return false;
    int64_t sizes[MAX_AXES];
    for (int k = 0; k < call->sizes.rank; k++)
        sizes[k] = call->sizes.at[k]->value.integer;
    LIST(void *) buffers = {0};
    FOR_EACH (input, call->inputs)
        PUSH(context, buffers, (void *)input->data);
    FOR_EACH (output, call->outputs) {
        PUSH(context, buffers, buffer_allocate(context, (size_t)tensor_max_bytes(output)));
        output->data = buffers.items[buffers.count - 1];
        output->is_static = true;
    }
    procedure_run(context, call, sizes, buffers.items);
    return true;
}

Tensor *graph_call(Graph *graph, const Procedure *procedure, Tuple sizes, TensorList inputs,
                   TensorList outputs) {
    Context *context = graph->context;
    ProcedureCall call = {procedure, sizes, copy_list(context, inputs),
                          copy_list(context, outputs)};
    if (!fold_call(graph->pool, &call)) {
        Node *node = graph_append(graph, NODE_CALL);
        node->call = call;
        FOR_EACH (output, outputs)
            output->writer = node;
    }
    return outputs.items[0];
}
