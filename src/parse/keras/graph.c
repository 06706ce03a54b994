// Applies layers, and follows the connections of Sequential and functional models.
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "parse/keras/reader.h"

// A layer of a functional model, with the results of each of its uses so far.
typedef struct {
    Layer *layer;
    LIST(FlowList) results;
} Station;

typedef struct Wiring {
    Map stations;
    bool counts_own_node; // see first_node
    bool is_waiting;      // something was asked for that is not there yet
} Wiring;

FlowList one_flow(Context *context, Flow flow) {
    FlowList list = {0};
    PUSH(context, list, flow);
    return list;
}

void require_inputs(const Use *use, int least, int most) {
    if (use->inputs.count < least || use->inputs.count > most)
        fail(use->context, "it cannot take %d inputs", use->inputs.count);
}

void require_input_rank(const Use *use, int rank) {
    if (use->x.rank != rank)
        fail(use->context, "its input has rank %d, but must have rank %d", use->x.rank, rank);
}

// A model within another counts its own definition as its first use: always in Keras 2, and in
// Keras 3 where the outer model lists its outputs.
static int first_node(const Use *use, const Layer *layer) {
    if (!use->wiring->counts_own_node || !layer->children.count)
        return 0;
    if (strcmp(layer->class_name, "Sequential") != 0)
        return json_object_get(layer->config, "input_layers") != NULL;
    return use->reader->version < KERAS_3 &&
           json_object_get(layer->children.items[0]->config, "batch_input_shape");
}

// [layer, node, tensor]
static bool is_reference(json_t *value) {
    return json_is_string(json_array_get(value, 0)) && json_is_integer(json_array_get(value, 1)) &&
           json_is_integer(json_array_get(value, 2));
}

static Station *station_of(const Use *use, json_t *reference) {
    const char *name = json_string_value(json_array_get(reference, 0));
    Station *station = map_get(&use->wiring->stations, name);
    if (!station)
        fail(use->context, "it refers to a layer \"%s\" that the model lacks", name);
    return station;
}

static Flow referred(const Use *use, json_t *reference) {
    const Station *station = station_of(use, reference);
    json_int_t node = json_integer_value(json_array_get(reference, 1));
    json_int_t tensor = json_integer_value(json_array_get(reference, 2));
    node -= node > 0 ? first_node(use, station->layer) : 0;
    if (node < 0 || node >= station->results.count) {
        use->wiring->is_waiting = true;
        return (Flow){0};
    }
    FlowList results = station->results.items[node];
    if (tensor < 0 || tensor >= results.count)
        fail(use->context, "it refers to an output that \"%s\" lacks", station->layer->name);
    Flow flow = results.items[tensor];
    if (map_get(&use->reader->unmasked, flow.token))
        flow.mask = NULL;
    return flow;
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

typedef LIST(json_t *) References;

// In Keras's order, which sorts a dictionary by its keys. None gives NULL.
static void find_references(const Use *use, json_t *value, References *found) {
    Context *context = use->context;
    keras_spend(use->reader, 1);
    value = untupled(value);
    json_t *history = json_object_get(json_object_get(value, "config"), "keras_history");
    if (is_reference(history) || is_reference(value) || json_is_null(value)) {
        PUSH(context, *found, json_is_null(value) ? NULL : is_reference(value) ? value : history);
        return;
    }
    for (size_t k = 0; k < json_array_size(value); k++)
        find_references(use, json_array_get(value, k), found);
    if (json_object_get(value, "class_name"))
        return;
    StringList keys = {0};
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        PUSH(context, keys, json_object_iter_key(at));
    if (keys.count)
        qsort((void *)keys.items, (size_t)keys.count, sizeof *keys.items, compare_keys);
    FOR_EACH (key, keys)
        find_references(use, json_object_get(value, key), found);
}

FlowList flows_in(const Use *use, json_t *value) {
    References references = {0};
    FlowList flows = {0};
    find_references(use, value, &references);
    keras_spend(use->reader, 8 * (int64_t)references.count);
    FOR_EACH (reference, references)
        PUSH(use->context, flows, reference ? referred(use, reference) : (Flow){0});
    return flows;
}

json_t *argument(const Use *use, int position, const char *name) {
    json_t *value = json_array_get(use->positional, (size_t)position);
    value = value ? value : json_object_get(use->keywords, name);
    return json_is_null(value) ? NULL : value;
}

Flow flow_argument(const Use *use, int position, const char *name) {
    json_t *value = argument(use, position, name);
    FlowList flows = flows_in(use, value);
    return flows.count ? flows.items[0] : value ? constant_in(use, value, name) : (Flow){0};
}

FlowList keras_apply(Use use) {
    Context *context = use.context;
    const Layer *outer = use.reader->layer;
    const char *outer_place = context->place;
    use.reader->layer = use.layer;
    context->place = use.layer->place;
    keras_spend(use.reader, 8 * (int64_t)use.inputs.count + 8);
    if (is_set(json_object_get(use.keywords, "training")))
        fail(context, "it is called with training=True, but graphcc runs layers for inference");
    require_inputs(&use, 1, MAX_NODES);
    FOR_EACH (input, use.inputs)
        if (!input.token)
            fail(context, "one of its inputs is None");
    use.x = use.inputs.items[0];
    Flow first = use.layer->kind->lower(&use);
    use.layer->is_used = true;
    if (use.layer->kind->keeps_mask)
        first.mask = use.x.mask;
    // At first Keras 3 did not see the masks of a list.
    int version = use.reader->version;
    if (use.inputs.count > 1 && !use.layer->children.count && version >= KERAS_3 &&
        version < MERGES_SKIP_MASKED)
        first.mask = NULL;
    FlowList outputs = one_flow(context, first);
    PUSH_ALL(context, outputs, use.more);
    FOR_EACH (output, outputs)
        if (output.rank < 0 || output.rank > MAX_RANK)
            fail(context, "its result would have rank %d", output.rank);
    use.reader->layer = outer;
    context->place = outer_place;
    return outputs;
}

FlowList apply_inner(const Use *use, Layer *layer, FlowList inputs) {
    return keras_apply((Use){use->reader, use->context, layer, .inputs = inputs});
}

// A model's tensors have the names of its layers.
static FlowList named(const Use *use, const Layer *layer, FlowList outputs) {
    for (int k = 0; k < outputs.count; k++)
        outputs.items[k].token = emit_named(use, outputs.items[k].token, layer, k == 0);
    return outputs;
}

static Flow model_results(Use *use, FlowList outputs) {
    if (!outputs.count)
        fail(use->context, "it has no outputs");
    FOR_EACH (output, outputs) {
        if (!output.token)
            fail(use->context, "one of its outputs is never computed");
        if (output_at)
            PUSH(use->context, use->more, output);
    }
    return outputs.items[0];
}

// Declares an input of the whole model. Its layer may be the first real one, in old files.
static Flow declare_input(const Use *outer, Layer *layer) {
    KerasReader *reader = outer->reader;
    Context *context = outer->context;
    Use use = {reader, context, .layer = layer};
    json_t *shape = option(&use, "batch_shape");
    shape = shape ? shape : option(&use, "batch_input_shape");
    shape = shape ? shape : option(outer, "build_input_shape");
    if (!shape)
        fail(context,
             "the model has no input shape; start it with keras.Input, or call it before saving");
    Numbers sizes = numbers_in(&use, shape, "the input's shape");
    const char *type =
        json_is_string(option(&use, "dtype")) ? option_text(&use, "dtype", NULL) : "float32";
    bool is_own = strcmp(layer->class_name, "InputLayer") == 0;
    Token token =
        new_tensor(reader, is_own ? layer->name : format_string(context, "%s_input", layer->name));
    ModelValue input = {name_of(reader, token), layer->place, dtype_from_name(type),
                        .rank = sizes.count};
    if (!input.dtype || sizes.count > MAX_RANK)
        fail(context, "input \"%s\" is %s of rank %d, which is not supported", input.name, type,
             sizes.count);
    for (int axis = 0; axis < sizes.count; axis++) {
        const char *name = axis ? format_string(context, "%s_%d", input.name, axis) : "batch";
        input.dimensions[axis] =
            sizes.at[axis] < 0 ? (Dimension){-1, name} : (Dimension){sizes.at[axis], NULL};
    }
    if (input.dimensions[0].name && !reader->model->presets.count)
        PUSH(context, reader->model->presets, (PresetSize){"batch", 1});
    if (!reader->model->inputs.count)
        reader->batch = input.dimensions[0];
    PUSH(context, reader->model->inputs, input);
    if (dtype_is_float(input.dtype) && input.dtype != DTYPE_FLOAT32)
        token = emit(outer, "cast(%s; dtype='float32')", token);
    return (Flow){token, input.rank, NULL};
}

// A model that is given no inputs is the whole model.
static Flow sequential(Use *use) {
    if (!use->layer->children.count)
        fail(use->context, "it has no layers");
    FlowList flows = use->inputs;
    if (!flows.count)
        flows = one_flow(use->context, declare_input(use, use->layer->children.items[0]));
    FOR_EACH (layer, use->layer->children)
        if (strcmp(layer->class_name, "InputLayer") != 0)
            flows = named(use, layer, apply_inner(use, layer, flows));
    return model_results(use, flows);
}

static json_t *mask_argument(const Use *use) {
    return strcmp(use->layer->class_name, "Softmax") == 0 ? argument(use, 1, "mask")
                                                          : json_object_get(use->keywords, "mask");
}

// Keras 3 writes a use as {"args", "kwargs"}. Keras 2 lists its inputs, each with the keywords.
static bool try_next_use(const Use *model, Station *station) {
    Context *context = model->context;
    json_t *node = json_array_get(station->layer->nodes, (size_t)station->results.count);
    if (!node)
        return false;
    Use use = {model->reader, context, station->layer, .wiring = model->wiring};
    use.positional = untupled(json_object_get(node, "args"));
    use.keywords = json_object_get(node, "kwargs");
    if (json_is_array(node))
        use.keywords = json_array_get(is_reference(node) ? node : json_array_get(node, 0), 3);
    context->place = use.layer->place;
    use.wiring->is_waiting = false;
    FlowList all = flows_in(&use, json_is_array(node) ? node : use.positional);
    FlowList by_keyword = flows_in(&use, use.keywords);
    if (use.wiring->is_waiting)
        return false;
    use.inputs = json_is_array(node) ? all : flows_in(&use, json_array_get(use.positional, 0));
    static const char *const first_names[] = {"inputs", "query", "sequences", "x", "x1"};
    for (int k = 0; !use.inputs.count && k < COUNT_OF(first_names); k++)
        use.inputs = flows_in(&use, json_object_get(use.keywords, first_names[k]));
    if (!use.inputs.count)
        use.inputs = all.count ? all : by_keyword;
    FlowList masks = flows_in(&use, mask_argument(&use));
    for (int k = 0; k < masks.count && k < use.inputs.count; k++)
        if (masks.items[k].token)
            use.inputs.items[k].mask = &masks.items[k];
    FlowList outputs = named(model, use.layer, keras_apply(use));
    PUSH(context, station->results, outputs);
    return true;
}

static Flow functional(Use *outer) {
    Context *context = outer->context;
    Wiring wiring = {.counts_own_node = outer->reader->version < KERAS_3};
    Use use = {outer->reader, context, outer->layer, .wiring = &wiring};
    Station *stations = NEW(context, Station, use.layer->children.count);
    FOR_EACH (layer, use.layer->children) {
        keras_spend(use.reader, 16);
        stations[layer_at].layer = layer;
        map_put(context, &wiring.stations, layer->name, &stations[layer_at]);
    }
    References inputs = {0};
    find_references(&use, option(&use, "input_layers"), &inputs);
    if (outer->inputs.count)
        require_inputs(outer, inputs.count, inputs.count);
    FOR_EACH (reference, inputs) {
        if (!reference)
            refuse_option(&use, "input_layers");
        Station *station = station_of(&use, reference);
        Flow input = outer->inputs.count ? outer->inputs.items[reference_at]
                                         : declare_input(&use, station->layer);
        PUSH(context, station->results, one_flow(context, input));
    }
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        keras_spend(use.reader, use.layer->children.count);
        for (int k = 0; k < use.layer->children.count; k++)
            while (try_next_use(&use, &stations[k]))
                has_moved = true;
    }
    context->place = use.layer->place;
    wiring.counts_own_node = true;
    return model_results(outer, flows_in(&use, option(&use, "output_layers")));
}

static Flow input_layer(Use *use) { return use->x; }

const LayerKind keras_models[] = {
    {"Sequential", .lower = sequential},
    {"Functional Model", .lower = functional},
    {"InputLayer", .lower = input_layer},
    {0},
};
