// What the compiled form of a .tflite model must be like, beyond its results.
#include "ir/loop.h"
#include "parse/read.h"
#include "tests/tflite/stored.h"

static Graph *graph_of(const Stored *stored, const char *name) {
    Bytes bytes = stored_model(stored, name);
    return build_graph(stored->context,
                       read_model_bytes(stored->context, name, bytes.data, bytes.size),
                       &(BuildOptions){0});
}

static bool has_floats(Context *context, NodeList nodes) {
    bool found = false;
    FOR_EACH (node, nodes) {
        if (node->kind == NODE_LOOP || node->kind == NODE_GROUP)
            found |= has_floats(context,
                                node->kind == NODE_LOOP ? node->loop->body : node->group.members);
        if (node->kind != NODE_NEST)
            continue;
        FOR_EACH_OF (part, nest_nodes(&node->nest))
            found |= dtype_is_float(part->dtype);
    }
    return found;
}

static bool are_integers(TensorList tensors) {
    FOR_EACH (tensor, tensors)
        if (dtype_is_float(tensor->dtype))
            return false;
    return true;
}

// The converter leaves a few operators in floats, after this one.
static bool dequantizes(const Graph *graph) {
    FOR_EACH (node, graph->nodes)
        if (node->origins.count && strcmp(node->origins.items[0]->op, "onnx.DequantizeLinear") == 0)
            return true;
    return false;
}

CONTEXT_TEST(lowering, integer_models_have_no_floats) {
    Stored stored = stored_open(context);
    int count = 0;
    FOR_EACH (name, stored.names) {
        Graph *graph = graph_of(&stored, name);
        if (!are_integers(graph->inputs) || !are_integers(graph->outputs) || dequantizes(graph))
            continue;
        compile_graph(graph, &(PassOptions){.is_for_size = true});
        cr_expect(!has_floats(context, graph->nodes), "%s", name);
        count++;
    }
    cr_expect_gt(count, 100);
}

// Its recurrent layers are WHILE loops that build a list of their steps.
CONTEXT_TEST(lowering, a_counted_loop_writes_one_item_at_a_step) {
    Stored stored = stored_open(context);
    int count = 0;
    FOR_EACH_OF (node, graph_of(&stored, "0023_float16")->nodes) {
        if (node->kind != NODE_LOOP)
            continue;
        cr_expect(node->loop->count->high < 10 && expr_equals(node->loop->condition, 1));
        FOR_EACH (carry, node->loop->carries)
            count += carry.start != NULL;
    }
    cr_expect_gt(count, 0);
}

// The weights are 256 by 256, and the rest is at most a vector.
static int64_t weight_bytes(Context *context, const char *x_type, const char *w_type,
                            const char *attributes) {
    enum { SIZE = 256 };
    const char *json = double_quoted(
        context,
        format_string(
            context,
            "{'graphcc':1,'inputs':[{'name':'x','dtype':'%s','shape':[3,256]}],'outputs':['y'],"
            "'nodes':[{'op':'tflite.FULLY_CONNECTED','inputs':['x','w'],'outputs':['y'],'attrs':{%"
            "s}}]}",
            x_type, attributes));
    Model *model = read_model_bytes(context, "m.json", json, strlen(json));
    int8_t *levels = NEW(context, int8_t, SIZE * SIZE);
    for (int k = 0; k < SIZE * SIZE; k++)
        levels[k] = (int8_t)(hash_word(1, (uint64_t)k) % 8);
    PUSH(context, model->constants,
         (ModelConstant){"w", "m.json", {dtype_from_name(w_type), 2, {SIZE, SIZE}, levels}});
    int64_t bytes = 0;
    FOR_EACH_OF (
        weight,
        compile_graph(build_graph(context, model, &(BuildOptions){0}), &(PassOptions){0})->weights)
        bytes += tensor_max_bytes(weight);
    return bytes;
}

CONTEXT_TEST(lowering, weights_of_integer_products_take_a_byte_each) {
    static const char *const types[][2] = {
        {"int8", "int8"}, {"int8", "int4"}, {"uint8", "uint8"}, {"int16", "int8"}};
    for (int k = 0; k < COUNT_OF(types); k++)
        cr_expect_leq(weight_bytes(context, types[k][0], types[k][1], "'scales':[0.1,0.01,0.5]"),
                      INT64_C(256) * (256 + 16), "%s by %s", types[k][0], types[k][1]);
}
